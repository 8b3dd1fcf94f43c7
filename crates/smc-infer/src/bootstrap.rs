//! A model's stages, and the same as parts for the sampler layer.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, s};
use smc_core::backend::{Inputs, Stage, Task};
use smc_core::graph::Program;
use smc_core::{Ensemble, Error, Initialize, Monitor, Move, Particle, Precision, Result};
use smc_model::StateSpaceModel;

use crate::Series;

/// The most steps in one run.
pub(crate) const MAX_STEPS: usize = 1 << 31;

pub(crate) fn map(program: &Arc<Program>, slot: u32) -> Stage {
    let program = Arc::clone(program);
    Stage::Map(Task { program, slot })
}

/// The programs of step 0, in the order of their slots.
pub(crate) fn first_programs<'a>(
    model: &StateSpaceModel,
    initial: &'a Arc<Program>,
    step: &'a Arc<Program>,
) -> Vec<&'a Arc<Program>> {
    std::iter::once(initial)
        .chain(model.transition_first().then_some(step))
        .collect()
}

/// A model's parameters and data, checked for one precision.
pub(crate) struct Checked {
    parameters: Vec<f64>,
}

impl Checked {
    pub fn new(
        model: &StateSpaceModel,
        data: Option<ArrayView2<f64>>,
        precision: Precision,
    ) -> Result<Self> {
        let parameters = model.parameter_values(precision)?;
        data.map_or(Ok(()), |data| model.check_data(data, precision))?;
        Ok(Self { parameters })
    }

    pub fn inputs<'a>(&'a self, data: ArrayView2<'a, f64>, steps: Range<usize>) -> Inputs<'a> {
        Inputs {
            parameters: ndarray::aview1(&self.parameters).insert_axis(ndarray::Axis(0)),
            series: data.slice_move(s![steps, ..]),
        }
    }
}

/// A model and its data as parts for a [`SequentialSampler`](smc_core::SequentialSampler), so that
/// they can be mixed with closures or hand-written kernels.
///
/// As [`Initialize`] and [`Move`] it draws from the model and weighs by that iteration's row of the
/// data. As a [`Monitor`] it gives every state. The population needs a component for each state.
#[derive(Clone)]
pub struct BootstrapMoves {
    model: StateSpaceModel,
    data: Arc<Array2<f64>>,
}

impl BootstrapMoves {
    /// Copies the data.
    pub fn new(model: &StateSpaceModel, data: &(impl Series + ?Sized)) -> Self {
        Self {
            model: model.clone(),
            data: Arc::new(data.as_rows().to_owned()),
        }
    }

    fn run(&self, program: &Arc<Program>, row: usize, ensemble: &mut Ensemble) -> Result<()> {
        if row >= self.data.nrows() {
            let reason = format!("the data have only {} rows", self.data.nrows());
            return Err(Error::setting("number of iterations", reason));
        }
        let checked = Checked::new(&self.model, None, ensemble.info().precision)?;
        let stage = map(program, ensemble.next_slot()?);
        ensemble.run_now(stage, &checked.inputs(self.data.view(), row..row + 1))
    }
}

impl<P: Particle> Initialize<P> for BootstrapMoves {
    fn initialize(&mut self, particles: &mut P) -> Result<()> {
        self.model
            .check_data(self.data.view(), particles.backend().precision)?;
        let programs = self.model.programs();
        let first = first_programs(&self.model, &programs.initial, &programs.step);
        first
            .into_iter()
            .try_for_each(|program| self.run(program, 0, particles.ensemble_mut()))
    }
}

impl<P: Particle> Move<P> for BootstrapMoves {
    fn apply(&mut self, iteration: usize, particles: &mut P) -> Result<()> {
        if iteration == 1 {
            // Something else may have initialised the population.
            self.model
                .check_data(self.data.view(), particles.backend().precision)?;
        }
        self.run(
            &self.model.programs().step,
            iteration,
            particles.ensemble_mut(),
        )
    }
}

impl<P: Particle> Monitor<P> for BootstrapMoves {
    fn evaluate(&mut self, _: usize, _: usize, particles: &mut P) -> Result<()> {
        let stage = Stage::Reduce(Arc::clone(&self.model.programs().moments));
        particles.ensemble_mut().run_now(stage, &Inputs::default())
    }
}
