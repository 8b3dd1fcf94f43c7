//! Finds what a Bayesian model lacks, and the values that it uses where they have no meaning.

use smc_core::graph::Op;
use smc_core::{Error, Result};

use super::{BayesModel, BayesStructure, Target, uses_data};
use crate::definition::Carried;
use crate::derive::{Outputs, column, uses};
use crate::{Real, recorder};

/// Gives the first mistake in a model whose recording is still open.
pub(super) fn check(structure: &BayesStructure) -> Result<()> {
    let recorded = || recorder::with_open(|recording| recording.graph.mistake().map(str::to_owned));
    let mistake = recorded()
        .or_else(|| missing_part(structure))
        .or_else(|| misplaced_value(structure));
    if let Some(mistake) = recorded().or(mistake) {
        return Err(Error::Model(mistake));
    }
    // Cutting finds the values that have escaped from a loop or another model.
    let target = Target(structure);
    let summaries = [
        target.reported(&target.draw()),
        structure.definition.log_weights.clone(),
        proposed(structure),
        carried(structure, |carried| carried.next),
    ]
    .concat();
    Outputs {
        summaries,
        ..Outputs::default()
    }
    .cut()
    .map(drop)
}

fn missing_part(structure: &BayesStructure) -> Option<String> {
    let most = BayesModel::MAX_UNKNOWNS;
    if let Some(unknown) = structure
        .unknowns()
        .find(|unknown| unknown.prior.support().is_discrete())
    {
        let subject = &unknown.outcome.subject;
        Some(format!(
            "{subject} is discrete, but an unknown must be continuous; sum it out of the likelihood, as `Mixture` does"
        ))
    } else if let Some((kind, subject)) = structure.unknowns().find_map(|unknown| {
        Some((
            unknown.prior.support().irregularity()?,
            &unknown.outcome.subject,
        ))
    }) {
        Some(format!("{subject} is {kind}, which an unknown cannot be"))
    } else if structure.unknowns().all(|unknown| unknown.free.is_empty()) {
        Some("it has no unknown".to_owned())
    } else if structure.definition.state_names.len() > most {
        Some(format!("its unknowns have more than {most} components"))
    } else if structure.definition.log_weights.is_empty() {
        Some("it has no likelihood; call `observe` or `log_weight`".to_owned())
    } else {
        None
    }
}

fn misplaced_value(structure: &BayesStructure) -> Option<String> {
    let (target, definition) = (Target(structure), &structure.definition);
    let values = Vec::from_iter((0..definition.state_names.len()).map(column));
    let is_random = |roots: &[Real]| uses(roots, Op::is_draw);
    let (prior, derived) = ([target.log_prior(&values)], target.reported(&values));
    let [firsts, nexts] = [
        carried(structure, |carried| carried.first),
        carried(structure, |carried| carried.next),
    ];
    let likelihood = [&definition.log_weights[..], &firsts, &nexts].concat();
    let mistake = if uses_data(&prior) || is_random(&prior) {
        "a prior uses the data or a draw, but may use only parameters and earlier unknowns"
    } else if uses_data(&firsts) {
        "a carried value starts from the data; `select` by `row` inside instead"
    } else if is_random(&target.given(&values, &likelihood)) {
        "its likelihood uses a draw; make that an unknown"
    } else if uses_data(&derived) || is_random(&derived) {
        "a derived quantity uses the data or a draw"
    } else if uses_data(&proposed(structure)) {
        "a proposal uses a column of the data, which has no one value there"
    } else {
        return None;
    };
    Some(mistake.to_owned())
}

fn proposed(structure: &BayesStructure) -> Vec<Real> {
    let each = structure.proposals.iter();
    each.flat_map(|proposal| proposal.values.iter().copied().chain([proposal.log_ratio]))
        .collect()
}

fn carried(structure: &BayesStructure, part: fn(&Carried) -> Real) -> Vec<Real> {
    structure.definition.carried.iter().map(part).collect()
}
