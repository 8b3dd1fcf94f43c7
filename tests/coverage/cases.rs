//! Models of each kind that the defaults tell apart, with awkward parameters and exact answers.

use smc::Kalman;
use smc::ndarray::{Array1, Array2};
use smc::prelude::*;
use statrs::distribution::{self as exact, Continuous, Discrete};

use crate::exact::{Chain, Exact, mixture, normal};

pub struct Case {
    pub model: StateSpaceModel,
    /// The observations, and any covariate.
    pub data: Array2<f64>,
    pub exact: Exact,
}

impl Case {
    fn new(model: StateSpaceModel, data: &[f64], exact: Exact) -> Self {
        let data = smc::Series::as_rows(data).to_owned();
        Self { model, data, exact }
    }
}

type Maker = fn() -> Case;

/// The kinds are in the order of `Auto`'s table.
pub const CASES: [(&str, Maker); 24] = [
    ("slow level", || {
        trend([1000.0, 0.0], [0.01, 0.0], Seen::Normal(&[1.0]))
    }),
    ("wide trend", || {
        trend([1e6, 1e6], [0.1, 0.0], Seen::Normal(&[0.3]))
    }),
    ("precise trend", || {
        trend([10.0, 1.0], [1.0, 0.1], Seen::Normal(&[1e-4]))
    }),
    ("slow level, unknown noise", || {
        trend([1000.0, 0.0], [0.01, 0.0], Seen::Normal(&[0.7, 1.0, 1.4]))
    }),
    ("wide trend, unknown noise", || {
        trend([1e3, 1e3], [0.05, 0.0], Seen::Normal(&[0.2, 0.3, 0.5]))
    }),
    ("rare jumps", || jumps(0.02, 6.0)),
    ("frequent jumps", || jumps(0.3, 2.0)),
    ("slow level, log-normal", || {
        trend([30.0, 0.0], [0.001, 0.0], Seen::LogNormal(0.3))
    }),
    ("wide trend, log-normal", || {
        trend([30.0, 3.0], [0.02, 0.0], Seen::LogNormal(0.1))
    }),
    ("precise trend, log-normal", || {
        trend([1.0, 0.1], [0.5, 0.02], Seen::LogNormal(0.001))
    }),
    ("volatility with a crash", volatility),
    ("rare counts", || counts(-2.0, 0.3)),
    ("large counts", || counts(6.0, 0.2)),
    ("slow binary", binary),
    ("heavy tails", || robust(3.0, 0.3)),
    ("Cauchy outliers", || robust(1.0, 0.3)),
    ("Ricker", ricker),
    ("two modes", two_modes),
    ("two signs", two_signs),
    ("epidemic", || epidemic(25, 1.6)),
    ("fading epidemic", || epidemic(25, 0.7)),
    ("sticky regimes", regimes),
    ("Euler steps", euler),
    ("heavy-tailed steps", heavy_steps),
];

const ROWS: usize = 40;

fn build(define: impl FnOnce(&ModelBuilder)) -> StateSpaceModel {
    StateSpaceModel::build(define).unwrap()
}

/// A series from the model, with a gap.
fn simulated(model: &StateSpaceModel, rows: usize) -> Vec<f64> {
    let simulation = simulate(model, &Engine::cpu(), rows, 1).unwrap();
    let mut data = simulation.observations().column(0).to_vec();
    data[rows / 4..rows / 4 + 2].fill(f64::NAN);
    data
}

fn poisson(count: f64, mean: f64) -> f64 {
    exact::Poisson::new(mean).map_or(f64::from(count == 0.0), |law| law.pmf(count as u64))
}

fn student(x: f64, centre: f64, scale: f64, df: f64) -> f64 {
    exact::StudentsT::new(centre, scale, df).unwrap().pdf(x)
}

