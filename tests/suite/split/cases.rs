//! Runs that must come out the same however they are split. The tests on MPI ranks use this file too.

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};

use smc::ndarray::Array2;
use smc::prelude::*;
use smc::{Error, FilterResult};

/// Each run's name, and a digest of all that it reports.
pub type Digests = Vec<(String, u64)>;

fn digest(name: impl ToString, result: impl Debug) -> (String, u64) {
    let mut hasher = DefaultHasher::new();
    format!("{result:?}").hash(&mut hasher);
    (name.to_string(), hasher.finish())
}

fn digest_filter(name: impl ToString, run: &FilterResult) -> (String, u64) {
    let mut hasher = DefaultHasher::new();
    for last in run.final_particles() {
        let numbers = last.states.iter().chain(last.weights.log_weights());
        numbers.for_each(|number| hasher.write_u64(number.to_bits()));
    }
    let tables = (run.filtered(), run.predicted(), run.forecast());
    let lists = [run.log_likelihoods(), run.ess()].map(|list| list.to_vec());
    digest(name, (hasher.finish(), tables, lists))
}

/// With a gap, and outliers that leave one parent or a few that are far apart.
fn data(model: &StateSpaceModel, steps: usize) -> Array2<f64> {
    let simulation = simulate(model, &Engine::cpu(), steps, 3).unwrap();
    let mut data = simulation.observations().to_owned();
    for (step, value) in [(1, 25.0), (3, 30_000.0), (5, f64::NAN), (7, 12.0)] {
        data.get_mut([step, 0])
            .into_iter()
            .for_each(|entry| *entry = value);
    }
    data
}

fn bootstrap(model: &StateSpaceModel) -> ParticleFilter {
    ParticleFilter::new(model)
        .method(FilterMethod::Bootstrap)
        .particles(100_000)
}

fn volatility() -> ParticleFilter {
    bootstrap(&models::volatility().unwrap().ignoring_data()).seed(7)
}

pub fn filters(engine: &Engine) -> Digests {
    let (mut all, data) = (
        Vec::new(),
        data(&models::volatility().unwrap().ignoring_data(), 10),
    );
    for &scheme in Resampling::ALL {
        for (particles, replicates, threshold) in [
            (23_001, 1, 1.0),
            (1025, 1, 0.7),
            (5003, 2, 0.7),
            (300, 7, 0.7),
            (1500, 7, 1.0),
        ] {
            let filter = volatility().particles(particles).replicates(replicates);
            let filter = filter.resampling(scheme).ess_threshold(threshold);
            let run = filter.final_particles(true).run(engine, &data).unwrap();
            assert!(run.ess()[3] < 1.5, "the weights must degenerate");
            all.push(digest_filter(
                format!("{scheme}, {replicates} × {particles}"),
                &run,
            ));
        }
    }
    all
}

/// For 2 and 3 members, one of these sizes is cut by blocks, and the other across them.
pub fn large_filters(engine: &Engine) -> Digests {
    let data = data(&models::volatility().unwrap().ignoring_data(), 5);
    let run = |(particles, scheme)| {
        let filter = volatility().particles(particles).resampling(scheme);
        let run = filter
            .ess_threshold(1.0)
            .final_particles(true)
            .run(engine, &data);
        digest_filter(format!("{scheme}, {particles}"), &run.unwrap())
    };
    let cases = [
        ((2 << 20) - 777, Resampling::Stratified),
        ((3 << 20) - 5, Resampling::Systematic),
    ];
    cases.map(run).into()
}

pub fn wide_states_and_loops(engine: &Engine) -> Digests {
    let run = |name| {
        let model = models::by_name(name).unwrap().ignoring_data();
        let data = simulate(&model, &Engine::cpu(), 6, 3).unwrap();
        let filter = bootstrap(&model).particles(6007).seed(7);
        let run = filter
            .final_particles(true)
            .run(engine, &data.observations());
        digest_filter(name, &run.unwrap())
    };
    ["tracking", "sir"].map(run).into()
}

pub fn summaries(engine: &Engine) -> Digests {
    let data = data(&models::volatility().unwrap().ignoring_data(), 9);
    let run = |(method, replicates)| {
        let filter = volatility()
            .particles(4500)
            .method(method)
            .replicates(replicates);
        let filter = filter
            .quantiles(&[0.1, 0.9])
            .covariance(true)
            .predictions(true);
        digest_filter(method, &filter.forecast(2).run(engine, &data).unwrap())
    };
    [(FilterMethod::Auxiliary, 1), (FilterMethod::Twisted, 6)]
        .map(run)
        .into()
}

pub fn ancestors(engine: &Engine) -> Digests {
    let mut weights = Vec::from_iter((0..9001).map(|k| f64::from(k % 7 * (k / 1500 % 3))));
    weights[8000] = 20_000.0;
    let run = |scheme: &Resampling| digest(scheme, scheme.ancestors(engine, &weights, 5).unwrap());
    Resampling::ALL.iter().map(run).collect()
}

pub fn primitives(engine: &Engine) -> Digests {
    let sizes = [(4, 32), (1, 5003), (2, 4100)];
    vec![
        digest("draws", crate::cloud::draws(engine, &sizes)),
        digest("statistics", crate::cloud::statistics(engine, &sizes)),
    ]
}

pub fn smoothers(engine: &Engine) -> Digests {
    let (mut all, data) = (
        Vec::new(),
        data(&models::volatility().unwrap().ignoring_data(), 9),
    );
    for method in [
        SmootherMethod::Backward,
        SmootherMethod::Genealogy,
        SmootherMethod::FixedLag(3),
    ] {
        for (particles, replicates, paths) in [
            (3500, 1, 2100),
            (900, 2, 2100),
            (2500, 1, 50),
            (1100, 6, 100),
        ] {
            let filter = volatility().particles(particles).replicates(replicates);
            let mut smoother = Smoother::new(&filter).method(method);
            if !matches!(method, SmootherMethod::FixedLag(_)) {
                smoother = smoother.paths(paths);
            }
            let run = smoother.run(engine, &data).unwrap();
            all.push(digest(
                format!("{method:?}, {replicates} × {particles}"),
                run.smoothed(),
            ));
        }
    }
    all
}

