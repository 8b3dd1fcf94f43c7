//! Declares Euler sub-steps, and covariates that have times of their own.

use std::fmt;

use smc_core::graph::Op;

use super::states::ShapedLaw;
use super::{ModelBuilder, State, Time};
use crate::definition::AnyLaw;
use crate::layout::{DatePart, Formulas, Moment, Quantity, SeriesEntry, SubSteps, tail_entry};
use crate::real::Source;
use crate::{Real, Shape, loops, recorder};

/// One step of [`ModelBuilder::euler`]. The host works out all its values in f64.
#[derive(Clone, Copy)]
pub struct SubStep<'a> {
    builder: &'a ModelBuilder,
    time: Time,
    /// Which of the model's loops of sub-steps it is of.
    number: usize,
    index: Real,
}

/// A covariate that is interpolated linearly from the model's table.
#[derive(Clone, Copy)]
pub struct Interpolated<'a> {
    builder: &'a ModelBuilder,
    column: usize,
}

impl ModelBuilder {
    /// Takes `initial` from the time of the row before to this row's, in the fewest equal steps that are
    /// no longer than `max_dt`. `body` runs once, takes the step and the carried values, and gives the
    /// next ones. Its draws are fresh at each step.
    ///
    /// The count allows for times that were saved rounded, so a week in decimal years has 7 steps of a
    /// day. Where no time has passed there is no step.
    ///
    /// ```
    /// use smc_model::{ModelBuilder, Normal};
    ///
    /// fn diffusion(m: &ModelBuilder) {
    ///     let time = m.time_since("day", 0.0);
    ///     let x = m.state("x", 0.0);
    ///     let end = m.euler(time, 0.01, x.previous(), |step, x| {
    ///         m.draw(Normal::new(x + x.sin() * step.dt(), step.dt().sqrt()))
    ///     });
    ///     m.observe("y", Normal::new(m.transition(x, end), 0.1));
    /// }
    /// ```
    pub fn euler<V: Shape>(
        &self,
        time: Time,
        max_dt: f64,
        initial: V,
        body: impl FnOnce(SubStep, V) -> V,
    ) -> V {
        if !(max_dt.is_normal() && max_dt > 0.0) {
            recorder::reject(format!(
                "the longest sub-step must be a positive number, not {max_dt}"
            ));
        }
        self.note_unit(time);
        let number = self.definition().layout.loops.len();
        self.definition().layout.loops.push(SubSteps::new(max_dt));
        let count = self.slot_of_time(SeriesEntry::StepCount(number));
        let columns = Vec::from_iter(initial.components().iter().map(|&value| column_of(value)));
        loops::repeat(count, initial, |index, carried| {
            self.name_after_states(&carried.components(), columns);
            body(
                SubStep {
                    builder: self,
                    time,
                    number,
                    index,
                },
                carried,
            )
        })
    }

    /// Moves these states by [`euler`](Self::euler) steps from their previous values, as their
    /// transitions, and gives their new values.
    ///
    /// ```
    /// use smc_model::{EulerMultinomial, ModelBuilder, Poisson};
    ///
    /// fn recoveries(m: &ModelBuilder) {
    ///     let time = m.time_with_lead("day", 7.0);
    ///     let states = [m.state("ill", 1000.0), m.accumulator("recovered")];
    ///     let [_, recovered] = m.euler_transition(time, 1.0, states, |step, [ill, recovered]| {
    ///         let [exits] = m.draw(EulerMultinomial::new(ill, [0.1], step.dt()));
    ///         [ill - exits, recovered + exits]
    ///     });
    ///     m.observe("reports", Poisson::new(0.5 * recovered));
    /// }
    /// ```
    pub fn euler_transition<V: Shape, const N: usize>(
        &self,
        time: Time,
        max_dt: f64,
        states: [State<V>; N],
        body: impl FnOnce(SubStep, [V; N]) -> [V; N],
    ) -> [V; N] {
        let previous = states.map(State::previous);
        let dimensions = |value: &V| (value.components().len(), value.axes());
        let join = |values: &[V; N]| {
            Vec::from_iter(values.iter().flat_map(|value| value.components().to_vec()))
        };
        let split = |mut rest: &[Real]| {
            previous.each_ref().map(|like| {
                like.with_components(rest.split_off(..dimensions(like).0).unwrap_or_default())
            })
        };
        let end = self.euler(time, max_dt, join(&previous), |step, carried| {
            // An accumulator starts from a constant, which does not show its state.
            let columns = states
                .iter()
                .flat_map(|state| state.columns().unwrap_or_default());
            self.name_after_states(&carried, columns.map(Some));
            let next = body(step, split(&carried));
            if next.each_ref().map(dimensions) != previous.each_ref().map(dimensions) {
                recorder::reject("a sub-step changes the dimensions of a state");
                return carried;
            }
            join(&next)
        });
        let end = split(&end);
        std::array::from_fn(|k| {
            let law = AnyLaw::Fixed(end[k].components().to_vec());
            self.transition(states[k], ShapedLaw::new(law, end[k].axes()))
        })
    }