#[derive(Clone, Copy)]
enum Seen {
    /// With one of these sds throughout.
    Normal(&'static [f64]),
    LogNormal(f64),
}

/// A level and a slope, by the sds of their starts and of their steps.
fn trend(start: [f64; 2], step: [f64; 2], seen: Seen) -> Case {
    let with_start = |start: [f64; 2]| {
        build(|m| {
            let noise = |sd: f64| {
                if sd > 0.0 {
                    m.draw(Normal::new(0.0, sd))
                } else {
                    0.0.into()
                }
            };
            let (level, slope) = (
                m.state("level", noise(start[0])),
                m.state("slope", noise(start[1])),
            );
            let level = m.transition(level, level.previous() + slope.previous() + noise(step[0]));
            m.transition(slope, slope.previous() + noise(step[1]));
            match seen {
                Seen::Normal(&[sd]) => m.observe("y", Normal::new(level, sd)),
                Seen::Normal(sds) => {
                    let kind = m.state(
                        "kind",
                        Categorical::new(vec![1.0 / sds.len() as f64; sds.len()]),
                    );
                    let sd = m
                        .transition(kind, kind.previous())
                        .choose(sds.iter().copied());
                    m.observe("y", Normal::new(level, sd))
                }
                Seen::LogNormal(sd) => m.observe("y", LogNormal::new(level, sd)),
            };
        })
    };
    let data = simulated(&with_start([start[0].min(2.0), start[1].min(0.1)]), ROWS);
    let (sds, linear) = match seen {
        Seen::Normal(sds) => (sds.to_vec(), data.clone()),
        Seen::LogNormal(sd) => (vec![sd], data.iter().map(|y| y.ln()).collect()),
    };
    let diagonal = |[a, b]: [f64; 2]| [[a * a, 0.0], [0.0, b * b]];
    let mut exact = mixture(sds.len(), ROWS, |kind, rows| {
        let kalman = Kalman::new(&[0.0; 2], &diagonal(start))
            .transition(&[[1.0, 1.0], [0.0, 1.0]], &diagonal(step));
        kalman
            .observation(&[[1.0, 0.0]], &[[sds[kind].powi(2)]])
            .run(&linear[..rows])
            .unwrap()
    });
    if let Seen::LogNormal(_) = seen {
        exact.log_likelihood -= linear.iter().filter(|y| !y.is_nan()).sum::<f64>();
    }
    Case::new(with_start(start), &data, exact)
}

fn jumps(chance: f64, size: f64) -> Case {
    let model = build(|m| {
        let level = m.state("level", Normal::new(0.0, 3.0));
        let sd = m.draw(Bernoulli::new(chance)).choose([0.1, size]);
        m.observe(
            "y",
            Normal::new(m.transition(level, Normal::new(level.previous(), sd)), 0.5),
        );
    });
    let data = Vec::from_iter(
        (0..ROWS).map(|row| 0.6 * (2.4 * row as f64).sin() + if row > 25 { 5.0 } else { 0.0 }),
    );
    let chain = Chain::grid([-5.0, 9.0], 700, |x| normal(x, 0.0, 3.0));
    let moves = chain
        .moves(|from, to| (1.0 - chance) * normal(to, from, 0.1) + chance * normal(to, from, size));
    Case::new(
        model,
        &data,
        chain.solve(&[moves], &data, |y, x| normal(y, x, 0.5)),
    )
}

/// An autoregression about `mean`, and its chain.
fn autoregression(
    [mean, rho, sd]: [f64; 3],
    observe: impl FnOnce(&ModelBuilder, Real) -> Real,
    change: impl FnOnce(&mut [f64]),
    fit: impl Fn(f64, f64) -> f64,
) -> Case {
    let spread = sd / (1.0 - rho * rho).sqrt();
    let model = build(|m| {
        let x = m.state("x", Normal::new(mean, spread));
        observe(
            m,
            m.transition(x, Normal::new(mean + rho * (x.previous() - mean), sd)),
        );
    });
    let mut data = simulated(&model, ROWS);
    change(&mut data);
    let chain = Chain::grid([mean - 7.0 * spread, mean + 7.0 * spread], 1400, |x| {
        normal(x, mean, spread)
    });
    let moves = chain.moves(|from, to| normal(to, mean + rho * (from - mean), sd));
    Case::new(model, &data, chain.solve(&[moves], &data, fit))
}

fn volatility() -> Case {
    autoregression(
        [0.0, 0.98, 0.15],
        |m, x| m.observe("y", Normal::new(0.0, (x / 2.0).exp())),
        |data| data[25] = 15.0,
        |y, x| normal(y, 0.0, (x / 2.0).exp()),
    )
}

fn counts(mean: f64, sd: f64) -> Case {
    autoregression(
        [mean, 0.9, sd],
        |m, x| m.observe("y", Poisson::new(x.exp())),
        |_| {},
        |y, x| poisson(y, x.exp()),
    )
}

fn binary() -> Case {
    autoregression(
        [0.0, 0.9998, 0.05],
        |m, x| m.observe("y", Bernoulli::from_logit(x)),
        |_| {},
        |y, x| 1.0 / (1.0 + ((1.0 - 2.0 * y) * x).exp()),
    )
}

fn robust(df: f64, scale: f64) -> Case {
    autoregression(
        [0.0, 0.95, 0.3],
        |m, x| m.observe("y", StudentT::new(x, scale, df)),
        |data| (data[20], data[30]) = (data[20] + 2.0, 30.0),
        |y, x| student(y, x, scale, df),
    )
}

fn two_signs() -> Case {
    autoregression(
        [0.3, 0.97, 0.25],
        |m, x| m.observe("y", Normal::new(x * x, 0.4)),
        |_| {},
        |y, x| normal(y, x * x, 0.4),
    )
}

/// The logarithm of a chaotic population.
fn ricker() -> Case {
    let model = build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(3.0 + x.previous() - x.previous().exp(), 0.3));
        m.observe("y", Poisson::new(10.0 * x.exp()));
    });
    let (data, chain) = (
        simulated(&model, ROWS),
        Chain::grid([-22.0, 4.0], 2600, |x| normal(x, 0.0, 1.0)),
    );
    let moves = chain.moves(|from, to| normal(to, 3.0 + from - from.exp(), 0.3));
    Case::new(
        model,
        &data,
        chain.solve(&[moves], &data, |y, x| poisson(y, 10.0 * x.exp())),
    )
}

