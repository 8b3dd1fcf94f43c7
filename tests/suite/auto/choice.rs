//! What the analysis finds in a model, and which method then runs.

use smc::prelude::*;

use super::{assert_cell, assert_likelihood, filter, run};
use crate::support;

/// x is a random walk, and h another.
fn walks(observe: impl FnOnce(&ModelBuilder, Real, Real)) -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let [x, h] = ["x", "h"].map(|name| {
            let state = m.state(name, Normal::new(0.0, 1.0));
            m.transition(state, Normal::new(state.previous(), 0.3))
        });
        observe(m, x, h);
    });
    model.unwrap()
}

#[test]
fn the_method_follows_from_how_the_states_are_seen() {
    use FilterMethod::{Bootstrap, Kalman, RaoBlackwell, Twisted};
    type Observe = fn(&ModelBuilder, Real, Real) -> Real;
    let cases: [(Observe, &[usize], _); 7] = [
        (
            |m, x, h| m.observe("y", Normal::new(x - 2.0 * h, 1.0)),
            &[0, 1],
            Kalman,
        ),
        (
            |m, x, h| m.observe("y", Normal::new(x, h.exp())),
            &[0],
            RaoBlackwell,
        ),
        (
            |m, x, h| m.observe("y", Normal::new(x * h.sin(), 1.0)),
            &[0],
            RaoBlackwell,
        ),
        (
            |m, x, h| m.observe("y", Normal::new(x * h, 1.0)),
            &[1],
            RaoBlackwell,
        ),
        (
            |m, x, h| m.observe("y", Poisson::new((x + h).exp())),
            &[],
            Twisted,
        ),
        (
            |m, x, h| m.observe("y", StudentT::new(x + h, 1e-3, 50.0)),
            &[],
            Twisted,
        ),
        (
            |m, x, h| m.observe("y", Uniform::new(x + h - 3.0, x + h + 3.0)),
            &[],
            Bootstrap,
        ),
    ];
    for (case, (observe, linear, method)) in cases.into_iter().enumerate() {
        let model = walks(|m, x, h| _ = observe(m, x, h));
        let run = run(&model, &[1.0, 0.0, 2.0]);
        assert_eq!(
            (&model.structure().linear_states[..], run.method()),
            (linear, method),
            "case {case}"
        );
        assert!(run.reason().is_some() && model.structure().has_transition_density);
    }
}

#[test]
fn a_named_method_and_particles_are_one_filter() {
    let model = support::autoregressions(1);
    let named = filter(&model).method(FilterMethod::Bootstrap);
    let one = named
        .clone()
        .particles(50)
        .run(&Engine::cpu(), &[0.5, 30.0])
        .unwrap();
    assert_eq!(
        (one.particles(), one.log_likelihoods().len(), one.reason()),
        (50, 1, None)
    );

    // A method alone is grown, and its last attempt can be repeated by name.
    let grown = named.run(&Engine::cpu(), &[0.5, 5.0]).unwrap();
    assert!(grown.particles() > 1024);
    assert_likelihood(
        &grown,
        support::exact_autoregression(&[0.5, 5.0]).log_likelihood(),
    );
    let again = named
        .particles(grown.particles())
        .replicates(16)
        .run(&Engine::cpu(), &[0.5, 5.0]);
    assert_eq!(again.unwrap().filtered(), grown.filtered());
}

#[test]
fn a_second_mode_that_the_twisted_filter_misses_is_found() {
    // A constant x ~ N(0.2, 1) is seen as x², so its sign is never learnt.
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.2, 1.0));
        m.observe("y", Normal::new(m.transition(x, x.previous()).powi(2), 0.3));
    });
    let data = [2.1, 2.4, 1.9];
    let grid = Vec::from_iter((-6000..6000).map(|k| f64::from(k) / 1000.0));
    let normal =
        |z: f64, sd: f64| (-0.5 * (z / sd).powi(2)).exp() / (sd * std::f64::consts::TAU.sqrt());
    let density = |x: f64| {
        data.iter()
            .fold(normal(x - 0.2, 1.0), |all, y| all * normal(y - x * x, 0.3))
    };
    let [mass, first, second] = [0, 1, 2].map(|power| {
        grid.iter()
            .map(|&x| x.powi(power) * density(x) / 1000.0)
            .sum::<f64>()
    });

    let run = run(&model.unwrap(), &data);
    assert_eq!(run.method(), FilterMethod::Bootstrap);
    assert!(run.reason().unwrap().contains("twisted"));
    assert_likelihood(&run, mass.ln());
    assert_cell(
        run.filtered(),
        [2, 0],
        [
            first / mass,
            (second / mass - (first / mass).powi(2)).sqrt(),
        ],
    );
}

#[test]
fn costly_a_mode_that_only_a_poor_filter_finds_withholds_the_twisted_answer() {
    // No one step reaches both signs, but the many before the first observation do.
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.5, 0.01));
        m.observe(
            "y",
            Normal::new(m.transition(x, Normal::new(x.previous(), 0.2)).powi(2), 0.5),
        );
    });
    let data = [&[f64::NAN; 100][..], &[9.0, 9.0, 9.0, 20.0]].concat();
    let run = filter(&model.unwrap())
        .most_particles(8192)
        .partial(true)
        .run(&Engine::cpu(), &data)
        .unwrap();
    let warnings = run.warnings();
    assert!(
        warnings.contains(&smc::Warning::Disputed),
        "{:?}: {warnings:?}",
        run.reason()
    );
    assert!(run.log_likelihood().is_nan() && run.filtered().mean()[[100, 0]].is_nan());
}

