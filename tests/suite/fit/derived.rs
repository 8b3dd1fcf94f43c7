//! Functions of the parameters in a fit.

use smc::Warning;
use smc::prelude::*;

use super::brief;
use crate::support::nile;

#[test]
fn every_method_reports_the_functions_that_read_only_parameters() {
    let model = StateSpaceModel::build(|m| {
        let [obs_sd, level_sd] =
            ["obs_sd", "level_sd"].map(|name| m.parameter_in(name, 80.0, Bounds::POSITIVE));
        let scale = m.parameter("scale", 2.0);
        let x = m.state("x", Normal::new(1000.0, 1000.0));
        let x = m.transition(x, Normal::new(x.previous(), level_sd));
        m.observe("y", Normal::new(x, obs_sd));
        m.derived("signal", x / obs_sd);
        m.derived("so far", m.step() * level_sd);
        m.derived("constant", 2.0 * scale);
        m.derived("undefined", (-obs_sd).ln());
        m.derived("ratio", scale * level_sd / obs_sd);
    });
    let mut model = model.unwrap();
    for name in ["obs_sd", "level_sd"] {
        model.set_prior(name, LogNormal::new(4.5, 1.0)).unwrap();
    }
    for &method in FitMethod::ALL {
        let fit = brief(Fitter::new(&model), method)
            .run(&Cpu::new(), &nile()[..20])
            .unwrap();
        assert_eq!(fit.derived_names(), ["ratio"]);
        let ratios = Vec::from_iter(
            fit.draws()
                .rows()
                .into_iter()
                .map(|draw| 2.0 * draw[1] / draw[0]),
        );
        approx::assert_relative_eq!(
            Vec::from_iter(fit.derived_draws().iter().copied())[..],
            ratios[..],
            max_relative = 1e-14
        );
        let (found, expected) = match fit.maximum() {
            Some(maximum) => (
                maximum.derived[0],
                2.0 * maximum.estimate[1] / maximum.estimate[0],
            ),
            None => (
                fit.marginal("ratio").unwrap().mean,
                ratios.iter().sum::<f64>() / ratios.len() as f64,
            ),
        };
        approx::assert_relative_eq!(found, expected, max_relative = 1e-12);
        assert!(fit.to_string().contains("\nratio "));
        let is_it = |warning: &Warning| matches!(warning, Warning::UndefinedQuantity { name, .. } if name == "undefined");
        assert!(fit.warnings().iter().any(is_it));
    }
}