/// The growth model of Kitagawa (1996).
fn two_modes() -> Case {
    let model = build(|m| {
        let x = m.state("x", Normal::new(0.0, 2.0));
        let from = x.previous();
        let mean = 0.5 * from + 25.0 * from / (1.0 + from * from) + 8.0 * (1.2 * m.step()).cos();
        m.observe(
            "y",
            Normal::new(m.transition(x, Normal::new(mean, 3.0)).powi(2) / 20.0, 1.0),
        );
    });
    let (data, chain) = (
        simulated(&model, 20),
        Chain::grid([-30.0, 30.0], 900, |x| normal(x, 0.0, 2.0)),
    );
    let into = |row: i32| {
        let mean =
            move |x: f64| 0.5 * x + 25.0 * x / (1.0 + x * x) + 8.0 * (1.2 * f64::from(row)).cos();
        chain.moves(|from, to| normal(to, mean(from), 3.0))
    };
    let moves = Vec::from_iter((1..20).map(into));
    Case::new(
        model,
        &data,
        chain.solve(&moves, &data, |y, x| normal(y, x * x / 20.0, 1.0)),
    )
}

fn epidemic(people: u64, beta: f64) -> Case {
    let rate = beta / people as f64;
    let model = build(|m| {
        let (i, s) = (m.state("i", 2.0), m.state("s", people as f64 - 2.0));
        let infections = m.draw(Binomial::new(
            s.previous(),
            -(-rate * i.previous()).exp_m1(),
        ));
        let recoveries = m.draw(Binomial::new(i.previous(), 0.35));
        m.transition(s, s.previous() - infections);
        m.observe(
            "y",
            Poisson::new(0.8 * m.transition(i, i.previous() + infections - recoveries)),
        );
    });
    let data = [
        2.0,
        3.0,
        7.0,
        f64::NAN,
        9.0,
        10.0,
        5.0,
        2.0,
        3.0,
        1.0,
        0.0,
        1.0,
        0.0,
        0.0,
    ];
    let states = Vec::from_iter((0..=people).flat_map(|i| (0..=people - i).map(move |s| (i, s))));
    let binomial =
        |n, p, k: Option<u64>| k.map_or(0.0, |k| exact::Binomial::new(p, n).unwrap().pmf(k));
    let moves = Array2::from_shape_fn([states.len(); 2], |(from, to)| {
        let ((i, s), (new_i, new_s)) = (states[from], states[to]);
        binomial(s, -(-rate * i as f64).exp_m1(), s.checked_sub(new_s))
            * binomial(i, 0.35, (i + s).checked_sub(new_i + new_s))
    });
    let chain = Chain {
        values: states.iter().map(|state| state.0 as f64).collect(),
        spacing: None,
        start: states
            .iter()
            .map(|&state| f64::from(state == (2, people - 2)))
            .collect(),
    };
    Case::new(
        model,
        &data,
        chain.solve(&[moves], &data, |y, i| poisson(y, 0.8 * i)),
    )
}

