//! Runs instructions, and those that both kinds of model have.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::OnceLock;

use smc::ndarray::{Array2, aview1};
use smc::prelude::*;
use smc_model::derive::{Family, has_mistake, reject};

use super::functions;
use super::instructions::{Body, Instruction, Number, Op, Operand};
use super::laws::{Law, Scalar};
use super::state_space::AnyState;

#[derive(Clone, Copy)]
pub enum Builder<'m> {
    StateSpace(&'m ModelBuilder),
    Bayes(&'m BayesBuilder),
}

/// Calls a method that both builders have.
macro_rules! either {
    ($builder:expr, $m:ident => $call:expr) => {
        match $builder {
            Builder::StateSpace($m) => $call,
            Builder::Bayes($m) => $call,
        }
    };
}

#[derive(Clone)]
pub enum Slot<'m> {
    Constant(f64),
    Real(Real),
    Condition(Condition),
    Table(Table),
    State(AnyState),
    Time(Time),
    Interpolated(Interpolated<'m>),
    Factor(Factor),
}

impl Slot<'_> {
    pub fn real(&self) -> Option<Real> {
        match *self {
            Self::Constant(number) => Some(number.into()),
            Self::Real(real) => Some(real),
            Self::Condition(condition) => Some(condition.into()),
            _ => None,
        }
    }

    /// As in NumPy, any number but 0 is true.
    pub fn condition(&self) -> Option<Condition> {
        match *self {
            Self::Constant(number) => Some((number != 0.0).into()),
            Self::Condition(condition) => Some(condition),
            _ => Some(self.real()?.ne(0.0)),
        }
    }
}

pub type Slots<'m> = Option<Vec<Slot<'m>>>;

pub fn of_reals<'m>(reals: impl IntoIterator<Item = Real>) -> Slots<'m> {
    Some(reals.into_iter().map(Slot::Real).collect())
}

/// Makes a call that gives nothing.
macro_rules! done {
    ($call:expr) => {{
        $call;
        Some(Vec::new())
    }};
}
pub(super) use done;

pub struct Replay<'m> {
    builder: Builder<'m>,
    slots: RefCell<HashMap<usize, Slot<'m>>>,
    faulty: &'m OnceLock<usize>,
}

impl<'m> Replay<'m> {
    pub fn new(builder: Builder<'m>, faulty: &'m OnceLock<usize>) -> Self {
        Self {
            builder,
            slots: RefCell::default(),
            faulty,
        }
    }

    /// It stops at a mistake. `steps` are the sub-steps that it is in, the outermost first.
    pub fn run(&self, code: &[Instruction], steps: &[SubStep]) {
        for Instruction(place, first, op) in code {
            match self.execute(op, steps) {
                Some(results) => self.slots.borrow_mut().extend((*first..).zip(results)),
                None => reject(
                    "this call is given a value or a distribution that it cannot take here"
                        .to_owned(),
                ),
            }
            if has_mistake() {
                self.faulty.get_or_init(|| *place);
                return;
            }
        }
    }

    /// A body that has failed gives NaNs, and the build fails.
    pub fn call(
        &self,
        body: &Body,
        arguments: impl IntoIterator<Item = Real>,
        steps: &[SubStep],
    ) -> Vec<Real> {
        self.slots
            .borrow_mut()
            .extend((body.first..).zip(arguments.into_iter().map(Slot::Real)));
        self.run(&body.code, steps);
        self.reals(&body.results).unwrap_or_else(|| {
            reject("a function gives a value that was computed inside another".to_owned());
            vec![f64::NAN.into(); body.results.len()]
        })
    }

