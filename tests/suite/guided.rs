//! The guided and auxiliary filters against exact answers.

use smc::prelude::*;

use crate::known_answers::{SHORT_SERIES, WITH_GAPS};
use crate::support::{
    self, RUNS, assert_estimates, assert_log_likelihood, assert_refused, assert_unbiased,
    assert_within_reported_error, bootstrap, engines,
};

const METHODS: [FilterMethod; 2] = [FilterMethod::Guided, FilterMethod::Auxiliary];

/// [`support::autoregressions`], with guidance that points the wrong way.
pub fn misguided() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let y = m.observe(
            "y",
            Normal::new(m.transition(x, Normal::new(0.9 * x.previous(), 1.0)), 1.0),
        );
        m.propose_start(x, Laplace::new(-y, 1.5));
        m.propose(x, Normal::new(0.5 * x.previous() - 0.3 * y, 1.6));
        m.look_ahead(Normal::new(-x.previous(), 2.0).log_density(y));
    });
    model.unwrap()
}

#[test]
fn poor_guidance_leaves_the_likelihood_and_the_moments() {
    for (engine, method) in engines()
        .iter()
        .flat_map(|engine| METHODS.map(|method| (engine, method)))
    {
        let filter = bootstrap(&misguided()).method(method).particles(1000);
        for data in [SHORT_SERIES, WITH_GAPS] {
            let exact = support::exact_autoregression(&data);
            let small = filter
                .clone()
                .particles(5)
                .replicates(20_000)
                .seed(1)
                .run(engine, &data)
                .unwrap();
            assert_unbiased(
                small
                    .log_likelihoods()
                    .mapv(|log| (log - exact.log_likelihood()).exp()),
                1.0,
            );
            let run = |seed| {
                filter
                    .clone()
                    .seed(seed)
                    .run(engine, &data)
                    .unwrap()
                    .filtered()
                    .clone()
            };
            assert_estimates(
                &Vec::from_iter((0..RUNS).map(run)),
                exact.filtered(),
                &[0, 2, 4],
            );
        }
    }
}

#[test]
fn costly_the_ready_made_guidance_is_right_and_helps() {
    let returns = support::log_returns(&support::brent_prices());
    // Each has the sd of a bootstrap filter, as in `known_answers`, which guidance must not exceed.
    for (model, data, exact, bootstrap_sd) in [
        (
            models::local_level().map(StateSpaceModel::ignoring_data),
            support::nile_with_gaps(),
            -388.421940,
            0.214,
        ),
        (
            models::volatility().map(StateSpaceModel::ignoring_data),
            returns,
            -1675.819240,
            1.08,
        ),
    ] {
        let filter = bootstrap(&model.unwrap())
            .particles(1000)
            .replicates(200)
            .seed(1);
        let lowest_ess = |method| {
            let run = filter
                .clone()
                .method(method)
                .moments(false)
                .run(&Engine::cpu(), &data)
                .unwrap();
            assert_log_likelihood(&run, bootstrap_sd, exact);
            run.ess().fold(f64::INFINITY, |a, &b| a.min(b))
        };
        let [plain, guided, auxiliary] =
            [FilterMethod::Bootstrap, METHODS[0], METHODS[1]].map(lowest_ess);
        assert!(
            plain < guided && guided < auxiliary,
            "{plain}, {guided}, {auxiliary}"
        );
    }
}

#[test]
fn a_proposal_for_one_state_carries_those_that_depend_on_it() {
    // The proposal strays below 0, where the observation is not defined.
    let model = StateSpaceModel::build(|m| {
        m.transition_first();
        let (rate, twice) = (m.state("rate", 0.0), m.state("twice", 0.0));
        let twice = m.transition(twice, 2.0 * m.transition(rate, Gamma::new(3.0, 1.0)));
        m.propose(
            rate,
            StudentT::new(m.observe("y", Poisson::new(twice)) / 2.0, 2.0, 4.0),
        );
    });
    let filter = bootstrap(&model.unwrap())
        .method(FilterMethod::Guided)
        .replicates(40)
        .particles(1000);
    let run = filter.seed(1).run(&Engine::cpu(), &[1.0]).unwrap();
    // The weights' relative variance is about 3.
    assert_log_likelihood(&run, (3.0 / 1000f64).sqrt(), (2.0 / 27.0f64).ln());
    // The posterior sd is 4/3, and a quarter of the 40,000 particles count.
    assert_within_reported_error(
        run.filtered().mean()[[0, 1]],
        run.filtered().mean_se().unwrap()[[0, 1]],
        2.0 * (4.0 / 3.0) / 10_000f64.sqrt(),
        8.0 / 3.0,
    );
}

#[test]
fn costly_both_give_the_same_bits_everywhere() {
    let data = [0.4, -1.9, f64::NAN, 9.0, 0.0, 0.1];
    for method in METHODS {
        let filter = bootstrap(&models::volatility().unwrap().ignoring_data())
            .method(method)
            .particles(2500)
            .seed(1);
        support::assert_same_bits(|engine| {
            crate::same_bits::bits(
                &filter
                    .clone()
                    .final_particles(true)
                    .run(engine, &data)
                    .unwrap(),
            )
        });
    }
}

#[test]
fn missing_or_faulty_guidance_is_named() {
    let run = |model: &StateSpaceModel, method| {
        bootstrap(model)
            .method(method)
            .seed(1)
            .run(&Engine::cpu(), &SHORT_SERIES)
    };
    assert_refused(
        run(&support::autoregressions(1), METHODS[0]),
        &["guided", "`propose`"],
    );
    assert_refused(
        run(&support::autoregressions(1), METHODS[1]),
        &["auxiliary", "`look_ahead`"],
    );
    let faulty = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let y = m.observe(
            "y",
            Normal::new(m.transition(x, Normal::new(0.0, 1.0)), 1.0),
        );
        m.propose(x, Normal::new(0.0, y));
        m.look_ahead(Uniform::new(-1.0, 1.0).log_density(x.previous()));
    })
    .unwrap();
    assert_refused(
        run(&faulty, METHODS[0]),
        &["step 2", "sd of the Normal for the proposal of `x`"],
    );
    assert_refused(
        run(&faulty, METHODS[1]),
        &["step 2", "look-ahead is not finite"],
    );
}

#[test]
fn a_proposal_that_misses_values_which_fit_the_data_is_an_error() {
    let run = |reach: f64| {
        let model = StateSpaceModel::build(|m| {
            let state = m.state("x", 0.0);
            let x = m.transition(state, Normal::new(state.previous(), 1.0));
            let y = m.observe("y", Uniform::new(x - 1.0, x + 1.0));
            m.propose(state, Uniform::new(y - reach, y + reach));
        });
        let filter = bootstrap(&model.unwrap()).method(FilterMethod::Guided);
        filter
            .particles(1000)
            .replicates(20)
            .seed(1)
            .run(&Engine::cpu(), &[0.0, 0.0])
    };
    assert_refused(
        run(0.9),
        &["step 2", "proposal for `x` cannot give every value"],
    );
    // The second density is half the chance that a standard normal is within 1 of 0.
    let covering = run(1.0).unwrap();
    // Its weights are that normal's density, whose relative sd there is 0.14.
    assert_log_likelihood(
        &covering,
        0.14 / 1000f64.sqrt(),
        (0.25 * 0.682_689_492f64).ln(),
    );
}
