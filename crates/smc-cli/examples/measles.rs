//! Measles in a town, from He, Ionides and King (2010), J. R. Soc. Interface 7, 271-283. Time is in years.
//! The defaults are London's estimates, whose log-likelihood is about -3801.
//!
//! ```sh
//! cd tests/data
//! cargo run --release -p smckit-cli --example measles -- filter measles_cases.csv \
//!     --covariate-table measles_covariates.csv --parameters measles_mle.csv --where town=Hastings
//! ```

use smc::prelude::*;

const DAY: f64 = 1.0 / 365.25;
/// The school terms, in days of the year.
const TERMS: [(f64, f64); 4] = [(7.0, 100.0), (115.0, 199.0), (252.0, 300.0), (308.0, 356.0)];

/// The model, with a prior for each parameter that the paper fits.
pub fn measles() -> smc::Result<StateSpaceModel> {
    with_travel(|_, _| 0.0.into())
}

/// `travel` gives the infectious people that other towns add, from this one's prevalence to the power `alpha`.
pub fn with_travel(travel: impl Fn(&ModelBuilder, Real) -> Real) -> smc::Result<StateSpaceModel> {
    let mut model = StateSpaceModel::build(|m| {
        let positive = |name, value| m.parameter_in(name, value, Bounds::NON_NEGATIVE);
        let share = |name, value| m.parameter_in(name, value, Bounds::PROBABILITY);
        let (r0, amplitude) = (positive("R0", 56.8), share("amplitude", 0.554));
        let (alpha, iota) = (positive("alpha", 0.976), positive("iota", 2.9));
        let (sigma, gamma) = (positive("sigma", 28.9), positive("gamma", 30.4));
        let (mu, cohort) = (positive("mu", 0.02), share("cohort", 0.557));
        let sigma_se = positive("sigmaSE", 0.0878);
        let (rho, psi) = (share("rho", 0.488), positive("psi", 0.116));
        let (s0, e0) = (positive("S_0", 0.0297), positive("E_0", 5.17e-5));
        let (i0, removed0) = (positive("I_0", 5.14e-5), positive("R_0", 0.97));

        m.time_step(TimeStep::Every(7.0 * DAY));
        let time = m.time_with_lead("time", 7.0 * DAY).in_years();
        let pop = m.interpolated(time, "pop");
        let birthrate = m.interpolated(time, "birthrate");

        let people = pop.initial() / (s0 + e0 + i0 + removed0);
        let start = |name, share: Real| m.state(name, (share * people).round());
        let states = [
            start("S", s0),
            start("E", e0),
            start("I", i0),
            m.accumulator("C"),
        ];

        let [.., c] = m.euler_transition(time, DAY, states, |step, [s, e, i, c]| {
            let (dt, [season, is_intake]) = (step.dt(), step.of_year_fraction(school_year));
            let beta = r0 * (1.0 + amplitude * season) * -(-(gamma + mu) * dt).exp_m1() / dt;
            let noise = m.draw(GammaNoise::new(sigma_se, dt));
            let met = (i + iota).powf(alpha) + travel(m, (i / pop.at(step)).powf(alpha));
            let force = beta / (pop.at(step) * dt) * met.max(0.0) * noise;
            let entering = birthrate.at(step) * ((1.0 - cohort) * dt + cohort * is_intake);
            let births = m.draw(Poisson::new(entering));
            let [infected, s_died] = m.draw(EulerMultinomial::new(s, [force, mu], dt));
            let [infectious, e_died] = m.draw(EulerMultinomial::new(e, [sigma, mu], dt));
            let [recovered, i_died] = m.draw(EulerMultinomial::new(i, [gamma, mu], dt));
            [
                s + births - infected - s_died,
                e + infected - infectious - e_died,
                i + infectious - recovered - i_died,
                c + recovered,
            ]
        });

        let mean = rho * c;
        let sd = (mean * (1.0 - rho + psi * psi * mean)).sqrt() + 1e-18;
        let report = Normal::new(mean, sd).rounded().censored_below(0.0);
        m.observe("cases", report.with_tolerance(1e-18));
    })?;
    for (names, prior) in [
        (&["R0", "sigma", "gamma"][..], "lognormal(3.7, 0.6)"),
        (&["amplitude", "cohort", "rho"], "beta(2, 2)"),
        (&["alpha"], "lognormal(0, 0.05)"),
        (&["iota"], "lognormal(-1.5, 2)"),
        (&["sigmaSE", "psi"], "lognormal(-2, 1)"),
        (&["S_0"], "beta(4, 100)"),
        (&["E_0", "I_0"], "lognormal(-10, 1.5)"),
    ] {
        for name in names {
            model.set_prior(name, prior.parse::<Prior>()?)?;
        }
    }
    Ok(model)
}

/// The season's term, whose mean over the year is 0, and 1 on the day that children start school.
fn school_year(fraction: Real) -> [Real; 2] {
    let day = 365.25 * fraction;
    let in_term = TERMS.map(|(first, last)| Real::from(day.ge(first) & day.le(last)));
    let season = in_term.iter().sum::<Real>() / 0.7589 - 1.0;
    [
        season,
        (fraction - 251.0 / 365.0).abs().lt(DAY / 2.0).into(),
    ]
}

fn main() -> std::process::ExitCode {
    smc_cli::run(measles())
}
