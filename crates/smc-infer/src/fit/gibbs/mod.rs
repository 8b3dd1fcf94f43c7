//! Particle Gibbs: a new path given the parameters, then new parameters given the path.

mod conditional;
mod update;

use std::sync::Arc;
use std::time::Instant;

use ndarray::{Array2, ArrayView2, Zip, s};
use serde::{Deserialize, Serialize};
use smc_core::{Error, Result, memory};
use smc_model::StateSpaceModel;
use smc_model::derive::Asker;

use super::chains::Chains;
use super::likelihood::Likelihood;
use super::unknowns::Point;
use super::{Algorithm, Fit, Fitter, Update};
use crate::checkpoint::{Reader, Writer};
use crate::summary::Summary;
use crate::{Estimates, Warning};
use conditional::{Conditional, Path};
use update::Metropolis;

const GIBBS: Asker = Asker {
    name: "particle Gibbs",
    others: "pmmh, smc2 or if2",
};
/// The plain filters that may die before every chain has a first path.
const FIRST_TRIES: usize = 100;
/// A state that is renewed less often than this holds the chains back.
const LOWEST_RENEWAL: f64 = 0.02;

/// The steps of a path: the rows of the data, after the start if a transition comes first.
struct Stages {
    series: Array2<f64>,
    unobserved: usize,
}

impl Stages {
    fn new(model: &StateSpaceModel, likelihood: &Likelihood) -> Self {
        Self {
            series: likelihood.series.clone(),
            unobserved: model.transition_first().into(),
        }
    }

    fn count(&self) -> usize {
        self.unobserved + self.series.nrows()
    }

    fn row(&self, stage: usize) -> usize {
        stage.saturating_sub(self.unobserved)
    }

    /// Of the model's series, and the row's number.
    fn width(&self) -> usize {
        self.series.ncols() + 1
    }

    /// Those for each of these stages, then `more` zeros.
    fn series(&self, stages: impl Iterator<Item = usize>, more: usize) -> Array2<f64> {
        let (mut series, own) = (
            Array2::zeros((self.count(), self.width() + more)),
            self.series.ncols(),
        );
        for (mut entries, stage) in series.rows_mut().into_iter().zip(stages) {
            entries
                .slice_mut(s![..own])
                .assign(&self.series.row(self.row(stage)));
            entries[own] = self.row(stage) as f64;
        }
        series
    }
}

enum Updater {
    Nothing,
    Metropolis(Box<Metropolis>),
    Users(Arc<Update>),
}

/// Running moments of the kept paths, and how often each stage was renewed.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tally {
    paths: f64,
    mean: Array2<f64>,
    squares: Array2<f64>,
    renewals: Vec<f64>,
}

pub(super) struct Gibbs {
    points: Vec<Point>,
    paths: Vec<Option<Path>>,
    conditional: Conditional,
    updater: Updater,
    chains: Chains,
    tally: Tally,
    state_names: Vec<String>,
}

impl Gibbs {
    pub fn new(settings: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let mut gibbs = Self::allocate(settings, likelihood)?;
        gibbs.points = Vec::from_iter(
            likelihood
                .starts(settings.member_count())?
                .into_iter()
                .map(|site| site.point),
        );
        for tries in 1.. {
            let failure = gibbs
                .conditional
                .draw(likelihood, &gibbs.points, &mut gibbs.paths)?;
            if gibbs.paths.iter().all(Option::is_some) {
                break;
            } else if tries == FIRST_TRIES {
                let ties = || {
                    Error::setting(
                        "precision",
                        "it cannot tell so many particles and steps apart; use f64",
                    )
                };
                return Err(failure.unwrap_or_else(ties));
            }
        }
        Ok(gibbs)
    }

    pub fn resume(
        settings: &Fitter,
        likelihood: &mut Likelihood,
        file: &mut Reader,
    ) -> Result<Self> {
        let mut gibbs = Self::allocate(settings, likelihood)?;
        (gibbs.points, gibbs.paths) = (file.item()?, file.item()?);
        (gibbs.chains, gibbs.tally) = (file.item()?, file.item()?);
        if let Updater::Metropolis(metropolis) = &mut gibbs.updater {
            metropolis.scales = file.item()?;
        }
        Ok(gibbs)
    }

