//! The fields of Python's results, which have the names of the Rust methods.

use smc::ndarray::Array2;
use smc::{
    BackendInfo, Estimates, FilterResult, Fit, Marginal, Maximum, PanelResult, Posterior, Profile,
    SmootherResult,
};

use crate::model::values;
use crate::value::{Value, record};

pub fn backend(info: &BackendInfo) -> Value {
    record! {
        name: info.name.as_str(),
        precision: info.precision.to_string(),
        bit_identical: info.bit_identical,
        fallback_reason: info.fallback_reason.as_deref(),
    }
}

/// The fields of Python's `Run`, which every result has.
macro_rules! run_of {
    ($result:expr) => {
        $crate::value::record! {
            seed: $result.seed(),
            backend: $crate::results::backend($result.backend()),
            elapsed: $result.elapsed(),
            warnings: $crate::value::Value::texts($result.warnings()),
        }
    };
}
pub(crate) use run_of;

pub fn estimates(estimates: &Estimates) -> Value {
    record! {
        names: estimates.names(),
        mean: estimates.mean(),
        sd: estimates.sd(),
        mean_se: estimates.mean_se(),
        probabilities: estimates.probabilities(),
        quantiles: estimates.quantiles(),
        quantile_se: estimates.quantile_se(),
        covariance: estimates.covariance(),
    }
}

pub fn marginal(marginal: &Marginal) -> Value {
    record! {
        name: marginal.name.as_str(),
        mean: marginal.mean,
        sd: marginal.sd,
        quantiles: Value::list(marginal.quantiles),
        effective_size: marginal.effective_size,
        mean_se: marginal.mean_se(),
    }
}

pub fn filter(result: &FilterResult) -> Value {
    let checks = |checks: &smc::PredictiveChecks| {
        record! {
            names: checks.names(),
            pit: checks.pit(),
            residuals: checks.residuals(),
            crps: checks.crps(),
            mean_crps: Value::list(checks.mean_crps()),
            coverage: Value::list([0.5, 0.8, 0.95].map(|share| Value::list([share.into(), Value::list(checks.coverage(share))]))),
        }
    };
    let particles = |found: &smc::WeightedParticles| {
        Value::list([
            Value::from(found.states.view()),
            found.weights.normalized().into(),
        ])
    };
    record! {
        run: run_of!(result),
        log_likelihood: result.log_likelihood(),
        log_likelihood_se: result.log_likelihood_se(),
        log_likelihood_interval: result.log_likelihood_interval(),
        log_likelihoods: result.log_likelihoods(),
        log_likelihood_by_step: Value::numbers(result.log_likelihood_by_step()),
        ess: result.ess(),
        filtered: estimates(result.filtered()),
        predicted: result.predicted().map(estimates),
        forecast: result.forecast().map(estimates),
        checks: result.checks().map(checks),
        final_particles: Value::list(result.final_particles().iter().map(particles)),
        method: result.method().to_string(),
        reason: result.reason(),
        particles: result.particles(),
    }
}

pub fn smoother(result: &SmootherResult) -> Value {
    record! {
        run: run_of!(result),
        smoothed: estimates(result.smoothed()),
        paths: result.paths(),
        filter: filter(result.filter()),
        method: result.method().to_string(),
    }
}

/// `units` has a value for each.
pub fn panel<R>(result: &PanelResult<R>, units: Value) -> Value {
    record! {
        run: run_of!(result),
        log_likelihood: result.log_likelihood(),
        log_likelihood_se: result.log_likelihood_se(),
        log_likelihood_interval: result.log_likelihood_interval(),
        log_likelihood_by_unit: Value::list(result.log_likelihood_by_unit().iter().copied()),
        is_approximate: result.is_approximate(),
        names: result.names(),
        units: units,
    }
}

