//! A filter as the driver runs it: one pass over the data, and after a twisted one a second
//! for the summaries.

use smc_core::{BackendInfo, Error, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{Algorithm, CheckpointReader, CheckpointWriter, MAX_STEPS, Progress, Provenance};

use super::result::FilterResult;
use super::run::FilterRun;
use crate::twist::Doubt;
use crate::warning::Warning;

impl FilterRun<'_> {
    /// The result of the steps so far.
    pub fn finish(self) -> Result<FilterResult> {
        if self.twist.is_some() && self.rows_left() > 0 {
            let reason = "a twisted filter has no likelihood before its last row";
            return Err(Error::setting("call", reason));
        }
        let mut passes = Passes::new(self);
        if passes.has_two {
            passes.advance(MAX_STEPS)?;
        }
        passes.result()
    }
}

pub(crate) struct Passes<'a> {
    /// None only while one pass gives its memory to the next.
    current: Option<FilterRun<'a>>,
    has_two: bool,
    /// The result of the twisted pass, once the summary pass is under way.
    twisted: Option<FilterResult>,
    /// The row at which the summary pass collapsed, which spoils only the summaries.
    collapse: Option<usize>,
    /// Any doubt about the twist, and the time that learning it took.
    learning: Option<(Option<Doubt>, std::time::Duration)>,
}

const HAS_PASS: &str = "a run ends if its next pass cannot begin";

impl<'a> Passes<'a> {
    pub fn new(run: FilterRun<'a>) -> Self {
        Self {
            has_two: run.twist.is_some() && run.filter.settings.has_summaries(),
            twisted: None,
            collapse: None,
            learning: (run.twist.as_ref()).map(|twist| (twist.doubt.clone(), twist.elapsed)),
            current: Some(run),
        }
    }

    fn run(&mut self) -> &mut FilterRun<'a> {
        self.current.as_mut().expect(HAS_PASS)
    }

    fn begin_summary_pass(&mut self) -> Result<()> {
        let FilterRun {
            filter,
            data,
            online,
            ..
        } = self.current.take().expect(HAS_PASS);
        let backend = online.system.ensemble.backend();
        let seed = self.twisted.insert(online.finish()?).seed();
        self.current = Some(FilterRun::for_summaries(
            filter.seed(seed),
            &*backend,
            data,
        )?);
        Ok(())
    }

    /// The result of the rows so far, without the forecast and the final particles.
    pub fn so_far(&self) -> FilterResult {
        let last = self.current.as_ref().expect(HAS_PASS).online.result();
        self.combine(self.twisted.clone(), last.clone())
    }

    fn result(mut self) -> Result<FilterResult> {
        if self.has_two && self.twisted.is_none() {
            self.begin_summary_pass()?;
        }
        let (online, twisted) = (
            self.current.take().expect(HAS_PASS).online,
            self.twisted.take(),
        );
        let last = match self.collapse {
            None => online.finish()?,
            Some(_) => online.result,
        };
        Ok(self.combine(twisted, last))
    }

    fn combine(&self, twisted: Option<FilterResult>, mut last: FilterResult) -> FilterResult {
        last.summary_ess = last.ess().to_vec();
        let (mut result, summaries) = match (twisted, self.collapse) {
            (Some(mut twisted), Some(step)) => {
                twisted.other_warnings.push(Warning::NoSummaries { step });
                (twisted, None)
            }
            (Some(twisted), None) => (twisted, Some(last)),
            (None, _) => (last, None),
        };
        if let Some((doubt, learning)) = &self.learning {
            result.complete(summaries, doubt.clone());
            result.rows.elapsed += *learning;
        }
        result
    }
}

impl Algorithm for Passes<'_> {
    type Output = FilterResult;

    fn advance(&mut self, steps: usize) -> Result<()> {
        if self.run().rows_left() == 0 {
            self.begin_summary_pass()?;
        }
        let steps = steps.min(self.run().rows_left());
        match (self.run().advance(steps), &self.twisted) {
            (Err(Error::Collapse { step, .. }), Some(twisted)) => {
                // A checkpoint then holds the pass from its start.
                let seed = twisted.seed();
                self.collapse = Some(step);
                self.run().reseed(seed)
            }
            (advanced, _) => advanced,
        }
    }

    fn progress(&self) -> Progress {
        let run = self.current.as_ref().expect(HAS_PASS);
        let total = run.data.nrows() * (1 + usize::from(self.has_two));
        let passes = || self.twisted.iter().chain([run.online.result()]);
        let done = self
            .collapse
            .map_or(passes().map(|pass| pass.rows.rows()).sum(), |_| total);
        Progress::new(done, total, passes().map(FilterResult::elapsed).sum())
    }

    fn backend(&self) -> &BackendInfo {
        self.current.as_ref().expect(HAS_PASS).backend()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        let twisted = self.twisted.as_ref().map(|pass| pass.rows.saved());
        let online = &mut self.run().online;
        file.item(&schema::Filter {
            twisted,
            pass: online.result.rows.saved(),
            time: online.position.time,
        })?;
        online.system.save_particles(file)
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let schema::Filter {
            twisted,
            pass,
            time,
        } = file.item()?;
        if let Some(twisted) = twisted {
            self.run().online.result.rows.restore(twisted);
            self.begin_summary_pass()?;
        }
        self.run().online.restore(pass, time, file)
    }

    fn finish(self, provenance: Provenance) -> Result<FilterResult> {
        Ok(self.result()?.with_provenance(provenance))
    }
}
