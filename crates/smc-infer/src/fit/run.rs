//! A fit as the driver runs it.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ndarray::ArrayView2;
use smc_core::backend::check_count;
use smc_core::{Backend, BackendInfo, Error, Result, memory};
use smc_engine::checkpoint::SavedRun;
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, Driver, Progress, Provenance, RunIdentity,
    Series,
};

use super::builder::Fitter;
use super::chains::Chains;
use super::evidence::add_evidence;
use super::gibbs::Gibbs;
use super::likelihood::Likelihood;
use super::method::FitMethod;
use super::pmmh::Pmmh;
use super::result::Fit;
use super::search::Maximisation;
use super::smc2::Smc2;
use super::state::FitState;
use super::unit_pmmh::UnitPmmh;
use crate::filter::FilterMethod;

impl Fitter {
    /// Fits the model to `data`.
    ///
    /// # Errors
    /// If a setting or an observation is invalid, there is nothing to fit, the model does not suit
    /// the method, or no draw from the priors can explain the data.
    pub fn run(&self, backend: &impl Backend, data: &(impl Series + ?Sized)) -> Result<Fit> {
        self.drive(Driver::new(), backend, data.as_rows())
    }

    /// As [`run`](Self::run), with a call of `watch` after each short piece of work. If that breaks,
    /// the result is what has been found so far, with a warning.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if it breaks before there is anything to keep.
    pub fn run_with(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Fit> {
        self.drive(Driver::new().watch(watch), backend, data.as_rows())
    }

    pub(super) fn drive(
        &self,
        driver: Driver,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
    ) -> Result<Fit> {
        let fitter = self.settled(backend, data)?;
        let driver = driver
            .seed(self.settings.seed)
            .checkpoint(self.checkpoint.clone());
        let identity = || fitter.identity();
        driver.run(backend, &data, identity, |backend, seed| {
            Ok(FitRun {
                likelihood: Likelihood::new(&fitter, backend, data, seed)?,
                fitter: &fitter,
                state: None,
                worked: Duration::ZERO,
            })
        })
    }

    /// Checks the settings, and takes what they leave open from the checkpoint or the data.
    pub(super) fn settled(&self, backend: &dyn Backend, data: ArrayView2<f64>) -> Result<Self> {
        self.check(data.nrows())?;
        let (model, saved) = SavedRun::model_for(&self.model, &self.checkpoint, backend, data)?;
        let mut fitter = Self {
            model,
            ..self.clone()
        };
        if self.settings.filter.unwrap_or_default() == FilterMethod::Auto {
            fitter.settings.filter = saved.and_then(|saved| saved.setting("filter")?.parse().ok());
        }
        Ok(fitter)
    }

    pub(super) fn identity(&self) -> Result<RunIdentity> {
        let parameters = self.model.parameters();
        let mut identity = RunIdentity::of_fit(&self.model)?
            .with_settings(&self.settings.resolved())?
            .maybe(
                "update of the parameters",
                self.update.as_ref().map(|_| "your own"),
            )
            .maybe(
                "profiled parameter",
                self.profiled.map(|k| parameters[k].name()),
            );
        for unknown in self.unknowns()? {
            let start = match (unknown.search_box(), parameters[unknown.index].prior()) {
                (Some([low, high]), _) => Some(format!("between {low} and {high}")),
                (None, None) => Some("about its value".to_owned()),
                (None, Some(_)) => None,
            };
            identity = identity.maybe(&format!("start of `{}`", unknown.name), start);
        }
        (self.members.iter()).try_fold(identity, |identity, members| members.identity(identity))
    }

    fn check(&self, rows: usize) -> Result<()> {
        let method = self.settings.method;
        self.settings.check(self.update.is_some())?;
        let unknowns = self
            .model
            .parameters()
            .iter()
            .filter(|parameter| parameter.prior().is_some());
        if matches!(method, FitMethod::Pmmh | FitMethod::Smc2) && unknowns.clone().count() == 0 {
            let reason = "no parameter has a prior, so there is nothing to fit; give priors, or take the method if2 for the maximum likelihood";
            return Err(Error::Model(reason.to_owned()));
        }
        check_count("number of steps", rows, 1, usize::MAX)?;
        let of_units = (self.members.as_ref()).map_or(0, |members| {
            (members.len() - 1) * members.panel.specific_names().len()
        });
        match method {
            FitMethod::Pmmh | FitMethod::Gibbs => {
                Chains::check_memory(&self.settings, unknowns.count() + of_units)
            }
            FitMethod::Smc2 => Ok(()),
            FitMethod::If2 => {
                // The traces grow by doubling, and are copied into a checkpoint or the result.
                let passes = self.settings.iteration_count() * self.settings.round_count();
                let numbers = self.settings.member_count() as u128
                    * ((self.unknowns()?.len() + of_units) as u128 + 1);
                memory::check_host(32 * passes as u128 * numbers)
            }
        }
    }
}

struct FitRun<'a> {
    fitter: &'a Fitter,
    likelihood: Likelihood,
    /// None until it starts or is restored.
    state: Option<Box<dyn FitState>>,
    /// The time so far, with that of allocating and compiling.
    worked: Duration,
}