pub fn fits(engine: &Engine) -> Digests {
    let model = models::local_level().unwrap().ignoring_data();
    let data = simulate(&model, &Engine::cpu(), 12, 3).unwrap();
    let fitter = |method| {
        Fitter::new(&model)
            .method(method)
            .filter(FilterMethod::Bootstrap)
            .seed(1)
    };
    let fitters = [
        fitter(FitMethod::Pmmh).chains(4).warmup(8).iterations(5),
        fitter(FitMethod::Gibbs).chains(4).warmup(2).iterations(3),
        fitter(FitMethod::Gibbs)
            .chains(1)
            .warmup(2)
            .iterations(3)
            .particles(2100),
        fitter(FitMethod::If2)
            .chains(2)
            .iterations(3)
            .particles(1100),
        fitter(FitMethod::Smc2).parameter_particles(61),
        fitter(FitMethod::Smc2)
            .parameter_particles(4)
            .particles(1100),
    ];
    let run = |(index, fitter): (usize, &Fitter)| {
        let fit = fitter.run(engine, &data.observations()).unwrap();
        let draws = Vec::from_iter(fit.draws().iter().copied());
        digest(
            format!("fit {index}"),
            (draws, fit.log_evidence_by_step(), fit.states()),
        )
    };
    fitters.iter().enumerate().map(run).collect()
}

pub fn batches(engine: &Engine) -> Digests {
    let series = Vec::from_iter((1..8).map(|k| vec![f64::from(k); 3 + k as usize % 3]));
    let rhos = Vec::from_iter((1..8).map(|k| 0.1 * f64::from(k)));
    let run = |(filters, particles): (usize, usize)| {
        let batch = Batch::of_series(&series[..filters]).parameters(&["rho"], &rhos[..filters]);
        let result = volatility()
            .particles(particles)
            .batched(engine)
            .run(&batch);
        digest(
            format!("{filters} series"),
            result.unwrap().log_likelihoods().to_vec(),
        )
    };
    [(7, 200), (2, 3000)].map(run).into()
}

pub fn samplers(engine: &Engine) -> Digests {
    let model = BayesModel::build(|m| {
        let mean = m.unknown("mean", Normal::new(0.0, 10.0));
        m.observe("y", Normal::new(mean, 1.0));
    });
    let data = Vec::from_iter((0..200).map(|k| f64::from(k % 5)));
    let sampler = SmcSampler::new(&model.unwrap())
        .replicates(1)
        .chain_length(4)
        .seed(1);
    let run = |&method: &SmcMethod| {
        let run = sampler
            .clone()
            .method(method)
            .particles(9001)
            .run(engine, &data)
            .unwrap();
        digest(
            method,
            (
                run.log_evidence(),
                run.log_evidence_se(),
                run.marginals(),
                run.history(),
            ),
        )
    };
    SmcMethod::ALL.iter().map(run).collect()
}

pub fn failures(engine: &Engine) -> Digests {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(0.0, 1.0));
        let y = m.covariate("edge");
        m.observe("y", Uniform::new(x - 1.0, x + (y - x).sqrt()));
    });
    let filter = bootstrap(&model.unwrap()).particles(9001).seed(7);
    let run = |last: [f64; 2]| {
        filter
            .run(engine, &[[0.0, 9.0], last, [0.0, 9.0]])
            .unwrap_err()
    };
    let (fault, collapse) = (run([0.0, 3.3]), run([99.0, 9.0]));
    assert!(
        matches!(
            fault,
            Error::Particle {
                step: 1,
                particle: 1024..,
                ..
            }
        ),
        "{fault}"
    );
    assert!(
        matches!(collapse, Error::Collapse { step: 1, .. }),
        "{collapse}"
    );
    vec![digest("fault", fault), digest("collapse", collapse)]
}

pub const ALL: [fn(&Engine) -> Digests; 12] = [
    filters,
    large_filters,
    wide_states_and_loops,
    summaries,
    ancestors,
    primitives,
    smoothers,
    paths,
    fits,
    batches,
    samplers,
    failures,
];

#[track_caller]
pub fn assert_equal(found: Digests, expected: &Digests, setting: impl Debug) {
    assert_eq!(found.len(), expected.len());
    let differing = found
        .iter()
        .zip(expected)
        .filter(|(found, expected)| found != expected);
    let differing = Vec::from_iter(differing.map(|(found, _)| &found.0));
    assert!(differing.is_empty(), "{setting:?}: {differing:?}");
}

/// The forecast at fixed parameters is one filter, which is cut into shards.
pub fn paths(engine: &Engine) -> Digests {
    let model = models::volatility().unwrap().ignoring_data();
    let fixed = Predictive::new(&model, &[0.4, -1.9, 2.7, 0.3]).method(FilterMethod::Bootstrap);
    let fixed = fixed.particles(200).paths(3000).seed(7);
    let mixed = fixed
        .clone()
        .posterior(&["rho"], &[0.5, 0.7, 0.9])
        .draws(7)
        .paths(21);
    let of = |(name, predictive): (&str, Predictive)| {
        let forecast = predictive.forecast(engine, 3).unwrap();
        digest(name, Vec::from_iter(forecast.values()))
    };
    [("fixed paths", fixed), ("mixed paths", mixed)]
        .map(of)
        .into()
}
