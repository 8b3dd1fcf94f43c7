//! A profile as the driver runs it.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ndarray::ArrayView2;
use smc_core::{Backend, BackendInfo, Result};
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, Driver, Progress, Provenance, Series,
};

use super::interval;
use super::result::Profile;
use super::waves::{Design, Findings};
use crate::fit::builder::Fitter;
use crate::fit::likelihood::Likelihood;
use crate::fit::method::FitMethod;
use crate::fit::search::surface::{Effort, StartSpread};
use crate::fit::search::{self, Plan, Searches};

/// A grid has a point for each of the first searches, within these limits.
const POINTS: [usize; 2] = [32, 256];
/// A later wave starts near its peaks, so it takes half the passes, unless they would be fewer than this.
const FEWEST_PASSES: usize = 50;

impl Fitter {
    /// The profile likelihood of one parameter, and its 95% interval. It finds the maximum as
    /// [`FitMethod::If2`] does, whatever the method, and then its own range.
    ///
    /// ```
    /// # use {smc_core::{Backend, Result}, smc_infer::Fitter, smc_model::models};
    /// fn interval(engine: &impl Backend, flow: &[f64]) -> Result<[f64; 2]> {
    ///     let profile = Fitter::new(&models::local_level()?).profile("level_sd", engine, flow)?;
    ///     Ok(profile.interval())
    /// }
    /// ```
    ///
    /// # Errors
    /// As [`run`](Self::run), or if the model has no continuous parameter of this name.
    pub fn profile(
        &self,
        parameter: &str,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
    ) -> Result<Profile> {
        self.drive_profile(Driver::new(), parameter, backend, data.as_rows())
    }

    /// As [`profile`](Self::profile), with a call of `watch` after each short piece of work. The steps in
    /// all grow if the range proves hard to find.
    ///
    /// # Errors
    /// Also [`Error::Stopped`](smc_core::Error::Stopped), if `watch` breaks.
    pub fn profile_with(
        &self,
        parameter: &str,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Profile> {
        self.drive_profile(
            Driver::new().watch(watch),
            parameter,
            backend,
            data.as_rows(),
        )
    }

    pub(in crate::fit) fn drive_profile(
        &self,
        driver: Driver,
        parameter: &str,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
    ) -> Result<Profile> {
        let mut fitter = self.clone().method(FitMethod::If2);
        fitter.profiled = Some(self.parameter_behind(parameter)?);
        let fitter = fitter.settled(backend, data)?;
        let (settings, identity) = (&fitter.settings, || {
            Ok(fitter.identity()?.maybe(
                "profiled coordinate",
                fitter.members.as_ref().map(|_| parameter),
            ))
        });
        let driver = driver
            .seed(settings.seed)
            .checkpoint(self.checkpoint.clone());
        driver.run(backend, &data, identity, |backend, seed| {
            let likelihood = Likelihood::new(&fitter, backend, data, seed)?;
            let axis = likelihood
                .unknowns
                .each
                .iter()
                .position(|unknown| unknown.name == parameter);
            Ok(ProfileRun {
                design: Design {
                    axis: axis.expect("a profiled parameter is searched"),
                    points: settings.member_count().clamp(POINTS[0], POINTS[1]),
                    effort: Effort::after(settings.iteration_count(), settings.member_count()),
                    starts: StartSpread::of(&likelihood)?,
                },
                fitter: &fitter,
                likelihood,
                findings: Findings::default(),
                wave: None,
                worked: Duration::ZERO,
            })
        })
    }
}

struct ProfileRun<'a> {
    fitter: &'a Fitter,
    likelihood: Likelihood,
    design: Design,
    findings: Findings,
    /// None before the start and after the end.
    wave: Option<Box<dyn Searches>>,
    /// The time so far, with that of allocating and compiling.
    worked: Duration,
}

