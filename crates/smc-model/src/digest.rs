//! Fingerprints of all that a model computes, by which a checkpoint knows it.

use crate::definition::{Definition, Observation, Proposed};
use crate::derive::column;
use crate::{Real, Unknown, faults, recorder};

/// The fingerprint of a model, its proposals and its priors. The model's recording must be open.
pub(crate) fn digest(
    definition: &Definition,
    proposals: &[Proposed],
    fitted: &[Unknown],
) -> String {
    let mut roles: Vec<(String, Vec<Real>)> = Vec::new();
    // A distribution's constant arguments are not in the graph until it is used.
    for outcome in definition.starts.iter().chain(&definition.transitions) {
        let (subject, values) = (&outcome.subject, &outcome.values);
        roles.push((subject.clone(), values.clone()));
        for family in [&outcome.distribution, &outcome.proposal] {
            let density = (family.iter()).map(|law| faults::log_density(&**law, subject, values));
            roles.push(("law".into(), density.collect()));
        }
    }
    for (role, values) in [
        ("weights", definition.log_weights.as_slice()),
        ("look-ahead", definition.look_ahead.as_slice()),
        ("density", definition.transition_density.as_slice()),
    ] {
        roles.push((role.into(), values.to_vec()));
    }
    for (name, value) in &definition.derived {
        roles.push((name.clone(), vec![*value]));
    }
    for carried in &definition.carried {
        roles.push((
            "carried".into(),
            vec![carried.first, carried.current, carried.next],
        ));
    }
    for name in &definition.declared_angles {
        roles.push((format!("the angle {name}"), Vec::new()));
    }
    for proposal in proposals {
        let values = [&proposal.values[..], &[proposal.log_ratio]].concat();
        roles.push((proposal.name.clone(), values));
    }
    for unknown in fitted {
        roles.push((unknown.name.clone(), vec![unknown.log_density(column(0))]));
    }
    let (timing, series) = (definition.transition_first, definition.layout.sources());
    digest_with(&roles, &format!("{timing}{series}"))
}

/// The fingerprint of how these observations and priors are drawn, which is not in the graph until
/// a run needs it.
pub(crate) fn digest_of_draws(predicted: &[Observation], fitted: &[Unknown]) -> String {
    let observe =
        |observation: &Observation| faults::draw(&*observation.distribution, &observation.subject);
    let observations =
        (predicted.iter()).map(|observation| (observation.subject.clone(), observe(observation)));
    let priors = (fitted.iter()).map(|unknown| (unknown.name.clone(), vec![unknown.draw()]));
    digest_with(&Vec::from_iter(observations.chain(priors)), "")
}

fn digest_with(roles: &[(String, Vec<Real>)], rest: &str) -> String {
    recorder::with_open(|recording| {
        let node = |(role, reals): &(String, Vec<Real>)| (role.clone(), recording.values(reals));
        let roles = Vec::from_iter(roles.iter().map(node));
        recording.graph.digest(&format!("{roles:?}{rest}"))
    })
}
