//! The instructions of a state-space model.

use smc::ndarray::{Array1, Array2};
use smc::prelude::*;
use smc_model::derive::reject;

use super::instructions::{Operand, Source, StateSpaceOp as Op};
use super::replay::{Replay, Slot, Slots, done, of_reals};

/// In Rust a state's shape is its type.
#[derive(Clone, Copy)]
pub enum AnyState {
    Scalar(State),
    Vector(State<Vec<Real>>),
    Accumulators(State<Array1<Real>>),
    Matrix(State<Array2<Real>>),
}

/// A value of any of those shapes.
trait Flat {
    fn flat(self) -> Vec<Real>;
}

impl Flat for Real {
    fn flat(self) -> Vec<Real> {
        vec![self]
    }
}

macro_rules! flat_lists {
    ($($list:ty),*) => {$(
        impl Flat for $list {
            fn flat(self) -> Vec<Real> {
                self.into_iter().collect()
            }
        }
    )*};
}
flat_lists!(Vec<Real>, Array1<Real>, Array2<Real>);

macro_rules! any_shape {
    ($state:expr, $name:ident => $call:expr) => {
        match $state {
            AnyState::Scalar($name) => $call.flat(),
            AnyState::Vector($name) => $call.flat(),
            AnyState::Accumulators($name) => $call.flat(),
            AnyState::Matrix($name) => $call.flat(),
        }
    };
}

/// Makes a `$call` with the `$law` that a source gives. `$kind` is then the variant for a state of its shape.
macro_rules! with_law {
    ($replay:expr, $source:expr, |$law:ident, $kind:pat_param| $call:expr) => {
        match $source {
            Source::Drawn(law) => match $replay.scalar(law) {
                Some($law) => with_law!(@call Scalar, $kind, $call),
                None => {
                    let $law = $replay.vector(law)?;
                    with_law!(@call Vector, $kind, $call)
                }
            },
            Source::Fixed(dimensions, values) => match (&dimensions[..], $replay.reals(values)?) {
                ([], values) => {
                    let $law = *values.first()?;
                    with_law!(@call Scalar, $kind, $call)
                }
                ([_], $law) => with_law!(@call Vector, $kind, $call),
                (&[rows, columns], values) => {
                    let $law = Array2::from_shape_vec((rows, columns), values).ok()?;
                    with_law!(@call Matrix, $kind, $call)
                }
                _ => return None,
            },
        }
    };
    (@call $variant:ident, $kind:pat_param, $call:expr) => {{
        let $kind = AnyState::$variant;
        $call
    }};
}