#[test]
fn a_heading_near_the_cut_keeps_both_sides() {
    let model = StateSpaceModel::build(|m| {
        let x = m.angle(
            "x",
            Uniform::new(-std::f64::consts::PI, std::f64::consts::PI),
        );
        m.observe(
            "y",
            VonMises::new(m.transition(x, Normal::new(x.previous(), 0.2)), 4.0),
        );
    });
    let run = run(&model.unwrap(), &[2.7; 5]);
    assert!(run.reason().unwrap().contains("several peaks"));
    for row in 0..5 {
        let [mean, error] =
            [run.filtered().mean(), run.filtered().mean_se().unwrap()].map(|table| table[[row, 0]]);
        support::assert_within_reported_error(mean, error, 0.02, 2.7);
    }
}

#[test]
fn zero_counts_leave_the_low_half_of_a_wide_start() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 10.0));
        m.observe("y", Poisson::new(m.transition(x, x.previous()).exp()));
    });
    let grid = (-8000..1000).map(|k| f64::from(k) / 100.0);
    let moment = |power| {
        grid.clone()
            .map(|x| x.powi(power) * (-x * x / 200.0 - 5.0 * x.exp()).exp())
            .sum::<f64>()
    };
    let (model, mean) = (model.unwrap(), moment(1) / moment(0));
    for seed in 1..5 {
        let run = filter(&model)
            .seed(seed)
            .run(&Engine::cpu(), &[0.0, 0.0, 0.0, 0.0, 0.0, 1.0])
            .unwrap();
        assert_cell(
            run.filtered(),
            [4, 0],
            [mean, (moment(2) / moment(0) - mean * mean).sqrt()],
        );
    }
}

#[test]
fn an_epidemic_is_smoothed_by_its_genealogy() {
    // With three people, all the paths of two days can be summed.
    let mut model = models::sir().unwrap();
    for (name, value) in [
        ("population", 3.0),
        ("initial_infected", 1.0),
        ("beta", 2.4),
        ("gamma", 0.5),
        ("rho", 0.8),
    ] {
        model.set(name, value).unwrap();
    }
    let factorial = |n: i32| f64::from((1..=n).product::<i32>());
    let binomial = |n, k, p: f64| {
        factorial(n) / factorial(k) / factorial(n - k) * p.powi(k) * (1.0 - p).powi(n - k)
    };
    let day = |s: i32, i: i32, seen: i32| {
        let pairs = (0..=s).flat_map(move |new| (0..=i).map(move |gone| (new, gone)));
        pairs.map(move |(new, gone)| {
            let mean = 0.8 * f64::from(i + new - gone);
            let moved = binomial(s, new, -(-0.8 * f64::from(i)).exp_m1())
                * binomial(i, gone, -(-0.5f64).exp_m1());
            (
                s - new,
                i + new - gone,
                moved * mean.powi(seen) * (-mean).exp() / factorial(seen),
            )
        })
    };
    let [mass, first, second] = [0, 1, 2].map(|power| {
        let weighed = day(2, 1, 1).map(|(s, i, chance)| {
            f64::from(i).powi(power) * chance * day(s, i, 4).map(|end| end.2).sum::<f64>()
        });
        weighed.sum::<f64>()
    });
    let found = Smoother::new(&filter(&model))
        .keep_paths(true)
        .run(&Engine::cpu(), &[1.0, 4.0])
        .unwrap();
    assert_eq!(
        (found.method(), found.filter().method()),
        (SmootherMethod::Genealogy, FilterMethod::Bootstrap)
    );
    assert_likelihood(found.filter(), mass.ln());
    assert_cell(
        found.smoothed(),
        [0, 1],
        [
            first / mass,
            (second / mass - (first / mass).powi(2)).sqrt(),
        ],
    );
    assert_eq!(found.paths().unwrap().dim(), (1000, 2, 2));
}

#[test]
fn costly_a_long_series_whose_paths_are_too_few_gets_a_lag() {
    let (model, engine) = (support::autoregressions(1), Engine::cpu());
    let data = simulate(&model, &engine, 600, 1)
        .unwrap()
        .observations()
        .column(0)
        .to_vec();
    // The draw in a loop hides the model's structure.
    let hidden = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let end = m.repeat(2.0, 0.9 * x.previous(), |_, x| {
            m.draw(Normal::new(x, 0.5f64.sqrt()))
        });
        m.observe("y", Normal::new(m.transition(x, end), 1.0));
    });
    let filter = filter(&hidden.unwrap()).most_particles(4096).partial(true);
    let (found, exact) = (
        Smoother::new(&filter).run(&engine, &data).unwrap(),
        support::exact_autoregression(&data),
    );
    assert_eq!(found.method(), SmootherMethod::FixedLag(8));
    let gaps = (&found.smoothed().mean() - &exact.smoothed().mean()) / exact.smoothed().sd();
    assert!(gaps.iter().filter(|gap| gap.is_nan()).count() <= 6);
    assert!(!gaps.iter().any(|gap| gap.abs() > 0.25));

    let paths = Smoother::new(&filter.most_particles(1024))
        .keep_paths(true)
        .run(&engine, &data)
        .unwrap();
    assert_eq!(paths.method(), SmootherMethod::Genealogy);
    assert!(paths.smoothed().mean()[[0, 0]].is_nan());
}

#[test]
fn costly_the_twisted_smoother_has_the_same_bits_on_every_backend() {
    let model = walks(|m, x, h| _ = m.observe("y", Poisson::new((x + h).exp())));
    support::assert_same_bits(|engine| {
        let found = Smoother::new(&filter(&model))
            .run(engine, &[1.0, 30.0, f64::NAN, 20.0])
            .unwrap();
        assert_eq!(found.filter().method(), FilterMethod::Twisted);
        (
            found.filter().log_likelihood(),
            found.filter().filtered().clone(),
            found.smoothed().clone(),
        )
    });
}
