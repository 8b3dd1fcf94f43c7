//! What a saved fit knows of its model, and how it tells another from it.

use smc_core::Result;
use smc_model::{Parameter, Prior, StateSpaceModel};

use super::schema;

/// `fitted` names the parameters that have no one value. A model that is not `verified` to be the one that
/// was fitted gets no fingerprints.
pub fn describe(
    model: &StateSpaceModel,
    fitted: &[String],
    is_verified: bool,
) -> Result<schema::Model> {
    let parameter = |parameter: &Parameter| schema::Parameter {
        name: parameter.name().to_owned(),
        value: (!fitted.iter().any(|name| name == parameter.name())).then_some(parameter.value()),
        is_default: parameter.is_as_declared(),
        bounds: parameter.bounds().to_string(),
        prior: (parameter.prior()).map(|prior| [prior.to_string(), prior.with_arguments()]),
        search_box: parameter.search_box(),
    };
    let fingerprints = is_verified.then(|| model.derive(|open| Ok(open.fingerprints())));
    Ok(schema::Model {
        states: model.state_names().to_vec(),
        observations: model.observation_names().to_vec(),
        covariates: model.covariate_names().to_vec(),
        interpolated: model.interpolated_names().to_vec(),
        parameters: model.parameters().iter().map(parameter).collect(),
        fingerprints: fingerprints.transpose()?.unwrap_or_default(),
    })
}

fn differs<T>(what: &str, there: &str, here: &str) -> Result<T, String> {
    Err(format!(
        "it is of another model: {what} {there} there, but {here} here"
    ))
}

/// The model as it was fitted, and whether its equations are known to be the same. Another release may
/// record the same equations differently.
pub fn restore(
    model: &StateSpaceModel,
    saved: &schema::Model,
    fitted: &[String],
    is_same_release: bool,
) -> Result<(StateSpaceModel, bool), String> {
    let given = describe(model, fitted, true).map_err(|error| error.to_string())?;
    let names =
        |model: &schema::Model| Vec::from_iter(model.parameters.iter().map(|p| p.name.clone()));
    let list = |names: &[String]| format!("[{}]", names.join(", "));
    for (what, there, here) in [
        ("the states are", &saved.states, &given.states),
        (
            "the observations are",
            &saved.observations,
            &given.observations,
        ),
        ("the covariates are", &saved.covariates, &given.covariates),
        (
            "the interpolated covariates are",
            &saved.interpolated,
            &given.interpolated,
        ),
        ("the parameters are", &names(saved), &names(&given)),
    ] {
        if there != here {
            return differs(what, &list(there), &list(here));
        }
    }
    let changed = given
        .fingerprints
        .iter()
        .find(|part| !saved.fingerprints.contains(part));
    if let Some((part, _)) = changed.filter(|_| is_same_release) {
        return Err(format!("it is of another model: {part} has changed"));
    }

    let mut restored = model.clone().ignoring_data();
    for (parameter, saved) in model.parameters().iter().zip(&saved.parameters) {
        let (name, bounds) = (parameter.name(), parameter.bounds().to_string());
        if is_same_release && bounds != saved.bounds {
            return differs(&format!("`{name}` must be"), &saved.bounds, &bounds);
        }
        if let Some(value) = saved.value.filter(|&value| value != parameter.value()) {
            // A value that was set for the fit, or taken from its data, need not be set again.
            if parameter.is_set() || saved.is_default && !model.follows_data() {
                return differs(
                    &format!("`{name}` is"),
                    &value.to_string(),
                    &parameter.value().to_string(),
                );
            }
            restored
                .set(name, value)
                .map_err(|error| error.to_string())?;
        }
        restore_prior(&mut restored, parameter, saved.prior.as_ref())?;
        // Another search must move the same parameters.
        let marked = match (saved.value, saved.search_box) {
            (Some(_), _) if saved.prior.is_none() => restored.hold(name),
            (_, Some([low, high])) => restored.set_search_box(name, low, high),
            _ => Ok(()),
        };
        marked.map_err(|error| error.to_string())?;
    }
    Ok((restored, changed.is_none()))
}

fn restore_prior(
    model: &mut StateSpaceModel,
    parameter: &Parameter,
    saved: Option<&[String; 2]>,
) -> Result<(), String> {
    let (name, given) = (parameter.name(), parameter.prior());
    if given.map(Prior::with_arguments).as_ref() == saved.map(|[_, spelled]| spelled) {
        return Ok(());
    }
    let restored = match saved {
        _ if parameter.is_prior_set() => None,
        None => model.remove_prior(name).ok(),
        Some([text, _]) => (text
            .parse::<Prior>()
            .and_then(|prior| model.set_prior(name, prior)))
        .ok(),
    };
    let (there, here) = (
        saved.map_or("none", |[text, _]| text),
        given.map_or("none".to_owned(), Prior::to_string),
    );
    restored.map_or_else(
        || differs(&format!("the prior of `{name}` is"), there, &here),
        Ok,
    )
}