fn regimes() -> Case {
    let model = build(|m| {
        let regime = m.state("regime", Bernoulli::new(0.5));
        let regime = m.transition(
            regime,
            Bernoulli::new(regime.previous().choose([0.01, 0.99])),
        );
        m.observe("y", Poisson::new(regime.choose([3.0, 5.0])));
    });
    let data = Vec::from_iter((0..ROWS).map(|row| (1 + row * 7 % 4 + 3 * (row / 22)) as f64));
    let chain = Chain {
        values: vec![0.0, 1.0],
        spacing: None,
        start: Array1::from_elem(2, 0.5),
    };
    let moves = chain.moves(|from, to| if from == to { 0.99 } else { 0.01 });
    Case::new(
        model,
        &data,
        chain.solve(&[moves], &data, |y, x| poisson(y, 3.0 + 2.0 * x)),
    )
}

/// Four linear sub-steps, which the analysis takes for a simulator.
fn euler() -> Case {
    let model = build(|m| {
        let x = m.state("x", Normal::new(0.0, 5.0));
        let end = m.repeat(4.0, x.previous(), |_, x| m.draw(Normal::new(0.99 * x, 0.1)));
        m.observe("y", Normal::new(m.transition(x, end), 0.5));
    });
    let data = simulated(&model, ROWS);
    let variance = (0..4).map(|k| 0.01 * 0.99f64.powi(2 * k)).sum::<f64>();
    let kalman = Kalman::new(&[0.0], &[[25.0]])
        .transition(&[[0.99f64.powi(4)]], &[[variance]])
        .observation(&[[1.0]], &[[0.25]]);
    Case::new(
        model,
        &data,
        mixture(1, ROWS, |_, rows| kalman.run(&data[..rows]).unwrap()),
    )
}

fn heavy_steps() -> Case {
    let model = build(|m| {
        let x = m.state("x", Normal::new(1.0, 1.0));
        m.observe(
            "y",
            Poisson::new(m.transition(x, Laplace::new(x.previous(), 0.15)).exp()),
        );
    });
    let (data, chain) = (
        simulated(&model, ROWS),
        Chain::grid([-7.0, 6.0], 2600, |x| normal(x, 1.0, 1.0)),
    );
    let moves = chain.moves(|from, to| (-(to - from).abs() / 0.15).exp() / 0.3);
    // The sum over the grid overshoots at the density's corner.
    let moves = &moves / moves.row(1300).sum();
    Case::new(
        model,
        &data,
        chain.solve(&[moves], &data, |y, x| poisson(y, x.exp())),
    )
}
