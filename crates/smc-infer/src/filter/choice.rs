//! Which filters suit a model, by its structure alone.

use smc_model::StateSpaceModel;

use super::method::FilterMethod;
use crate::kalman::RaoBlackwell;
use crate::twist::MOST_STATES;

/// A row of the Kalman filter costs the cube of the states and observations.
const MOST_EQUATIONS: usize = 1024;

/// How a filter is given its data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rows {
    AllAtOnce,
    OneByOne,
}

/// A method that suits the model, and why.
#[derive(Clone, Debug)]
pub(crate) struct Contender {
    pub method: FilterMethod,
    pub reason: String,
}

/// The most promising comes first, and the bootstrap filter last.
pub(crate) fn contenders(model: &StateSpaceModel, rows: Rows) -> Vec<Contender> {
    let (structure, names) = (model.structure(), model.state_names());
    let is_whole = rows == Rows::AllAtOnce;
    let contender = |method, reason: &str| Contender {
        method,
        reason: reason.to_owned(),
    };
    let kalman = (is_whole && structure.is_linear && structure.linear_size[0] <= MOST_EQUATIONS)
        .then(|| {
            let reason =
                "the model is linear and Gaussian, so the host works out exact answers in f64";
            contender(FilterMethod::Kalman, reason)
        });
    let rao_blackwell = RaoBlackwell::obstacle(structure).is_none().then(|| {
        let linear = structure
            .linear_states
            .iter()
            .map(|&k| format!("`{}`", names[k]));
        let reason = format!(
            "given the rest, the model is linear and Gaussian in {}",
            Vec::from_iter(linear).join(", ")
        );
        contender(FilterMethod::RaoBlackwell, &reason)
    });
    let is_gaussian = (structure.gaussian_noises).is_some_and(|noises| noises <= 2 * MOST_STATES);
    let twisted =
        (is_whole && is_gaussian && structure.has_smooth_likelihood && names.len() <= MOST_STATES)
            .then(|| {
                let reason = "the states move by Gaussian steps, and the likelihood is smooth";
                contender(FilterMethod::Twisted, reason)
            });
    // Integrating out states gains most where the data are about them.
    let [first, second] = match structure.observes_linear_states {
        true => [rao_blackwell, twisted],
        false => [twisted, rao_blackwell],
    };
    let guided = (structure.has_proposal)
        .then(|| contender(FilterMethod::Guided, "the model has a proposal"));
    let reason = match structure.is_coupled {
        true => "the units are coupled, so each block of them resamples by itself",
        false => "the model is a simulator, with no Gaussian structure to use",
    };
    let bootstrap = Some(contender(FilterMethod::Bootstrap, reason));
    let all = [kalman, first, second, guided, bootstrap];
    all.into_iter().flatten().collect()
}