    pub fn slot(&self, operand: Operand) -> Option<Slot<'m>> {
        match operand {
            Operand::Slot(slot) => self.slots.borrow().get(&slot).cloned(),
            Operand::Constant(number) => Some(Slot::Constant(number.0)),
        }
    }

    pub fn real(&self, operand: Operand) -> Option<Real> {
        self.slot(operand)?.real()
    }

    pub fn reals(&self, operands: &[Operand]) -> Option<Vec<Real>> {
        operands.iter().map(|&operand| self.real(operand)).collect()
    }

    pub fn scalar(&self, law: &Law) -> Option<Scalar> {
        law.scalar(&|operand| self.slot(operand))
    }

    pub fn vector(&self, law: &Law) -> Option<Family> {
        law.vector(&|operand| self.slot(operand))
    }

    fn matrix(&self, entries: &[Operand], columns: usize) -> Option<Array2<Real>> {
        Array2::from_shape_vec(
            (entries.len().checked_div(columns)?, columns),
            self.reals(entries)?,
        )
        .ok()
    }

    fn execute(&self, op: &Op, steps: &[SubStep]) -> Slots<'m> {
        match op {
            Op::Call(name, operands) => {
                let arguments: Vec<_> = operands
                    .iter()
                    .map(|&operand| self.slot(operand))
                    .collect::<Option<_>>()?;
                Some(vec![functions::call(name, &arguments)?])
            }
            Op::Powi(base, exponent) => of_reals([self.real(*base)?.powi(*exponent)]),
            Op::Choose(index, options) => {
                of_reals([self.real(*index)?.choose(self.reals(options)?)])
            }
            Op::Dot(left, right) => of_reals([dot(self.reals(left)?, self.reals(right)?)]),
            Op::MatrixProduct(matrix, vector) => of_reals(matrix_product(
                &self.matrix(matrix, vector.len())?,
                &aview1(&self.reals(vector)?),
            )),
            Op::Cholesky(matrix) => of_reals(cholesky(&self.matrix(matrix, matrix.len().isqrt())?)),
            Op::PeriodicBsplineBasis(x, count, degree, period) => of_reals(periodic_bspline_basis(
                self.real(*x)?,
                *count,
                *degree,
                period.0,
            )),
            Op::RungeKutta(start, span, slope) => {
                let [from, to, count] = self.reals(span)?.try_into().ok()?;
                of_reals(runge_kutta(
                    self.reals(start)?,
                    from,
                    to,
                    count,
                    |time, x| self.call(slope, [time].into_iter().chain(x), steps),
                ))
            }
            Op::Gradient(at, function) => of_reals(gradient(&self.reals(at)?, |x| {
                self.call(function, x.iter().copied(), steps)
                    .into_iter()
                    .sum()
            })),
            Op::OfLaw(name, law, x) => of_reals([self.of_law(name, law, self.reals(x)?)?]),
            Op::Parameter(name, default, bounds) => {
                let bounds = bounds.iter().try_fold(Bounds::FINITE, refined)?;
                of_reals([either!(self.builder, m => m.parameter_in(name, default.0, bounds))])
            }
            Op::Covariate(name) => of_reals([either!(self.builder, m => m.covariate(name))]),
            Op::Observe(name, law) => of_reals(
                either!(self.builder, m => match (self.scalar(law), law.multivariate_normal(&|operand| self.slot(operand))) {
                    (Some(scalar), _) => vec![m.observe(name, scalar)],
                    (_, Some(normal)) => m.observe(name, normal),
                    _ => m.observe(name, self.vector(law)?),
                }),
            ),
            Op::Draw(law) => of_reals(either!(self.builder, m => match self.scalar(law) {
                Some(scalar) => vec![m.draw(scalar)],
                None => m.draw(self.vector(law)?),
            })),
            Op::LogWeight(term) => {
                done!(either!(self.builder, m => m.log_weight(self.real(*term)?)))
            }
            Op::Derived(name, value) => {
                done!(either!(self.builder, m => m.derived(name, self.real(*value)?)))
            }
            Op::Row => of_reals([smc_model::derive::step()]),
            Op::Table(entries) => {
                let entries = Vec::from_iter(entries.iter().map(|entry| entry.0));
                Some(vec![Slot::Table(
                    either!(self.builder, m => m.table(&entries)),
                )])
            }
            Op::Get(table, index) => match self.slot(Operand::Slot(*table))? {
                Slot::Table(table) => of_reals([table.get(self.real(*index)?)]),
                _ => None,
            },
            Op::Repeat(count, initial, body) => {
                let turn = |index, carried| {
                    self.call(body, [index].into_iter().chain::<Vec<Real>>(carried), steps)
                };
                of_reals(
                    either!(self.builder, m => m.repeat(self.real(*count)?, self.reals(initial)?, turn)),
                )
            }
            Op::StateSpace(op) => match self.builder {
                Builder::StateSpace(m) => self.of_state_space(m, op, steps),
                Builder::Bayes(_) => None,
            },
            Op::Bayes(op) => match self.builder {
                Builder::Bayes(m) => self.of_bayes(m, op),
                Builder::StateSpace(_) => None,
            },
        }
    }

    fn of_law(&self, name: &str, law: &Law, x: Vec<Real>) -> Option<Real> {
        let Some(law) = self.scalar(law) else {
            return Some(self.vector(law)?.log_density(x));
        };
        let x = *x.first()?;
        Some(match name {
            "cdf" => law.cdf(x),
            "survival" => law.survival(x),
            "log_cdf" => law.log_cdf(x),
            "log_survival" => law.log_survival(x),
            _ => law.log_density(x),
        })
    }
}

fn refined(bounds: Bounds, (method, Number(end)): &(String, Number)) -> Option<Bounds> {
    Some(match method.as_str() {
        "above" => bounds.above(*end),
        "at_least" => bounds.at_least(*end),
        "below" => bounds.below(*end),
        "at_most" => bounds.at_most(*end),
        "whole" => bounds.whole(),
        _ => return None,
    })
}
