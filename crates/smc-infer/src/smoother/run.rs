//! A smoother with particles, as the driver runs it.

use ndarray::ArrayView2;
use smc_core::{Backend, BackendInfo, Result};
use smc_engine::{Algorithm, CheckpointReader, CheckpointWriter, Progress, Provenance};

use super::fixed_lag::FixedLag;
use super::paths::{PathCounts, PathSmoother};
use super::result::SmootherResult;
use super::settings::SmootherSettings;
use crate::auto::{Assessed, Evidence, Hindsight};
use crate::filter::{FilterMethod, FilterRun, ParticleFilter, Passes};

pub(super) enum SmootherRun<'a> {
    Paths(Box<PathRun<'a>>),
    Lagged(Box<FixedLag>),
}

impl<'a> SmootherRun<'a> {
    pub fn new(
        (settings, is_judged): (&SmootherSettings, bool),
        (filter, lag): (ParticleFilter, Option<usize>),
        backend: &dyn Backend,
        data: ArrayView2<'a, f64>,
    ) -> Result<Self> {
        Ok(match lag {
            Some(lag) => Self::Lagged(FixedLag::new(filter, backend, data, lag)?.into()),
            None => Self::Paths(PathRun::new(settings, is_judged, filter, backend, data)?.into()),
        })
    }
}

/// Calls a method that both kinds have.
macro_rules! either {
    ($run:expr, $method:ident($($argument:expr),*)) => {
        match $run {
            SmootherRun::Paths(run) => run.$method($($argument),*),
            SmootherRun::Lagged(run) => run.$method($($argument),*),
        }
    };
}

impl Algorithm for SmootherRun<'_> {
    type Output = SmootherResult;

    fn advance(&mut self, steps: usize) -> Result<()> {
        either!(self, advance(steps))
    }

    fn progress(&self) -> Progress {
        either!(self, progress())
    }

    fn backend(&self) -> &BackendInfo {
        either!(self, backend())
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        either!(self, save(file))
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        either!(self, restore(file))
    }

    fn finish(self, provenance: Provenance) -> Result<SmootherResult> {
        either!(self, finish(provenance))
    }
}

impl Assessed for SmootherRun<'_> {
    fn evidence(&self) -> Evidence {
        either!(self, evidence())
    }

    fn amend(output: &mut SmootherResult, hindsight: Hindsight) {
        output.elapsed += hindsight.time;
        output.filter.least_error = hindsight.least_error;
        output.filter.is_disputed = hindsight.is_disputed;
        [output.filter.doubted, output.doubted] = hindsight.doubted;
    }
}

/// The particles of a twisted filter do not follow the filtering law, so any filtered summaries then come
/// from a run of their own.
pub(super) struct PathRun<'a> {
    paths: PathSmoother<'a>,
    filter: Option<Passes<'a>>,
}

impl<'a> PathRun<'a> {
    /// If it `is_judged`, it draws at least N paths, however few it keeps.
    fn new(
        settings: &SmootherSettings,
        is_judged: bool,
        filter: ParticleFilter,
        backend: &dyn Backend,
        data: ArrayView2<'a, f64>,
    ) -> Result<Self> {
        let (chosen, kept) = (&filter.settings, settings.kept_paths());
        let counts = match is_judged {
            true => PathCounts {
                drawn: Some(kept.div_ceil(chosen.replicate_count()))
                    .filter(|&each| each > chosen.particle_count()),
                kept: settings.keep_paths.then_some(kept),
            },
            false => PathCounts {
                drawn: settings.paths,
                kept: settings.keep_paths.then_some(usize::MAX),
            },
        };
        let method = settings
            .smoother
            .after(filter.chosen_method(), &filter.model);
        let what = (method, counts, &chosen.summary_options());
        if filter.chosen_method() != FilterMethod::Twisted {
            let paths = PathSmoother::new(what, filter, backend, data)?;
            return Ok(Self {
                paths,
                filter: None,
            });
        }
        let summaries =
            (chosen.has_summaries()).then(|| FilterRun::new(filter.clone(), backend, data));
        Ok(Self {
            paths: PathSmoother::new(what, filter.without_summaries(), backend, data)?,
            filter: summaries.transpose()?.map(Passes::new),
        })
    }

    fn evidence(&self) -> Evidence {
        let Evidence { filter, smoothed } = self.paths.evidence();
        let filter = self.filter.as_ref().map_or(filter, Passes::so_far);
        Evidence { filter, smoothed }
    }
}

impl Algorithm for PathRun<'_> {
    type Output = SmootherResult;

    fn advance(&mut self, steps: usize) -> Result<()> {
        let Progress { done, total, .. } = self.paths.progress();
        match &mut self.filter {
            Some(filter) if done == total => filter.advance(steps),
            _ => self.paths.advance(steps),
        }
    }

    fn progress(&self) -> Progress {
        let parts = self.filter.iter().map(Algorithm::progress);
        parts.fold(self.paths.progress(), |sum, part| {
            Progress::new(
                sum.done + part.done,
                sum.total + part.total,
                sum.elapsed + part.elapsed,
            )
        })
    }

    fn backend(&self) -> &BackendInfo {
        self.paths.backend()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        self.paths.save(file)?;
        self.filter
            .iter_mut()
            .try_for_each(|filter| filter.save(file))
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        self.paths.restore(file)?;
        self.filter
            .iter_mut()
            .try_for_each(|filter| filter.restore(file))
    }

    fn finish(self, provenance: Provenance) -> Result<SmootherResult> {
        let mut result = self.paths.finish(provenance.clone())?;
        if let Some(filter) = self.filter {
            result.filter = filter.finish(provenance)?;
            result.elapsed += result.filter.elapsed();
        }
        Ok(result)
    }
}