    /// Declares a column of the [covariate table](crate::StateSpaceModel::set_covariate_table), whose
    /// times are in the unit of `time`.
    pub fn interpolated(&self, time: Time, name: &str) -> Interpolated<'_> {
        self.note_unit(time);
        let mut definition = self.definition();
        let name = definition.claim(name);
        // A table means nothing without a column of times.
        definition.layout.time_name();
        let column = definition.layout.interpolated_names.len();
        definition.layout.interpolated_names.push(name);
        Interpolated {
            builder: self,
            column,
        }
    }

    /// Lets a message about a carried value name its compartment.
    fn name_after_states(
        &self,
        carried: &[Real],
        columns: impl IntoIterator<Item = Option<usize>>,
    ) {
        let names = &self.definition().state_names;
        for (&value, column) in carried.iter().zip(columns) {
            if let Some(name) = column.and_then(|column| names.get(column)) {
                recorder::name(value, name);
            }
        }
    }

    fn slot_of_time(&self, entry: SeriesEntry) -> Real {
        let layout = &mut self.definition().layout;
        layout.slot(entry, &layout.time_name())
    }
}

/// The column of the state whose previous value this is.
fn column_of(value: Real) -> Option<usize> {
    let Source::Node(..) = value.0 else {
        return None;
    };
    recorder::with(|recording| {
        let value = recording.value(value);
        match recording.graph.node(value).op {
            Op::Column(column) => Some(column as usize),
            _ => None,
        }
    })?
}

impl SubStep<'_> {
    /// The step's length.
    pub fn dt(self) -> Real {
        (self.builder).slot_of_time(SeriesEntry::StepLength(self.number))
    }

    /// The time at which the step starts. f32 holds 1950.1 only to 0.045 days, so take seasons with
    /// [`of_time`](Self::of_time) or [`year_fraction`](Self::year_fraction).
    pub fn time(self) -> Real {
        self.of_time(|time| time)
    }

    /// How much of its year has passed when the step starts, from 0 to just under 1. The time must be
    /// dates, or [in years](Time::in_years).
    pub fn year_fraction(self) -> Real {
        self.of_year_fraction(|fraction| fraction)
    }

    /// A function of the step's [`time`](Self::time) alone, which can use no other `Real` of the model.
    /// The host evaluates it in f64, once for all the particles.
    pub fn of_time<V: Shape>(self, function: impl FnOnce(Real) -> V) -> V {
        self.evaluate(None, function)
    }

    /// As [`of_time`](Self::of_time), for a function of the [`year_fraction`](Self::year_fraction).
    pub fn of_year_fraction<V: Shape>(self, function: impl FnOnce(Real) -> V) -> V {
        self.evaluate(Some(self.builder.year_part(self.time)), function)
    }

    fn evaluate<V: Shape>(self, part: Option<DatePart>, function: impl FnOnce(Real) -> V) -> V {
        let mut shape = None;
        let formulas =
            Formulas::trace(|argument| shape.insert(function(argument)).components().to_vec());
        let shape = shape.expect("tracing calls the function");
        let length = shape.components().len();
        let entries = match formulas {
            Ok(formulas) => self.read(Quantity::Functions(part, formulas), length),
            Err(error) => {
                recorder::reject(format!(
                    "a function of a sub-step's time may use that time alone ({error})"
                ));
                vec![f64::NAN.into(); length]
            }
        };
        shape.with_components(&entries)
    }

    fn read(self, quantity: Quantity, length: usize) -> Vec<Real> {
        let Self {
            builder,
            number,
            index,
            ..
        } = self;
        let first = builder.definition().layout.loops[number].offset_of(quantity);
        let [stride, start] = [
            SeriesEntry::StepStride(number),
            SeriesEntry::StepsStart(number),
        ]
        .map(|entry| builder.slot_of_time(entry));
        let base = index.mul_add(stride, start);
        Vec::from_iter((first..first + length).map(|offset| tail_entry(base, offset)))
    }
}

impl Interpolated<'_> {
    /// Its value when a sub-step starts.
    pub fn at(self, step: SubStep) -> Real {
        if self.builder.id != step.builder.id {
            recorder::reject("it uses a covariate from another model");
            return f64::NAN.into();
        }
        let value = step.read(Quantity::Interpolated(self.column), 1)[0];
        recorder::name(value, &self.name());
        value
    }

    /// Its value at the model's start, for the start of a state.
    pub fn initial(self) -> Real {
        self.at_moment(Moment::Initial)
    }

    /// Its value at the time of the row before, or for the first row at the start.
    pub fn previous(self) -> Real {
        self.at_moment(Moment::Previous)
    }

    /// Its value at the time of this step's row.
    pub fn now(self) -> Real {
        self.at_moment(Moment::Now)
    }

    fn at_moment(self, moment: Moment) -> Real {
        let (entry, name) = (SeriesEntry::Interpolated(self.column, moment), self.name());
        self.builder.definition().layout.slot(entry, &name)
    }

    fn name(self) -> String {
        self.builder.definition().layout.interpolated_names[self.column].clone()
    }
}

impl fmt::Debug for SubStep<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubStep").finish_non_exhaustive()
    }
}

impl fmt::Debug for Interpolated<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Interpolated").field(&self.name()).finish()
    }
}
