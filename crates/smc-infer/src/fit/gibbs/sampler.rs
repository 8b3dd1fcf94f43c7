//! Particle Gibbs: a new path given the parameters, then new parameters given the path.

use std::sync::Arc;
use std::time::Instant;

use ndarray::{Array2, ArrayView2, Zip};
use smc_core::{Result, memory};
use smc_engine::checkpoint::schema;
use smc_engine::{Angles, CheckpointReader, CheckpointWriter, Estimates, Summary, stored_as};

use super::conditional::{ConditionalSmc, Trajectory};
use super::update::Metropolis;
use crate::fit::builder::{Fitter, Update};
use crate::fit::chains::Chains;
use crate::fit::likelihood::Likelihood;
use crate::fit::result::Fit;
use crate::fit::state::FitState;
use crate::fit::unknowns::Point;
use crate::warning::Warning;

/// The plain filters that may die before every chain has a first path.
const FIRST_TRIES: usize = 100;
/// A state that is renewed less often than this holds the chains back.
const LOWEST_RENEWAL: f64 = 0.02;

enum Updater {
    Nothing,
    Metropolis(Box<Metropolis>),
    Users(Arc<Update>),
}

/// Running moments of the kept paths, and how often each time was renewed.
struct PathMoments {
    paths: f64,
    mean: Array2<f64>,
    squares: Array2<f64>,
    renewals: Vec<f64>,
}

stored_as!(PathMoments => schema::fit::GibbsMoments { paths, mean, squares, renewals });

pub(in crate::fit) struct Gibbs {
    points: Vec<Point>,
    paths: Vec<Option<Trajectory>>,
    conditional: ConditionalSmc,
    updater: Updater,
    chains: Chains,
    moments: PathMoments,
    state_names: Vec<String>,
    angles: Angles,
}

impl Gibbs {
    pub fn new(fitter: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let mut gibbs = Self::allocate(fitter, likelihood)?;
        gibbs.points = Vec::from_iter(
            likelihood
                .starts(fitter.settings.member_count())?
                .into_iter()
                .map(|state| state.point),
        );
        for tries in 1.. {
            let failure = (gibbs.conditional).draw(likelihood, &gibbs.points, &mut gibbs.paths)?;
            match failure.filter(|_| gibbs.paths.iter().any(Option::is_none)) {
                Some(failure) if tries == FIRST_TRIES => return Err(failure),
                Some(_) => {}
                None => break,
            }
        }
        Ok(gibbs)
    }

    pub fn resume(
        fitter: &Fitter,
        likelihood: &mut Likelihood,
        file: &mut CheckpointReader,
    ) -> Result<Self> {
        let mut gibbs = Self::allocate(fitter, likelihood)?;
        (gibbs.points, gibbs.paths) = (file.stored()?, file.stored()?);
        (gibbs.chains, gibbs.moments) = (file.stored()?, file.stored()?);
        if let Updater::Metropolis(metropolis) = &mut gibbs.updater {
            metropolis.scales = file.stored()?;
        }
        Ok(gibbs)
    }

    /// Without any points or paths.
    fn allocate(fitter: &Fitter, likelihood: &mut Likelihood) -> Result<Self> {
        let (model, count, started) = (
            &fitter.model,
            fitter.settings.member_count(),
            Instant::now(),
        );
        let angle_names = model.derive(|model| Ok(model.angle_names()))?;
        let angles = Angles::among(model.state_names(), &angle_names);
        let shape = (
            likelihood.rows() + usize::from(model.transition_first()),
            angles.columns(),
        );
        memory::check_host(
            count as u128
                * shape.0 as u128
                * 64
                * (shape.1 + likelihood.series[0].ncols() + 2) as u128,
        )?;
        let conditional = ConditionalSmc::new(model, likelihood, count)?;
        let updater = match &fitter.update {
            _ if likelihood.unknowns.len() == 0 => Updater::Nothing,
            Some(update) => Updater::Users(Arc::clone(update)),
            None => Updater::Metropolis(Metropolis::new(model, likelihood, count)?.into()),
        };
        likelihood.runner.setup += started.elapsed();

        Ok(Self {
            chains: Chains::new(&fitter.settings),
            moments: PathMoments {
                paths: 0.0,
                mean: Array2::zeros(shape),
                squares: Array2::zeros(shape),
                renewals: vec![0.0; shape.0],
            },
            state_names: model.state_names().to_vec(),
            angles,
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
                    update(&mut values, path, round.rng(chain).0.get_mut());
                    *point = likelihood.unknowns.at_values(&values)?;
                }
            }
        }
        Ok(0.0)
    }
}

impl PathMoments {
    fn add(&mut self, path: &Trajectory, angles: &Angles) {
        self.paths += 1.0;
        for (time, states) in path.states.outer_iter().enumerate() {
            Zip::from(self.mean.row_mut(time))
                .and(self.squares.row_mut(time))
                .and(&angles.expanded(&states.to_vec()))
                .for_each(|mean, squares, &x| {
                    let gap = x - *mean;
                    *mean += gap / self.paths;
                    *squares += gap * (x - *mean);
                });
        }
        for (renewals, is_kept) in self.renewals.iter_mut().zip(&path.is_kept) {
            *renewals += f64::from(!is_kept);
        }
    }
}

impl FitState for Gibbs {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let acceptance = self.update(likelihood)?;
        self.conditional
            .draw(likelihood, &self.points, &mut self.paths)?;
        if !self.chains.is_warming_up() {
            self.paths
                .iter()
                .flatten()
                .for_each(|path| self.moments.add(path, &self.angles));
        }
        self.chains.record(self.points.iter(), acceptance);
        Ok(())
    }

    fn steps(&self) -> [usize; 2] {
        self.chains.steps()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.stored(&self.points)?;
        file.stored(&self.paths)?;
        file.stored(&self.chains)?;
        file.stored(&self.moments)?;
        match &self.updater {
            Updater::Metropolis(metropolis) => file.stored(&metropolis.scales),
            _ => Ok(()),
        }
    }

    fn finish(mut self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit> {
        let (mut fit, moments) = (self.chains.finish(likelihood)?, self.moments);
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
        let quantities = 0..self.state_names.len();
        let (mut states, unobserved) = (
            Estimates::new(self.state_names, Vec::new()),
            moments.renewals.len() - likelihood.rows(),
        );
        for time in unobserved..moments.renewals.len() {
            let read = |k| self.angles.read(k, |column| moments.mean[[time, column]]);
            let sd = |k| (moments.squares[[time, read(k).column]] / moments.paths).sqrt();
            states.push(&Summary {
                mean: quantities.clone().map(|k| read(k).mean).collect(),
                sd: quantities.clone().map(sd).collect(),
                ..Summary::default()
            });
        }
        fit.states = Some(states);
        let rates = moments
            .renewals
            .iter()
            .map(|count| count / moments.paths)
            .enumerate();
        let lowest = rates
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|lowest| lowest.1 < LOWEST_RENEWAL);
        fit.warnings
            .extend(lowest.map(|(time, rate)| Warning::StuckPath {
                step: time.saturating_sub(unobserved),
                rate,
            }));
        Ok(fit)
    }
}
