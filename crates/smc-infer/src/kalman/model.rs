//! A linear and Gaussian model's equations, evaluated on the host.

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};
use smc_core::graph::{Evaluator, Op, Program};
use smc_core::{Error, Result};
use smc_model::derive::{Affine, Equations, Outputs, Part, Subject};
use smc_model::{Real, StateSpaceModel};

use super::laws::Gaussian;
use super::recursion::{Recursion, no_density};

/// A model whose every state is linear.
pub(crate) struct LinearModel {
    pub(super) size: usize,
    /// For the start, and for a transition.
    parts: [TracedPart; 2],
    transition_first: bool,
}

/// The numbers of the equations and of the derived quantities are the program's columns, in order.
struct TracedPart {
    program: Arc<Program>,
    equations: Equations<f64>,
    derived: Vec<Option<Affine<f64>>>,
}

fn numbers<'a, T: Copy>(
    equations: &'a mut Equations<T>,
    derived: &'a mut [Option<Affine<T>>],
) -> impl Iterator<Item = &'a mut T> {
    let of_equations = equations.each.iter_mut().flat_map(|(subject, affine)| {
        let seen = match subject {
            Subject::Observed(seen) => Some(seen),
            _ => None,
        };
        affine.numbers_mut().chain(seen)
    });
    of_equations.chain(derived.iter_mut().flatten().flat_map(Affine::numbers_mut))
}

impl TracedPart {
    fn new(mut equations: Equations<Real>, mut derived: Vec<Option<Affine<Real>>>) -> Result<Self> {
        let outputs = Outputs {
            columns: numbers(&mut equations, &mut derived).map(|x| *x).collect(),
            // This brings in the checks that explain a fault.
            log_weight: Some(equations.log_weight),
            ..Outputs::default()
        };
        let blank = |affine: &Affine<Real>| affine.map(|_| 0.0);
        let each = equations.each.iter().map(|(subject, affine)| {
            let subject = match *subject {
                Subject::Linear(k) | Subject::Sampled(k) => Subject::Linear(k),
                Subject::Observed(_) => Subject::Observed(0.0),
            };
            (subject, blank(affine))
        });
        Ok(Self {
            program: outputs.cut()?,
            equations: Equations {
                noises: equations.noises,
                each: each.collect(),
                log_weight: 0.0,
            },
            derived: derived.iter().map(|one| one.as_ref().map(blank)).collect(),
        })
    }
}

impl LinearModel {
    pub fn new(model: &StateSpaceModel) -> Result<Self> {
        if !model.structure().is_linear {
            let reason = "the Kalman filter needs a model that is linear and Gaussian throughout; \
                          use another method";
            return Err(Error::setting("method", reason));
        }
        model.derive(|open| {
            let (form, derived) = (open.linear_form(), open.affine_derived());
            Ok(Self {
                size: form.states.len(),
                parts: [
                    TracedPart::new(form.start, derived.clone())?,
                    TracedPart::new(form.transition, derived)?,
                ],
                transition_first: model.transition_first(),
            })
        })
    }

    /// Of a model's series. A fault of the model is an [`Error::Particle`].
    pub fn log_likelihood(&self, parameters: &[f64], series: ArrayView2<f64>) -> Result<f64> {
        let mut walk = self.walk(parameters);
        for (number, row) in series.rows().into_iter().enumerate() {
            walk.prepare(number, row)?;
            walk.step(number, row)?;
        }
        Ok(walk.recursion.log_likelihood())
    }

    /// Whether each derived quantity is affine in the states.
    pub(super) fn affine_derived(&self) -> impl Iterator<Item = bool> {
        self.parts[0].derived.iter().map(Option::is_some)
    }

    pub(super) fn walk<'a>(&'a self, parameters: &'a [f64]) -> Walk<'a> {
        let live = |part: &'a TracedPart| LivePart {
            program: &part.program,
            evaluator: Evaluator::new(&part.program, part.program.roots()),
            equations: part.equations.clone(),
            derived: part.derived.clone(),
            has_run: false,
        };
        Walk {
            recursion: Recursion::new(self.size),
            parts: self.parts.each_ref().map(live),
            part: Part::Start,
            transition_first: self.transition_first,
            parameters,
        }
    }
}

/// A part with its numbers at some row.
pub(super) struct LivePart<'a> {
    program: &'a Program,
    evaluator: Evaluator<'a, f64>,
    pub equations: Equations<f64>,
    pub derived: Vec<Option<Affine<f64>>>,
    has_run: bool,
}

/// The Kalman filter on its way through a model's rows.
pub(super) struct Walk<'a> {
    pub recursion: Recursion,
    parts: [LivePart<'a>; 2],
    /// The one that was last evaluated.
    part: Part,
    transition_first: bool,
    parameters: &'a [f64],
}

/// The linear states and the noise are at 0.
fn input(op: Op, parameters: &[f64], number: usize, row: ArrayView1<f64>) -> f64 {
    match op {
        Op::Parameter(k) => parameters[k as usize],
        Op::Series(k) => row.get(k as usize).map_or(f64::NAN, |&x| x),
        Op::Step => number as f64,
        _ => 0.0,
    }
}

impl<'a> Walk<'a> {
    /// Evaluates the part that this row observes, after taking any start that comes before it.
    pub fn prepare(&mut self, number: usize, row: ArrayView1<f64>) -> Result<()> {
        if number == 0 {
            self.evaluate(Part::Start, number, row);
            if !self.transition_first {
                return Ok(());
            }
            self.step(number, row)?;
        }
        self.evaluate(Part::Transition, number, row);
        Ok(())
    }

    pub fn prepared(&self) -> &LivePart<'a> {
        &self.parts[self.part as usize]
    }

    pub fn predict(&mut self) -> Gaussian {
        (self.recursion).predict(&self.parts[self.part as usize].equations)
    }

    /// Takes the prepared part.
    pub fn step(&mut self, number: usize, row: ArrayView1<f64>) -> Result<()> {
        match (self.recursion).step(&self.parts[self.part as usize].equations) {
            true => Ok(()),
            false => Err(self
                .fault(number, row)
                .unwrap_or_else(|| no_density(number))),
        }
    }

    /// The first requirement of the prepared part that fails.
    pub fn fault(&self, number: usize, row: ArrayView1<f64>) -> Option<Error> {
        let program = self.prepared().program;
        let mut evaluator = Evaluator::<f64>::new(program, [program.diagnosis()]);
        evaluator.run(|op| input(op, self.parameters, number, row));
        let diagnosis = evaluator.get(program.diagnosis()) as usize;
        (diagnosis < program.outputs().checks.len())
            .then(|| Error::particle(number, 0, program.cause(diagnosis).to_owned()))
    }

    fn evaluate(&mut self, part: Part, number: usize, row: ArrayView1<f64>) {
        let (live, parameters) = (&mut self.parts[part as usize], self.parameters);
        match std::mem::replace(&mut live.has_run, true) {
            true => (live.evaluator).run_again(|op| input(op, parameters, number, row)),
            false => live.evaluator.run(|op| input(op, parameters, number, row)),
        }
        let mut outputs = live.program.outputs().columns.iter();
        numbers(&mut live.equations, &mut live.derived).for_each(|number| {
            *number = (outputs.next()).map_or(f64::NAN, |output| live.evaluator.get(output.1));
        });
        self.part = part;
    }
}