fn maximum(maximum: &Maximum) -> Value {
    let trace = |trace: &smc::SearchTrace| record! { first_pass: trace.first_pass, values: trace.values.view(), log_likelihoods: &trace.log_likelihoods[..] };
    record! {
        estimate: Value::list(maximum.estimate.iter().chain(&maximum.derived).copied()),
        on_bound: Value::list(maximum.on_bound.iter().copied()),
        on_ridge: Value::list(maximum.on_ridge.iter().copied()),
        log_likelihood: maximum.log_likelihood,
        log_likelihood_se: maximum.log_likelihood_se,
        log_likelihoods: &maximum.log_likelihoods[..],
        aic: maximum.aic(),
        agreeing: maximum.agreeing,
        traces: Value::list(maximum.traces.iter().map(trace)),
    }
}

pub fn fit(fit: &Fit) -> smc::Result<Value> {
    let convergence = |chains: &smc::Convergence| record! { r_hat: chains.r_hat, ess_bulk: chains.ess_bulk, ess_tail: chains.ess_tail };
    let unit = |(place, unit): (usize, &smc::Unit)| {
        let (names, places) = fit.places_of_unit(place);
        record! {
            name: unit.name(),
            seed: unit.seed(fit.seed()),
            names: Value::list(names),
            places: Value::list(places),
        }
    };
    Ok(record! {
        run: run_of!(fit),
        table: fit.to_string(),
        method: fit.settings().method.to_string(),
        names: fit.names(),
        draws: fit.draws(),
        derived_names: fit.derived_names(),
        derived_draws: fit.derived_draws(),
        marginals: Value::list(fit.marginals().iter().chain(fit.derived_marginals()).map(marginal)),
        convergence: Value::list(fit.convergence().iter().chain(fit.derived_convergence()).map(convergence)),
        maximum: fit.maximum().map(maximum),
        states: fit.states().map(estimates),
        acceptance: fit.acceptance(),
        log_evidence: fit.log_evidence(),
        log_evidence_se: fit.log_evidence_se(),
        particles: fit.particles(),
        filter: fit.filter().to_string(),
        is_complete: fit.is_complete(),
        parameters: values(fit.model().parameters()),
        saved: fit.panel().is_none().then(|| fit.to_bytes().map(Value::Bytes)).transpose()?,
        units: fit.panel().map(|panel| Value::list(panel.units().iter().enumerate().map(unit))),
    })
}

pub fn profile(profile: &Profile) -> Value {
    let each =
        |number: fn(&smc::ProfilePoint) -> f64| Value::numbers(profile.points.iter().map(number));
    let shape = (profile.points.len(), profile.fit.names().len());
    let end = |end| match end {
        smc::IntervalEnd::Crossing(_) => "crossing",
        smc::IntervalEnd::Bound(_) => "bound",
        _ => "open",
    };
    record! {
        table: profile.to_string(),
        parameter: profile.parameter.as_str(),
        estimate: profile.estimate,
        log_likelihood: profile.log_likelihood,
        cutoff: profile.cutoff,
        interval: profile.interval(),
        ends: Value::list(profile.ends.map(end)),
        values: each(|point| point.value),
        log_likelihoods: each(|point| point.log_likelihood),
        log_likelihood_ses: each(|point| point.log_likelihood_se),
        estimates: Array2::from_shape_fn(shape, |(point, k)| profile.points[point].estimate[k]),
        curve: Array2::from(profile.curve.clone()),
    }
}

pub fn posterior(posterior: &Posterior, draws: Array2<f64>) -> Value {
    record! {
        run: run_of!(posterior),
        table: posterior.to_string(),
        marginals: Value::list(posterior.marginals().iter().map(marginal)),
        log_evidence: Some(posterior.log_evidence()).filter(|evidence| !evidence.is_nan()),
        log_evidence_se: posterior.log_evidence_se(),
        log_evidence_interval: posterior.log_evidence_interval(),
        particles: posterior.particles(),
        weights: posterior.weights(),
        draws: draws,
        exponents: posterior.exponents(),
        attempts: posterior.attempts(),
        replicates: posterior.replicates(),
    }
}
