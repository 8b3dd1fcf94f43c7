//! The linear and Gaussian share of a model, as equations.

use smc_core::graph::Op;

use super::affine::is_affine;
use super::cut::CutPart;
use super::separation::{Separation, Unknown};
use super::{Derivation, Part, column, scratch, substitute};
use crate::gradient::sparse_jacobian;
use crate::{Real, recorder};

/// What an equation is linear in. States count among the linear ones alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Previous(usize),
    New(usize),
    /// A standard normal draw of the part.
    Noise(usize),
}

/// A constant, plus a multiple of each of some sources.
#[derive(Clone, Debug)]
pub struct Affine<T> {
    pub constant: T,
    pub terms: Vec<(Source, T)>,
}

/// What an equation gives.
#[derive(Clone, Copy, Debug)]
pub enum Subject<T> {
    /// A linear state, counted among those.
    Linear(usize),
    /// A state that is sampled, by its column.
    Sampled(usize),
    /// An observation, with its value.
    Observed(T),
}

/// One part of a model. Its numbers may depend on the sampled states, whose new values are the scratch
/// columns, and each equation only on those that earlier ones give.
#[derive(Clone, Debug)]
pub struct Equations<T> {
    pub noises: usize,
    /// The states' in the order declared, and then the observations'.
    pub each: Vec<(Subject<T>, Affine<T>)>,
    /// The rest of the log-likelihood.
    pub log_weight: T,
}

/// A model as linear and Gaussian states, and the others.
pub struct LinearForm {
    /// The columns of the linear states.
    pub states: Vec<usize>,
    pub start: Equations<Real>,
    pub transition: Equations<Real>,
}

impl LinearForm {
    pub fn part(&self, part: Part) -> &Equations<Real> {
        match part {
            Part::Start => &self.start,
            Part::Transition => &self.transition,
        }
    }
}

impl<T: Copy> Affine<T> {
    /// The same form with other numbers.
    pub fn map<U>(&self, mut to: impl FnMut(T) -> U) -> Affine<U> {
        Affine {
            constant: to(self.constant),
            terms: Vec::from_iter(self.terms.iter().map(|&(source, x)| (source, to(x)))),
        }
    }

    pub fn numbers(&self) -> impl Iterator<Item = T> + '_ {
        std::iter::once(self.constant).chain(self.terms.iter().map(|term| term.1))
    }

    pub fn numbers_mut(&mut self) -> impl Iterator<Item = &mut T> {
        std::iter::once(&mut self.constant).chain(self.terms.iter_mut().map(|term| &mut term.1))
    }
}

#[doc(hidden)]
impl Derivation<'_> {
    pub fn linear_form(&self) -> LinearForm {
        let parts = [Part::Start, Part::Transition].map(|part| self.cut(part));
        let separation = Separation::of(&parts);
        let columns = 0..self.definition.state_names.len();
        let states = Vec::from_iter(columns.filter(|&k| separation.is_linear(Unknown::State(k))));
        let [start, transition] = parts.map(|part| equations(part, &separation, &states));
        LinearForm {
            states,
            start,
            transition,
        }
    }

    /// For a model whose states are all linear, each derived quantity that is affine in the new ones.
    pub fn affine_derived(&self) -> Vec<Option<Affine<Real>>> {
        let new = self.unknown_states();
        let sources = Vec::from_iter((0..).map(Source::New).zip(new.iter().copied()));
        let affine = |&value: &Real| {
            is_affine(&[value], |_, op| matches!(op, Op::Scratch(_)))
                .then(|| affine_forms(&[value], &sources).remove(0))
        };
        self.reported(&new)[new.len()..]
            .iter()
            .map(affine)
            .collect()
    }
}

fn equations(part: CutPart, separation: &Separation, states: &[usize]) -> Equations<Real> {
    let behind = |roots: &[Real]| {
        recorder::with_open(|recording| {
            let roots = recording.values(roots);
            separation.behind(&recording.graph, &roots)
        })
    };
    let subject = |k| {
        states
            .binary_search(&k)
            .map_or(Subject::Sampled(k), Subject::Linear)
    };
    let (mut subjects, mut values): (Vec<_>, Vec<_>) =
        (part.states.iter().map(|&(k, made)| (subject(k), made))).unzip();
    let mut log_weight = Real::from(0.0);
    for term in part.terms {
        match term.normal {
            Some(normal) if !states.is_empty() => {
                subjects.extend(normal.seen.into_iter().map(Subject::Observed));
                values.extend(normal.drawn);
            }
            _ => log_weight += term.log_weight,
        }
    }
    let noise = Vec::from_iter(
        behind(&values)
            .into_iter()
            .filter_map(|unknown| match unknown {
                Unknown::Normal(value) if !states.is_empty() => Some(value),
                _ => None,
            }),
    );
    let noise = recorder::with_open(|recording| recording.reals(&noise));
    let of_state = |(j, &k)| {
        [
            (Source::Previous(j), column(k)),
            (Source::New(j), scratch(k)),
        ]
    };
    let mut sources = Vec::from_iter(states.iter().enumerate().flat_map(of_state));
    sources.extend((0..).map(Source::Noise).zip(noise.iter().copied()));
    Equations {
        noises: noise.len(),
        each: (subjects.into_iter().zip(affine_forms(&values, &sources))).collect(),
        log_weight,
    }
}

fn affine_forms(values: &[Real], sources: &[(Source, Real)]) -> Vec<Affine<Real>> {
    let inputs = Vec::from_iter(sources.iter().map(|source| source.1));
    let (values, slopes) = match inputs.is_empty() {
        true => (values.to_vec(), vec![Vec::new(); values.len()]),
        false => sparse_jacobian(values, &inputs),
    };
    let constants = substitute(inputs.iter().map(|&input| (input, 0.0.into())), &values);
    let form = |(constant, slopes): (Real, Vec<Option<Real>>)| {
        let terms = (sources.iter().zip(slopes)).filter_map(|(source, x)| Some((source.0, x?)));
        let terms = terms.filter(|term| term.1.as_constant() != Some(0.0));
        Affine {
            constant,
            terms: terms.collect(),
        }
    };
    constants.into_iter().zip(slopes).map(form).collect()
}