impl ProfileRun<'_> {
    /// Of the wave under way.
    fn plan(&self) -> Plan {
        let first = Plan::of(&self.fitter.settings);
        match self.findings.summit {
            None => first,
            Some(_) => Plan {
                passes: self.later_passes(),
                rounds: 1,
                held: self.findings.is_held.then_some(self.design.axis),
            },
        }
    }

    fn later_passes(&self) -> usize {
        let passes = self.fitter.settings.iteration_count();
        match self.likelihood.runner.is_exact() {
            // A search that stopped short would narrow the interval, and one that converges costs no more.
            true => passes.max(FEWEST_PASSES),
            false => passes.min(FEWEST_PASSES).max(passes / 2),
        }
    }

    fn begin_wave(&mut self) -> Result<()> {
        while let Some(starts) = self
            .findings
            .next_wave(&mut self.likelihood, &self.design)?
        {
            if self.findings.is_held && self.likelihood.unknowns.len() == 1 {
                self.findings
                    .record_held(&mut self.likelihood, &self.design, starts)?;
                continue;
            }
            let (plan, step_sd) = (self.plan(), Some(&self.findings.step_sd[..]));
            let begin =
                |likelihood: &mut _| search::begin(self.fitter, likelihood, starts, step_sd, plan);
            self.wave = Some(self.likelihood.probing(begin)?);
            return Ok(());
        }
        self.findings.is_done = true;
        Ok(())
    }
}

impl Algorithm for ProfileRun<'_> {
    type Output = Profile;

    fn start(&mut self) -> Result<()> {
        let started = Instant::now();
        self.wave = Some(search::first_searches(self.fitter, &mut self.likelihood)?);
        self.worked = started.elapsed();
        Ok(())
    }

    fn advance(&mut self, _: usize) -> Result<()> {
        let started = Instant::now();
        let wave = self
            .wave
            .as_mut()
            .expect("a wave is under way until the end");
        match self.findings.is_held {
            true => self
                .likelihood
                .probing(|likelihood| wave.advance(likelihood)),
            false => wave.advance(&mut self.likelihood),
        }?;
        if let [done, total] = wave.steps()
            && done == total
        {
            let ends = wave.ends();
            (self.wave, self.findings.steps) = (None, self.findings.steps + total);
            self.findings
                .record(&mut self.likelihood, &self.design, ends)?;
            self.begin_wave()?;
        }
        self.worked += started.elapsed();
        Ok(())
    }

    fn progress(&self) -> Progress {
        let findings = &self.findings;
        let [done, total] = self.wave.as_ref().map_or([0; 2], |wave| wave.steps());
        let waves_to_come =
            usize::from(findings.summit.is_none()) + usize::from(findings.grid.is_none());
        let to_come = match findings.is_done {
            true => 0,
            false if self.likelihood.runner.is_exact() => waves_to_come * self.design.points,
            false => waves_to_come * self.later_passes(),
        };
        let elapsed = self.worked.saturating_sub(self.likelihood.runner.setup);
        Progress::new(
            findings.steps + done,
            findings.steps + total + to_come,
            elapsed,
        )
    }

    fn backend(&self) -> &BackendInfo {
        &self.likelihood.runner.info
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&self.likelihood.saved(self.progress().elapsed))?;
        file.stored(&self.findings)?;
        self.wave.as_mut().map_or(Ok(()), |wave| wave.save(file))
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        (self.findings, self.worked) = self
            .likelihood
            .restore(self.fitter, file, |_, file| file.stored())?;
        if !self.findings.is_done {
            let (plan, setup) = (self.plan(), self.likelihood.runner.setup);
            self.wave = Some(search::resume(
                self.fitter,
                &mut self.likelihood,
                plan,
                file,
            )?);
            self.worked += self.likelihood.runner.setup - setup;
        }
        Ok(())
    }

    fn finish(mut self, provenance: Provenance) -> Result<Profile> {
        let (last, started) = (self.progress(), Instant::now());
        let fit = search::verdict(
            &mut self.likelihood,
            &self.findings.ends,
            self.design.effort,
        )?;
        let elapsed = self.worked + started.elapsed();
        let fit = fit.concluded(&self.likelihood, last, elapsed, provenance)?;
        interval::profile(&self.findings, &self.likelihood, &self.design, fit)
    }
}