const HAS_STARTED: &str = "the driver starts or restores a run first";

impl Algorithm for FitRun<'_> {
    type Output = Fit;

    const HAS_PARTIAL_RESULTS: bool = true;

    fn start(&mut self) -> Result<()> {
        let (fitter, likelihood, started) = (self.fitter, &mut self.likelihood, Instant::now());
        self.state = Some(match fitter.settings.method {
            FitMethod::Pmmh if likelihood.unknowns.has_specific() => {
                Box::new(UnitPmmh::new(fitter, likelihood)?)
            }
            FitMethod::Pmmh => Box::new(Pmmh::new(&fitter.settings, likelihood)?),
            FitMethod::Gibbs => Box::new(Gibbs::new(fitter, likelihood)?),
            FitMethod::Smc2 => Box::new(Smc2::new(&fitter.settings, likelihood)?),
            FitMethod::If2 => Box::new(Maximisation::new(fitter, likelihood)?),
        });
        self.worked = started.elapsed();
        Ok(())
    }

    fn advance(&mut self, _: usize) -> Result<()> {
        let started = Instant::now();
        (self.state.as_mut().expect(HAS_STARTED)).advance(&mut self.likelihood)?;
        self.worked += started.elapsed();
        Ok(())
    }

    fn progress(&self) -> Progress {
        let [done, total] = self.state.as_ref().expect(HAS_STARTED).steps();
        Progress::new(
            done,
            total,
            self.worked.saturating_sub(self.likelihood.runner.setup),
        )
    }

    fn backend(&self) -> &BackendInfo {
        &self.likelihood.runner.info
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&self.likelihood.saved(self.progress().elapsed))?;
        self.state.as_mut().expect(HAS_STARTED).save(file)
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let fitter = self.fitter;
        let (state, worked) = self.likelihood.restore(fitter, file, |likelihood, file| {
            Ok(match fitter.settings.method {
                FitMethod::Pmmh if likelihood.unknowns.has_specific() => {
                    Box::new(file.stored::<UnitPmmh>()?)
                }
                FitMethod::Pmmh => Box::new(file.stored::<Pmmh>()?) as Box<dyn FitState>,
                FitMethod::Gibbs => Box::new(Gibbs::resume(fitter, likelihood, file)?),
                FitMethod::Smc2 => Box::new(Smc2::resume(likelihood, file)?),
                FitMethod::If2 => Box::new(Maximisation::resume(fitter, likelihood, file)?),
            })
        })?;
        (self.state, self.worked) = (Some(state), worked);
        Ok(())
    }

    fn finish(mut self, provenance: Provenance) -> Result<Fit> {
        let (last, started) = (self.progress(), Instant::now());
        let state = self.state.expect(HAS_STARTED);
        let mut fit = state.finish(&mut self.likelihood)?;
        if last.is_done() {
            add_evidence(&mut fit, &mut self.likelihood, self.fitter.settings.method)?;
        }
        let elapsed = self.worked + started.elapsed();
        fit.concluded(&self.likelihood, last, elapsed, provenance)
    }
}
