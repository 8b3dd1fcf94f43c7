//! Small runs of every kind. The fixtures were saved from `each_kind`, so it must stay as it is.

use smc::ndarray::{Array2, Axis, arr1};
use smc::prelude::*;
use smc::{FilterResult, Result, Series, Warning};

use crate::support::{self, backward, boarding_school, bootstrap, nile};

#[derive(Clone)]
pub enum Run {
    Filter(ParticleFilter, Vec<f64>),
    Timed(ParticleFilter, Array2<f64>),
    Smoother(Smoother, Array2<f64>),
    Sampler(SmcSampler, Vec<f64>),
    Fit(Fitter, Vec<f64>),
}

impl Run {
    /// All that the seed must fix, with every digit.
    pub fn on(&self, backend: &impl Backend, checkpoint: Option<Checkpoint>) -> Result<String> {
        let given = checkpoint.into_iter();
        match self.clone() {
            Self::Filter(filter, data) => filtered(
                given.fold(filter, ParticleFilter::checkpoint),
                backend,
                &data,
            ),
            Self::Timed(filter, data) => filtered(
                given.fold(filter, ParticleFilter::checkpoint),
                backend,
                &data,
            ),
            Self::Smoother(smoother, data) => {
                let found = given
                    .fold(smoother, Smoother::checkpoint)
                    .run(backend, &data)?;
                let paths = Vec::from_iter(found.paths().into_iter().flatten());
                let (smoothed, warnings) = (found.smoothed(), of_this_release(&found.warnings()));
                Ok(format!(
                    "{smoothed:?}{paths:?}{warnings:?}{}",
                    digits(found.filter())
                ))
            }
            Self::Sampler(sampler, data) => {
                let found = given
                    .fold(sampler, SmcSampler::checkpoint)
                    .run(backend, &data)?;
                let evidence = (found.log_evidence_se(), found.path_log_evidence());
                let stages = (found.history(), found.exponents(), found.sweeps());
                let particles =
                    Vec::from_iter(found.particles().into_iter().chain(found.weights()));
                let rest = (
                    found.log_evidences(),
                    found.marginals(),
                    of_this_release(&found.warnings()),
                );
                Ok(format!("{rest:?}{evidence:?}{stages:?}{particles:?}"))
            }
            Self::Fit(fitter, data) => {
                let fit = given.fold(fitter, Fitter::checkpoint).run(backend, &data)?;
                let noise = (
                    fit.particles(),
                    fit.log_likelihood_variance(),
                    fit.acceptance(),
                );
                let by_method = (
                    fit.log_evidence_by_step(),
                    fit.log_evidence_se(),
                    fit.states(),
                    fit.maximum(),
                );
                let draws = Vec::from_iter(fit.draws());
                Ok(format!(
                    "{noise:?}{by_method:?}{draws:?}{:?}",
                    of_this_release(&fit.warnings())
                ))
            }
        }
    }
}

fn filtered(filter: ParticleFilter, backend: &impl Backend, data: &impl Series) -> Result<String> {
    filter.run(backend, data).map(|found| digits(&found))
}

fn digits(found: &FilterResult) -> String {
    let weights = (found.log_likelihoods().to_vec(), found.ess().to_vec());
    let summaries = (found.filtered(), found.predicted(), found.forecast());
    let rest = (found.final_particles(), of_this_release(&found.warnings()));
    format!("{weights:?}{summaries:?}{rest:?}")
}

/// Without the one that the fixtures earn in every later release.
fn of_this_release(warnings: &[Warning]) -> Vec<Warning> {
    let is_wanted = |warning: &&Warning| !matches!(warning, Warning::OtherRelease { .. });
    warnings.iter().filter(is_wanted).cloned().collect()
}

pub fn data() -> Vec<f64> {
    nile()[..10].to_vec()
}

pub fn filter() -> ParticleFilter {
    bootstrap(&models::local_level().unwrap().ignoring_data())
        .particles(40)
        .seed(1)
}

/// Its chains have one state more than its cloud has room for.
pub fn sampler() -> SmcSampler {
    let model = BayesModel::build(|m| {
        let mean = m.unknown("mean", Normal::new(0.0, 5000.0));
        m.observe("y", Normal::new(mean, 150.0));
    });
    SmcSampler::new(&model.unwrap())
        .particles(99)
        .chain_length(4)
        .seed(1)
}

pub fn fitter(method: FitMethod) -> Fitter {
    let fitter = support::fitter(&models::local_level().unwrap().ignoring_data(), method).seed(1);
    match method {
        FitMethod::Smc2 => fitter.parameter_particles(12).particles(16),
        FitMethod::If2 => fitter.chains(2).iterations(6).particles(40),
        FitMethod::Gibbs => fitter.chains(2).warmup(10).iterations(6),
        _ => fitter.chains(2).warmup(10).iterations(6).particles(40),
    }
}

pub fn each_kind() -> Vec<(&'static str, Run)> {
    let fit = |method| Run::Fit(fitter(method), data());
    vec![
        ("filter", Run::Filter(filter().replicates(2), data())),
        (
            "twisted",
            Run::Filter(filter().method(FilterMethod::Twisted), data()),
        ),
        ("sampler", Run::Sampler(sampler(), data())),
        ("pmmh", fit(FitMethod::Pmmh)),
        ("gibbs", fit(FitMethod::Gibbs)),
        ("smc2", fit(FitMethod::Smc2)),
        ("if2", fit(FitMethod::If2)),
    ]
}

