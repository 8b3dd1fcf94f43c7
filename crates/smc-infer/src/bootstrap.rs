//! A model's stages as parts for the sampler layer.

use std::sync::Arc;

use ndarray::{Array2, s};
use smc_core::backend::{self, Stage, Task};
use smc_core::graph::Program;
use smc_core::{Ensemble, Error, Initialize, Monitor, Move, Particle, Precision, Result};
use smc_engine::summary::reduce;
use smc_engine::{Inputs, Part, Series, model_series};
use smc_model::StateSpaceModel;
use smc_model::derive::Position;

/// A model and its data as parts for a [`SequentialSampler`](smc_engine::SequentialSampler), so that
/// they can be mixed with closures or hand-written kernels.
///
/// As [`Initialize`] and [`Move`] it draws from the model and weighs by that iteration's row of the
/// data. As a [`Monitor`] it gives every state. The population needs a component for each state.
#[derive(Clone)]
pub struct BootstrapMoves(Arc<Shared>);

struct Shared {
    model: StateSpaceModel,
    data: Array2<f64>,
    series: Array2<f64>,
    first: Vec<Arc<Program>>,
    later: Arc<Program>,
    moments: Stage,
}

impl BootstrapMoves {
    /// Copies the data.
    ///
    /// # Errors
    /// If the model cannot take them.
    pub fn new(model: &StateSpaceModel, data: &(impl Series + ?Sized)) -> Result<Self> {
        let series = model_series(model, data, Precision::F64)?;
        model.derive(|derived| {
            let program = |&part| derived.program(derived.bootstrap(part).into());
            Ok(Self(Arc::new(Shared {
                model: model.clone(),
                data: data.as_rows().to_owned(),
                series,
                first: derived
                    .first_parts()
                    .iter()
                    .map(program)
                    .collect::<Result<_>>()?,
                later: program(&Part::Transition)?,
                moments: reduce(derived.columns())?,
            })))
        })
    }

    fn check_data(&self, precision: Precision) -> Result<()> {
        (self.0.model.layout()).check(self.0.data.view(), Position::default(), precision)
    }

    fn run(&self, program: &Arc<Program>, row: usize, ensemble: &mut Ensemble) -> Result<()> {
        let Shared { model, series, .. } = &*self.0;
        if row >= series.nrows() {
            let reason = format!("the data have only {} rows", series.nrows());
            return Err(Error::setting("number of iterations", reason));
        }
        let mut parameters = Inputs::of(model).parameter_values(1);
        parameters.set(
            parameters.model(),
            &model.parameter_values(ensemble.info().precision)?,
        )?;
        let inputs = backend::PassInputs {
            parameters: parameters.filled()?,
            series: series.slice(s![row..=row, ..]),
            store: None,
        };
        let (program, slot) = (Arc::clone(program), ensemble.next_slot()?);
        ensemble.run_now(Stage::Map(Task { program, slot }), &inputs)
    }
}

impl<P: Particle> Initialize<P> for BootstrapMoves {
    fn initialize(&mut self, particles: &mut P) -> Result<()> {
        self.check_data(particles.backend().precision)?;
        let mut first = self.0.first.iter();
        first.try_for_each(|program| self.run(program, 0, particles.ensemble_mut()))
    }
}

impl<P: Particle> Move<P> for BootstrapMoves {
    fn apply(&mut self, iteration: usize, particles: &mut P) -> Result<()> {
        if iteration == 1 {
            // Something else may have initialised the population.
            self.check_data(particles.backend().precision)?;
        }
        self.run(&self.0.later, iteration, particles.ensemble_mut())
    }
}

impl<P: Particle> Monitor<P> for BootstrapMoves {
    fn evaluate(&mut self, _: usize, _: usize, particles: &mut P) -> Result<()> {
        particles
            .ensemble_mut()
            .run_now(self.0.moments.clone(), &backend::PassInputs::default())
    }
}
