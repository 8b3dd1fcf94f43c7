//! Eight posteriors of posteriordb. Their data and reference moments are in `tests/data/posteriors`.

use smc::ndarray::{Array2, aview1};
use smc::prelude::*;

/// A model, given its rows of data.
type Definition = fn(&BayesBuilder, &Array2<f64>);

pub const ALL: [(&str, Definition); 8] = [
    ("kidiq", kidiq),
    ("diamonds", diamonds),
    ("radon", radon),
    ("garch", garch),
    ("arma", arma),
    ("hmm", hmm),
    ("lynx_hare", lynx_hare),
    ("gp_counts", gp_counts),
];

fn kidiq(m: &BayesBuilder, _: &Array2<f64>) {
    let beta = m.unknowns("beta", [Flat::new(); 4]);
    let sigma = m.unknown("sigma", HalfCauchy::new(2.5));
    let [hs, iq] = ["hs", "iq"].map(|name| m.covariate(name));
    m.observe(
        "y",
        Normal::new(dot(beta, [1.0.into(), hs, iq, hs * iq]), sigma),
    );
}

fn diamonds(m: &BayesBuilder, _: &Array2<f64>) {
    let b = m.unknowns("b", [Normal::new(0.0, 1.0); 24]);
    let intercept = m.unknown("Intercept", StudentT::new(8.0, 10.0, 3.0));
    let sigma = m.unknown("sigma", HalfStudentT::new(10.0, 3.0));
    let x = (1..=24).map(|k| m.covariate(&format!("x{k}")));
    m.observe("y", Normal::new(intercept + dot(b, x), sigma));
}

fn radon(m: &BayesBuilder, _: &Array2<f64>) {
    let [beta, mu] = ["beta", "mu_alpha"].map(|name| m.unknown(name, Normal::new(0.0, 10.0)));
    let [tau, sigma] = ["sigma_alpha", "sigma_y"].map(|name| m.unknown(name, HalfNormal::new(1.0)));
    let z = m.unknowns("z", [Normal::new(0.0, 1.0); 85]);
    let (floor, county) = (m.covariate("floor"), m.covariate("county"));
    m.observe(
        "y",
        Normal::new(mu + tau * county.choose(z) + beta * floor, sigma),
    );
}

fn garch(m: &BayesBuilder, _: &Array2<f64>) {
    let (mu, alpha0) = (
        m.unknown("mu", Flat::new()),
        m.unknown("alpha0", Flat::above(0.0)),
    );
    // Together these are flat on the unit triangle.
    let alpha1 = m.unknown("alpha1", Beta::new(1.0, 2.0));
    let beta1 = m.unknown("beta1", Uniform::new(0.0, 1.0 - alpha1));
    m.carry(Real::from(0.25), |variance| {
        let error = m.observe("y", Normal::new(mu, variance.sqrt())) - mu;
        alpha0 + alpha1 * error * error + beta1 * variance
    });
}

fn arma(m: &BayesBuilder, _: &Array2<f64>) {
    let mu = m.unknown("mu", Normal::new(0.0, 10.0));
    let [phi, theta] = ["phi", "theta"].map(|name| m.unknown(name, Normal::new(0.0, 2.0)));
    let sigma = m.unknown("sigma", HalfCauchy::new(2.5));
    m.carry([mu, 0.0.into()], |[last, error]| {
        let mean = mu + phi * last + theta * error;
        let y = m.observe("y", Normal::new(mean, sigma));
        [y, y - mean]
    });
}

fn hmm(m: &BayesBuilder, _: &Array2<f64>) {
    let theta = ["theta1", "theta2"].map(|name| m.unknown(name, Dirichlet::new([1.0, 1.0])));
    let low = m.unknown("mu[1]", TruncatedNormal::new(3.0, 1.0, 0.0, f64::INFINITY));
    let high = m.unknown("mu[2]", TruncatedNormal::new(10.0, 1.0, low, f64::INFINITY));
    // The reference's prior is cut off as a whole, and not scaled up for each first mean.
    m.log_weight(Normal::new(-10.0, 1.0).cdf(-low).ln());
    m.observe_hidden_markov(
        "y",
        [0.5, 0.5],
        theta,
        [low, high].map(|mu| Normal::new(mu, 1.0)),
    );
}

fn lynx_hare(m: &BayesBuilder, _: &Array2<f64>) {
    let positive = |(mean, sd)| TruncatedNormal::new(mean, sd, 0.0, f64::INFINITY);
    let theta = m.unknowns(
        "theta",
        [(1.0, 0.5), (0.05, 0.05), (1.0, 0.5), (0.05, 0.05)].map(positive),
    );
    let start = m.unknowns("z_init", [LogNormal::new(10f64.ln(), 1.0); 2]);
    let sigma = m.unknowns("sigma", [LogNormal::new(-1.0, 1.0); 2]);
    // In logarithms, the populations stay positive.
    m.carry([start[0].ln(), start[1].ln()], |logs| {
        m.observe("u", LogNormal::new(logs[0], sigma[0]));
        m.observe("v", LogNormal::new(logs[1], sigma[1]));
        runge_kutta(logs, 0.0, 1.0, 4.0, |_, logs| {
            let [u, v] = logs.map(|log| log.min(20.0).exp());
            [theta[0] - theta[1] * v, theta[3] * u - theta[2]]
        })
    });
}

fn gp_counts(m: &BayesBuilder, rows: &Array2<f64>) {
    let (rho, alpha) = (
        m.unknown("rho", Gamma::new(25.0, 4.0)),
        m.unknown("alpha", HalfNormal::new(2.0)),
    );
    let (x, n) = (rows.column(1), rows.nrows());
    let z = m.unknowns("z", vec![Normal::new(0.0, 1.0); n]);
    let covariance = |(i, j): (usize, usize)| {
        alpha * alpha * (-0.5 * ((x[i] - x[j]) / rho).powi(2)).exp() + 1e-10 * f64::from(i == j)
    };
    let f = matrix_product(
        &cholesky(&Array2::from_shape_fn((n, n), covariance)),
        &aview1(&z),
    );
    f.iter()
        .zip(1..)
        .for_each(|(&f, k)| m.derived(&format!("f[{k}]"), f));
    m.covariate("x");
    m.observe("k", Poisson::new(m.row().choose(f).exp()));
}