/// One for each method, then one with every summary and a gap, and one with times.
pub fn smoothers() -> Vec<(&'static str, Run)> {
    let mut gaps = data();
    gaps[3] = f64::NAN;
    let run = |smoother, data: &[f64]| Run::Smoother(smoother, arr1(data).insert_axis(Axis(1)));
    let smoother = |method| Smoother::new(&filter().replicates(2)).method(method);
    let detailed = (filter().particles(2500).method(FilterMethod::Auxiliary))
        .quantiles(&[0.1, 0.9])
        .covariance(true)
        .forecast(2)
        .final_particles(true);
    let (timed, times) = timed();
    let timed = backward(&timed.forecast_given(&[40.0]));
    vec![
        (
            "backward",
            run(
                smoother(SmootherMethod::Backward).paths(7).keep_paths(true),
                &data(),
            ),
        ),
        (
            "fixed-lag",
            run(smoother(SmootherMethod::FixedLag(3)), &data()),
        ),
        (
            "genealogy",
            run(smoother(SmootherMethod::Genealogy), &data()),
        ),
        ("detailed", run(backward(&detailed), &gaps)),
        (
            "detailed lag",
            run(
                Smoother::new(&detailed).method(SmootherMethod::FixedLag(5)),
                &gaps,
            ),
        ),
        ("timed", Run::Smoother(timed, times)),
    ]
}

pub fn hard_cases() -> Vec<Run> {
    let mut gaps = data();
    gaps[3..5].fill(f64::NAN);
    let detailed = (filter()
        .particles(2500)
        .replicates(3)
        .quantiles(&[0.1, 0.9]))
    .covariance(true)
    .predictions(true)
    .forecast(2)
    .final_particles(true);
    let (sir, cases) = (
        models::sir().unwrap().ignoring_data(),
        boarding_school()[..8].to_vec(),
    );
    let mut runs = vec![
        Run::Filter(
            detailed.clone().method(FilterMethod::Auxiliary),
            gaps.clone(),
        ),
        Run::Filter(detailed.clone().method(FilterMethod::Twisted), gaps.clone()),
        Run::Filter(
            detailed.ess_threshold(1.0).resampling(Resampling::Residual),
            gaps,
        ),
        Run::Filter(filter().ess_threshold(0.0), data()),
        Run::Timed(timed().0, timed().1),
        Run::Sampler(sampler().replicates(2).mcmc(McmcMove::Hmc), data()),
        Run::Fit(
            Fitter::new(&sir).chains(2).warmup(12).iterations(3).seed(1),
            cases,
        ),
        Run::Fit(
            fitter(FitMethod::Pmmh).filter(FilterMethod::Twisted),
            data(),
        ),
    ];
    for method in [SmcMethod::Tempering, SmcMethod::Ibis] {
        let sampler = sampler().method(method).replicates(2).mcmc(McmcMove::Mala);
        runs.push(Run::Sampler(
            sampler.tempering(Tempering::ConditionalEss(0.7)),
            data(),
        ));
    }
    runs.extend(mortal());
    runs
}

fn timed() -> (ParticleFilter, Array2<f64>) {
    let model = StateSpaceModel::build(|m| {
        let elapsed = m.time("t").elapsed();
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(x.previous(), elapsed.sqrt()));
        m.observe("y", Normal::new(x, 1.0));
    });
    let data = Array2::from_shape_fn((6, 2), |(row, k)| (k * row * row) as f64);
    (bootstrap(&model.unwrap()).particles(40).seed(1), data)
}

/// Filters collapse where the window is narrow, and fail where `sd` is below 0.
pub fn mortal() -> Vec<Run> {
    let model = StateSpaceModel::build(|m| {
        let (sd, width) = (
            m.parameter("sd", 1.0),
            m.parameter_in("width", 0.8, Bounds::POSITIVE),
        );
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(0.5 * x.previous(), sd));
        m.observe("y", Uniform::new(x - width, x + width));
    });
    let (mut model, data) = (
        model.unwrap(),
        vec![0.3, -0.5, 0.1, 1.2, 0.4, -0.9, 0.0, 0.6],
    );
    model.set_prior("sd", Normal::new(1.0, 0.7)).unwrap();
    model.set_prior("width", LogNormal::new(0.0, 0.7)).unwrap();
    let filter = Run::Filter(
        bootstrap(&model).particles(4).replicates(12).seed(1),
        data.clone(),
    );
    let fitter = Fitter::new(&model).seed(1);
    let smc2 = fitter
        .clone()
        .method(FitMethod::Smc2)
        .parameter_particles(60)
        .particles(2);
    let if2 = fitter.method(FitMethod::If2).particles(50).iterations(6);
    let runs = [filter, Run::Fit(smc2, data.clone()), Run::Fit(if2, data)];
    for (run, warning) in runs.iter().zip(["Collapsed", "ModelFailed", "ModelFailed"]) {
        let found = run.on(&Engine::cpu(), None).unwrap();
        assert!(found.contains(warning), "{found}");
    }
    runs.into()
}
