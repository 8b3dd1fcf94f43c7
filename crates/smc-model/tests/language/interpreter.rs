//! Runs a program for one particle, with random numbers that the test chooses.

use std::sync::Arc;

use smc_core::Precision;
use smc_core::backend::Float;
use smc_core::graph::{Evaluator, Op, Program};
use smc_model::derive::Part;
use smc_model::{ModelBuilder, Normal, Real, StateSpaceModel};

/// What a program reads.
#[derive(Clone, Default)]
pub struct Particle {
    pub precision: Precision,
    pub step: f64,
    pub parameters: Vec<f64>,
    pub series: Vec<f64>,
    pub columns: Vec<f64>,
    /// The value of every uniform draw.
    pub uniform: f64,
    /// The value of every normal draw outside a rejection sampler.
    pub normal: f64,
}

pub struct Evaluation {
    pub columns: Vec<f64>,
    pub log_weight: Option<f64>,
    pub cause: String,
}

/// A model whose one state `x` takes `value` at each transition.
pub fn model_of(value: impl FnOnce(&ModelBuilder) -> Real) -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        m.transition(m.state("x", 0.0), value(m));
        m.observe("y", Normal::new(0.0, 1.0));
    });
    model.unwrap()
}

impl Particle {
    /// The model's programs, with its parameters, zeros for its state and no observation.
    pub fn of(model: &StateSpaceModel) -> Self {
        Self {
            parameters: model.parameter_values(Precision::F64).unwrap(),
            series: vec![f64::NAN; model.observation_names().len()],
            columns: vec![0.0; model.state_names().len()],
            uniform: 0.5,
            ..Self::default()
        }
    }

    pub fn run(&self, program: &Program) -> Evaluation {
        match self.precision {
            Precision::F32 => self.run_in::<f32>(program),
            Precision::F64 => self.run_in::<f64>(program),
        }
    }

    fn run_in<F: Float>(&self, program: &Program) -> Evaluation {
        let mut values = Evaluator::<F>::new(program, program.roots().chain([program.diagnosis()]));
        values.run(|op| match op {
            Op::Step => self.step,
            Op::Parameter(k) => self.parameters[k as usize],
            Op::Series(k) => self.series[k as usize],
            Op::Column(k) => self.columns[k as usize],
            Op::Uniform(_) | Op::LoopUniform(_) => self.uniform,
            Op::Normal(_) | Op::LoopNormal(_) => self.normal,
            other => panic!("a model has no use for {other:?}"),
        });
        let outputs = program.outputs();
        Evaluation {
            columns: outputs
                .columns
                .iter()
                .map(|&(_, x)| values.get(x))
                .collect(),
            log_weight: outputs.log_weight.map(|weight| values.get(weight)),
            cause: program
                .cause(values.get(program.diagnosis()) as usize)
                .into(),
        }
    }
}

pub struct Programs {
    pub initial: Arc<Program>,
    pub step: Arc<Program>,
    pub simulate_initial: Arc<Program>,
    pub simulate_step: Arc<Program>,
}

pub fn programs(model: &StateSpaceModel) -> Programs {
    let programs = model.derive(|model| {
        Ok(Programs {
            initial: model.program(model.bootstrap(Part::Start).into())?,
            step: model.program(model.bootstrap(Part::Transition).into())?,
            simulate_initial: model.program(model.simulated(Part::Start).into())?,
            simulate_step: model.program(model.simulated(Part::Transition).into())?,
        })
    });
    programs.unwrap()
}
