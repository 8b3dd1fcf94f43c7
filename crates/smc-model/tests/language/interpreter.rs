//! Runs a program for one particle, with random numbers that the test chooses.

use std::collections::HashMap;

use smc_core::Precision;
use smc_core::graph::{LoopId, Op, Program, Value};
use smc_core::math::Arithmetic;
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
    /// The value of every normal draw outside a loop.
    pub normal: f64,
}

pub struct Outcome {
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
    /// With the model's parameters, zeros for its state and no observation.
    pub fn of(model: &StateSpaceModel) -> Self {
        Self {
            parameters: model.parameter_values(Precision::F64).unwrap(),
            series: vec![f64::NAN; model.observation_names().len()],
            columns: vec![0.0; model.state_names().len()],
            uniform: 0.5,
            ..Self::default()
        }
    }

    pub fn run(&self, program: &Program) -> Outcome {
        let mut run = Run {
            particle: self,
            program,
            order: program.needed(program.roots().chain([program.diagnosis()])),
            values: HashMap::new(),
            loops: HashMap::new(),
        };
        match self.precision {
            Precision::F32 => run.scope::<f32>(None),
            Precision::F64 => run.scope::<f64>(None),
        }
        let outputs = program.outputs();
        Outcome {
            columns: outputs.columns.iter().map(|(_, x)| run.values[x]).collect(),
            log_weight: outputs.log_weight.map(|weight| run.values[&weight]),
            cause: program
                .cause(run.values[&program.diagnosis()] as usize)
                .into(),
        }
    }
}

struct Run<'a> {
    particle: &'a Particle,
    program: &'a Program,
    order: Vec<Value>,
    values: HashMap<Value, f64>,
    /// Each loop's index and carried values.
    loops: HashMap<LoopId, (u32, Vec<f64>)>,
}

impl Run<'_> {
    fn scope<A: Arithmetic + Into<f64>>(&mut self, scope: Option<LoopId>) {
        for position in 0..self.order.len() {
            let value = self.order[position];
            let node = self.program.node(value);
            if node.scope != scope {
                continue;
            }
            if let Op::Repeat(id) = node.op {
                self.repeat::<A>(id);
            }
            let result = A::PRECISION.round(self.evaluate::<A>(node.op));
            self.values.insert(value, result);
        }
    }

    fn repeat<A: Arithmetic + Into<f64>>(&mut self, id: LoopId) {
        let body = self.program.body(id);
        let (mut carried, mut go) = (&body.initial, body.enter);
        for index in 0..=body.limit {
            let numbers = carried.iter().map(|x| self.values[x]).collect();
            self.loops.insert(id, (index, numbers));
            if index == body.limit || self.values[&go] == 0.0 {
                break;
            }
            self.scope::<A>(Some(id));
            (carried, go) = (&body.next, body.again);
        }
    }

    fn evaluate<A: Arithmetic + Into<f64>>(&self, op: Op) -> f64 {
        let (particle, values) = (self.particle, &self.values);
        let get = |value| A::constant(values[&value]);
        match op {
            Op::Constant(bits) => f64::from_bits(bits),
            Op::Epsilon => A::PRECISION.epsilon(),
            Op::Step => particle.step,
            Op::Parameter(k) => particle.parameters[k as usize],
            Op::Series(k) => particle.series[k as usize],
            Op::Column(k) => particle.columns[k as usize],
            Op::Uniform(_) | Op::LoopUniform(_) => particle.uniform,
            Op::Normal(_) => particle.normal,
            Op::Alias(x) => values[&x],
            Op::Unary(function, x) => function.apply(get(x)).into(),
            Op::Binary(function, x, y) => function.apply(get(x), get(y)).into(),
            Op::MulAdd(x, y, z) => get(x).mul_add(get(y), get(z)).into(),
            Op::Select(holds, yes, no) => values[if values[&holds] != 0.0 { &yes } else { &no }],
            Op::Lookup(table, index) => (0..table.length)
                .find(|&k| f64::from(k) == values[&index])
                .map_or(f64::NAN, |k| {
                    self.program.tables()[(table.offset + k) as usize]
                }),
            Op::Index(id) => self.loops[&id].0.into(),
            Op::Carried(id, k) => self.loops[&id].1[k as usize],
            Op::Repeat(_) => 0.0,
            Op::Result(repeat, k) => match self.program.node(repeat).op {
                Op::Repeat(id) => self.loops[&id].1[k as usize],
                other => panic!("a result of {other:?}"),
            },
            other => panic!("a model has no use for {other:?}"),
        }
    }
}