impl<'m> Replay<'m> {
    pub fn of_state_space(&self, m: &'m ModelBuilder, op: &Op, steps: &[SubStep]) -> Slots<'m> {
        let (of_state, of_time) = (
            |state| Some(vec![Slot::State(state)]),
            |time| Some(vec![Slot::Time(time)]),
        );
        match op {
            Op::State(name, start) => {
                of_state(with_law!(self, start, |law, kind| kind(m.state(name, law))))
            }
            Op::Angle(name, start) => {
                of_state(with_law!(self, start, |law, kind| kind(m.angle(name, law))))
            }
            Op::Named(name, value) => {
                of_reals(with_law!(self, value, |law, _| m.named(name, law).flat()))
            }
            Op::Accumulator(name, None) => of_state(AnyState::Scalar(m.accumulator(name))),
            Op::Accumulator(name, Some(length)) => {
                of_state(AnyState::Accumulators(m.accumulators(name, *length)))
            }
            Op::Previous(state) => {
                of_reals(any_shape!(self.state(*state)?, state => state.previous()))
            }
            Op::Initial(state) => {
                of_reals(any_shape!(self.state(*state)?, state => state.initial()))
            }
            Op::Transition(state, source) => {
                of_reals(self.transition(m, self.state(*state)?, source)?)
            }
            Op::TransitionFirst => done!(m.transition_first()),
            Op::DerivedAngle(name, value) => done!(m.derived_angle(name, self.real(*value)?)),
            Op::Coupled(value) => of_reals([m.coupled(self.real(*value)?)]),
            Op::Propose(state, law) => match self.state(*state)? {
                AnyState::Scalar(state) => done!(m.propose(state, self.scalar(law)?)),
                AnyState::Vector(state) => done!(m.propose(state, self.vector(law)?)),
                _ => None,
            },
            Op::ProposeStart(state, law) => match self.state(*state)? {
                AnyState::Scalar(state) => done!(m.propose_start(state, self.scalar(law)?)),
                AnyState::Vector(state) => done!(m.propose_start(state, self.vector(law)?)),
                _ => None,
            },
            Op::LookAhead(log_weight) => done!(m.look_ahead(self.real(*log_weight)?)),
            Op::TransitionDensity(log_density) => {
                done!(m.transition_density(self.real(*log_density)?))
            }
            Op::Time(name) => of_time(m.time(name)),
            Op::TimeSince(name, start) => of_time(m.time_since(name, start.0)),
            Op::TimeSinceDate(name, start) => of_time(m.time_since_date(name, start)),
            Op::TimeWithLead(name, lead) => of_time(m.time_with_lead(name, lead.0)),
            Op::InYears(time) => of_time(self.time(*time)?.in_years()),
            Op::OfTime(function, time) => {
                of_reals([match (function.as_str(), self.time(*time)?) {
                    ("now", time) => time.now(),
                    ("elapsed", time) => time.elapsed(),
                    ("weekday", time) => m.weekday(time),
                    (_, time) => m.year_fraction(time),
                }])
            }
            Op::OfInterpolated(function, covariate) => {
                of_reals([match (function.as_str(), self.interpolated(*covariate)?) {
                    ("initial", covariate) => covariate.initial(),
                    ("previous", covariate) => covariate.previous(),
                    (_, covariate) => covariate.now(),
                }])
            }
            Op::TimeStep(step) => done!(step.parse().map_or_else(
                |error: smc::Error| reject(error.to_string()),
                |step| m.time_step(step),
            )),
            Op::SkipWeekends(skip) => done!(m.skip_weekends(*skip)),
            Op::Interpolated(time, name) => Some(vec![Slot::Interpolated(
                m.interpolated(self.time(*time)?, name),
            )]),
            Op::Euler(time, max_dt, initial, body) => of_reals(m.euler(
                self.time(*time)?,
                max_dt.0,
                self.reals(initial)?,
                |step, carried| self.call(body, carried, &[steps, &[step]].concat()),
            )),
            Op::Dt(depth) => of_reals([steps.get(*depth)?.dt()]),
            Op::At(depth, covariate) => {
                of_reals([self.interpolated(*covariate)?.at(*steps.get(*depth)?)])
            }
            Op::StepOfTime(depth, function) => of_reals(
                steps
                    .get(*depth)?
                    .of_time(|time| self.call(function, [time], &[])),
            ),
            Op::StepOfYearFraction(depth, function) => of_reals(
                steps
                    .get(*depth)?
                    .of_year_fraction(|fraction| self.call(function, [fraction], &[])),
            ),
        }
    }

    fn transition(&self, m: &ModelBuilder, state: AnyState, source: &Source) -> Option<Vec<Real>> {
        Some(match (state, source) {
            (AnyState::Scalar(state), Source::Drawn(law)) => {
                m.transition(state, self.scalar(law)?).flat()
            }
            (AnyState::Vector(state), Source::Drawn(law)) => m.transition(state, self.vector(law)?),
            (_, Source::Drawn(_)) => return None,
            (_, Source::Fixed(dimensions, values)) => {
                let values = self.reals(values)?;
                match state {
                    AnyState::Scalar(state) => m.transition(state, *values.first()?).flat(),
                    AnyState::Vector(state) => m.transition(state, values),
                    AnyState::Accumulators(state) => {
                        m.transition(state, Array1::from(values)).flat()
                    }
                    AnyState::Matrix(state) => m
                        .transition(
                            state,
                            Array2::from_shape_vec(
                                <[usize; 2]>::try_from(&dimensions[..]).ok()?,
                                values,
                            )
                            .ok()?,
                        )
                        .flat(),
                }
            }
        })
    }

    fn state(&self, slot: usize) -> Option<AnyState> {
        let Slot::State(state) = self.slot(Operand::Slot(slot))? else {
            return None;
        };
        Some(state)
    }

    fn time(&self, slot: usize) -> Option<Time> {
        let Slot::Time(time) = self.slot(Operand::Slot(slot))? else {
            return None;
        };
        Some(time)
    }

    fn interpolated(&self, slot: usize) -> Option<Interpolated<'m>> {
        let Slot::Interpolated(covariate) = self.slot(Operand::Slot(slot))? else {
            return None;
        };
        Some(covariate)
    }
}
