//! The mean and the covariance of the observations given the state, for any distributions.

use smc_core::graph::Op;
use smc_core::{Error, Result};

use super::{Derivation, Mutation, Part, explain, needed, repeat, substitute};
use crate::definition::Observation;
use crate::{Real, Support, faults, recorder};

/// The pairs of draws behind the moments. The two of a pair mirror each other, so a normal's mean is exact.
const PAIRS: f64 = 16.0;

/// A bootstrap move that weighs nothing. After the states, its columns are a draw of the observations, their means,
/// and the lower triangle of each observation's covariance, row after row.
pub struct ObservedMoments {
    pub mutation: Mutation,
    /// How many components each observation has, and whether they are whole numbers.
    pub observations: Vec<(usize, bool)>,
}

impl Derivation<'_> {
    /// # Errors
    /// If an observation has no mean and variance.
    pub fn observed_moments(&self, part: Part) -> Result<ObservedMoments> {
        let all = &self.definition.observations;
        let lacks = |observation: &&Observation| {
            observation.distribution.name().starts_with("Cauchy")
                || matches!(observation.distribution.support(), Support::Angle)
        };
        let lacking = all
            .iter()
            .find(lacks)
            .map(|observation| observation.subject.as_str());
        if let Some(subject) = lacking.or(self.has_raw_log_weight().then_some("a raw log-weight")) {
            return Err(Error::setting(
                "method",
                format!("it needs the observations' means and variances, which {subject} lacks"),
            ));
        }
        let (mut drawn, mut means, mut covariances) = (Vec::new(), Vec::new(), Vec::new());
        for observation in all {
            let first = faults::draw(&*observation.distribution, &observation.subject);
            let (mean, covariance) = moments(observation, &first);
            (drawn, means, covariances) = (
                [drawn, first].concat(),
                [means, mean].concat(),
                [covariances, covariance].concat(),
            );
        }
        let columns = self.as_seen(
            part,
            &[self.definition.new_states(), drawn, means, covariances].concat(),
        );
        Ok(ObservedMoments {
            mutation: Mutation {
                log_weight: Some(faults::unless_invalid(0.0.into(), &columns)),
                columns,
            },
            observations: all
                .iter()
                .map(|one| (one.values.len(), one.distribution.support().is_discrete()))
                .collect(),
        })
    }
}

/// The sums are of the gaps from the `first` draw, so that a large mean costs them no digits.
fn moments(
    Observation {
        distribution,
        subject,
        ..
    }: &Observation,
    first: &[Real],
) -> (Vec<Real>, Vec<Real>) {
    let size = first.len();
    let pairs = || (0..size).flat_map(|i| (0..=i).map(move |j| (i, j)));
    let sums = repeat(
        PAIRS.into(),
        vec![Real::from(0.0); size + pairs().count()],
        |_, sums| {
            let drawn = faults::draw(&**distribution, subject);
            [mirrored(&drawn), drawn].iter().fold(sums, |sums, drawn| {
                let gaps = Vec::from_iter(drawn.iter().zip(first).map(|(&x, &first)| x - first));
                let terms = gaps
                    .iter()
                    .copied()
                    .chain(pairs().map(|(i, j)| gaps[i] * gaps[j]));
                sums.into_iter()
                    .zip(terms)
                    .map(|(sum, term)| sum + term)
                    .collect()
            })
        },
    );
    let averages = Vec::from_iter(sums.into_iter().map(|sum| sum / (2.0 * PAIRS)));
    let tail = match (distribution.name(), &distribution.arguments()[..]) {
        ("StudentT", &[_, _, degrees]) | ("InverseGamma", &[degrees, _]) => degrees,
        _ => f64::INFINITY.into(),
    };
    // What this leaves out of the variance is the variance of the mean, which the ensemble's spread takes in.
    let covariance = |((i, j), &square): ((usize, usize), &Real)| {
        let value = tail
            .gt(2.0)
            .pick(square - averages[i] * averages[j], f64::NAN);
        explain(
            value,
            tail.gt(2.0),
            format!("the tails of {subject} are too heavy for it to have a variance"),
        );
        value
    };
    (
        (0..size).map(|i| first[i] + averages[i]).collect(),
        pairs().zip(&averages[size..]).map(covariance).collect(),
    )
}

/// The values with the innermost loop's random numbers turned about their medians.
fn mirrored(values: &[Real]) -> Vec<Real> {
    let mirror = |(value, op)| {
        let (draw, is_inside) = recorder::with_open(|recording| {
            (
                recording.real(value),
                recording.graph.node(value).scope == recording.graph.innermost_loop(),
            )
        });
        match op {
            Op::LoopNormal(_) if is_inside => Some((draw, -draw)),
            Op::LoopUniform(_) if is_inside => Some((draw, 1.0 - draw)),
            _ => None,
        }
    };
    substitute(
        Vec::from_iter(needed(values).into_iter().filter_map(mirror)),
        values,
    )
}
