//! Priors and settings that cannot be used.

use smc::prelude::*;

use super::level;
use crate::support::assert_refused;

#[test]
fn priors_are_read_from_text_and_checked() {
    for text in [
        "lognormal(5,1)",
        " Log-Normal( 5 , 1e0 )",
        "student_t(0,1,3)",
        "truncatednormal(0,1,0,inf)",
    ] {
        assert_eq!(text.parse::<Prior>().unwrap().to_string(), text.trim());
    }
    for text in [
        "lognormal(5)",
        "lognormal",
        "lognormal(5,2x)",
        "lognormal(5,)",
        "poisson(3)",
        "",
    ] {
        assert_refused(text.parse::<Prior>(), &["lognormal(log_mean,log_sd)"]);
    }
    let mut model = models::sir().unwrap().ignoring_data();
    assert_refused(
        model.set_prior("delta", Normal::new(0.0, 1.0)),
        &["`delta`", "gamma"],
    );
    assert_refused(
        model.set_prior("beta", Normal::new(0.0, -1.0)),
        &["sd", "`beta`"],
    );
    assert_refused(
        model.set_prior("beta", Normal::new(f64::NAN, 1.0)),
        &["mean", "`beta`"],
    );
    assert_refused(
        model.set_prior("beta", Poisson::new(1.0)),
        &["`beta`", "discrete"],
    );
    assert_refused(
        model.set_prior("population", Gamma::new(700.0, 1.0)),
        &["`population`", "discrete"],
    );
    assert_refused(
        model.set_prior("rho", Uniform::new(2.0, 3.0)),
        &["`rho`", "no mass"],
    );
    model.set_prior("rho", Normal::new(50.0, 1.0)).unwrap();
    assert_refused(
        Fitter::new(&model).run(&Cpu::new(), &[3.0]),
        &["`rho`", "hardly any"],
    );
    ["beta", "gamma", "rho"]
        .iter()
        .for_each(|name| model.remove_prior(name).unwrap());
    assert_refused(
        Fitter::new(&model).run(&Cpu::new(), &[3.0]),
        &["no parameter has a prior"],
    );
}

#[test]
fn settings_out_of_range_or_of_no_use_are_refused() {
    use FitMethod::*;
    let refused = [
        (level(Smc2).chains(2), "smc2 takes no chains"),
        (level(Smc2).filter(FilterMethod::Twisted), "twisted"),
        (level(If2).warmup(2), "if2 takes no warm-up"),
        (
            level(Gibbs).filter(FilterMethod::Guided),
            "gibbs takes no choice of filter",
        ),
        (level(Pmmh).update(|_, _, _| {}), "pmmh takes no update"),
        (level(Pmmh).chains(0), "number of chains"),
        (level(Pmmh).particles(0), "number of particles"),
        (level(If2).iterations(0), "number of iterations"),
        (level(Pmmh).ess_threshold(2.0), "ESS threshold"),
        (level(Pmmh).chains(1 << 20).iterations(1 << 24), "GiB"),
        (
            level(Smc2)
                .filter(FilterMethod::Bootstrap)
                .particles(1 << 30),
            "GiB",
        ),
    ];
    for (fitter, part) in refused {
        assert_refused(fitter.run(&Cpu::new(), &[1000.0]), &[part]);
    }
    assert_refused(
        level(Pmmh).run(&Cpu::new(), &[0.0; 0]),
        &["number of steps"],
    );
    assert_refused(
        level(Pmmh).run(&Cpu::new(), &[1.0, f64::INFINITY]),
        &["row 2"],
    );
}

#[test]
fn the_smallest_runs_work() {
    use FitMethod::*;
    let one = |method| level(method).chains(1).iterations(1);
    for fitter in [
        one(Pmmh).warmup(0),
        one(Pmmh).warmup(3).particles(1),
        one(Gibbs).warmup(0),
        one(If2).particles(1),
        level(Smc2).parameter_particles(2),
    ] {
        for data in [&[1000.0][..], &[f64::NAN; 2], &[1000.0, 1200.0, 900.0]] {
            let fit = fitter.run(&Cpu::new(), data).unwrap();
            assert!(fit.draws().iter().all(|x| x.is_finite()) && !fit.to_string().contains("NaN"));
        }
    }
}