    /// Without any points or paths.
    fn allocate(settings: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let (model, count, started) = (&settings.model, settings.member_count(), Instant::now());
        let shape = (
            Stages::new(model, likelihood).count(),
            model.state_names().len(),
        );
        memory::check_host(
            count as u128 * shape.0 as u128 * 64 * (shape.1 + model.layout().width() + 2) as u128,
        )?;
        let conditional = Conditional::new(model, likelihood, count)?;
        let updater = match &settings.update {
            _ if likelihood.unknowns.len() == 0 => Updater::Nothing,
            Some(update) => Updater::Users(Arc::clone(update)),
            None => Updater::Metropolis(Metropolis::new(model, likelihood, count)?.into()),
        };
        likelihood.runner.setup += started.elapsed();

        Ok(Self {
            chains: Chains::new(settings),
            tally: Tally {
                paths: 0.0,
                mean: Array2::zeros(shape),
                squares: Array2::zeros(shape),
                renewals: vec![0.0; shape.0],
            },
            state_names: model.state_names().to_vec(),
            points: Vec::new(),
            paths: vec![None; count],
            conditional,
            updater,
        })
    }

    /// Gives the acceptance rate of the default update.
    fn update(&mut self, likelihood: &mut Likelihood) -> Result<f64> {
        let paths: Vec<ArrayView2<f64>> = self
            .paths
            .iter()
            .flatten()
            .map(|path| path.states.view())
            .collect();
        match &mut self.updater {
            Updater::Nothing => {}
            Updater::Metropolis(metropolis) => {
                let gain = f64::from(self.chains.is_warming_up())
                    / (1.0 + self.chains.steps()[0] as f64).sqrt();
                return metropolis.update(likelihood, &mut self.points, &paths, gain);
            }
            Updater::Users(update) => {
                let round = likelihood.next_round()?;
                for (chain, (point, path)) in self.points.iter_mut().zip(paths).enumerate() {
                    let mut values = point.values.clone();
                    update(&mut values, path, round.dice(chain).0.get_mut());
                    *point = likelihood.unknowns.at_values(&values)?;
                }
            }
        }
        Ok(0.0)
    }
}

impl Tally {
    fn add(&mut self, path: &Path) {
        self.paths += 1.0;
        Zip::from(&mut self.mean)
            .and(&mut self.squares)
            .and(&path.states)
            .for_each(|mean, squares, &x| {
                let gap = x - *mean;
                *mean += gap / self.paths;
                *squares += gap * (x - *mean);
            });
        for (renewals, is_kept) in self.renewals.iter_mut().zip(&path.is_kept) {
            *renewals += f64::from(!is_kept);
        }
    }
}

impl Algorithm for Gibbs {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let acceptance = self.update(likelihood)?;
        self.conditional
            .draw(likelihood, &self.points, &mut self.paths)?;
        if !self.chains.is_warming_up() {
            self.paths
                .iter()
                .flatten()
                .for_each(|path| self.tally.add(path));
        }
        self.chains.record(self.points.iter(), acceptance);
        Ok(())
    }

    fn steps(&self) -> [usize; 2] {
        self.chains.steps()
    }

    fn save(&mut self, file: &mut Writer) -> Result<()> {
        file.item(&self.points)?;
        file.item(&self.paths)?;
        file.item(&self.chains)?;
        file.item(&self.tally)?;
        match &self.updater {
            Updater::Metropolis(metropolis) => file.item(&metropolis.scales),
            _ => Ok(()),
        }
    }

    fn finish(mut self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit> {
        let (mut fit, tally) = (self.chains.finish(likelihood)?, self.tally);
        if let Updater::Metropolis(metropolis) = &mut self.updater {
            let paths = Vec::from_iter(self.paths.iter().flatten().map(|path| path.states.view()));
            fit.warnings.extend(
                metropolis
                    .is_rounded(&self.points, &paths)?
                    .then_some(Warning::RoundedPath),
            );
        } else {
            fit.acceptance = None;
        }
        let (mut states, unobserved) = (
            Estimates::new(self.state_names, Vec::new()),
            tally.renewals.len() - likelihood.rows(),
        );
        for stage in unobserved..tally.renewals.len() {
            states.push(&Summary {
                mean: tally.mean.row(stage).to_vec(),
                sd: tally
                    .squares
                    .row(stage)
                    .iter()
                    .map(|sum| (sum / tally.paths).sqrt())
                    .collect(),
                ..Summary::default()
            });
        }
        fit.states = Some(states);
        let rates = tally
            .renewals
            .iter()
            .map(|count| count / tally.paths)
            .enumerate();
        let lowest = rates
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|lowest| lowest.1 < LOWEST_RENEWAL);
        fit.warnings
            .extend(lowest.map(|(stage, rate)| Warning::StuckPath {
                step: stage.saturating_sub(unobserved),
                rate,
            }));
        Ok(fit)
    }
}
