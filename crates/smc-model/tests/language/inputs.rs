//! Parameters and data are checked before a run.

use ndarray::array;
use smc_core::Error;
use smc_core::Precision::{F32, F64};
use smc_model::{Bernoulli, Bounds, Gamma, Normal, Poisson, StateSpaceModel, models};

use crate::interpreter::model_of;

#[test]
fn a_parameter_out_of_range_is_named_and_left_unchanged() {
    let mut model = models::volatility().unwrap();
    for (name, value) in [
        ("rho", 1.0),
        ("sigma", 0.0),
        ("mu", f64::NAN),
        ("mu", f64::INFINITY),
    ] {
        let error = model.set(name, value).unwrap_err();
        assert!(matches!(error, Error::Parameter { name: found, .. } if found == name));
    }
    assert_eq!(model.parameter_values(F64).unwrap(), [1.2, 0.97, 0.2]);
    let message = model.set("rho", 1.0).unwrap_err().to_string();
    assert_eq!(message, "parameter `rho` is 1, but must be in (-1, 1)");
    let message = model.set("sgima", 1.0).unwrap_err().to_string();
    assert!(message.ends_with("mu, rho, sigma"), "{message}");
    assert!(models::sir().unwrap().set("population", 10.5).is_err());
    let bad_default = StateSpaceModel::build(|m| _ = m.parameter_in("a", 0.0, Bounds::POSITIVE));
    assert!(matches!(bad_default, Err(Error::Parameter { .. })));
}

#[test]
fn a_clone_has_values_of_its_own() {
    fn shareable(_: &(impl Send + Sync)) {}
    let original = models::volatility().unwrap();
    let mut clone = original.clone();
    clone.set("mu", 3.0).unwrap();
    shareable(&clone);
    assert_eq!(
        [&original, &clone].map(|m| m.parameters()[0].value()),
        [1.2, 3.0]
    );
}

#[test]
fn a_value_that_f32_cannot_hold_says_to_use_f64() {
    for (model, name, value) in [
        ("volatility", "rho", 1.0 - 1e-10),
        ("volatility", "sigma", 1e-60),
        ("volatility", "mu", 1e60),
        ("sir", "population", 16_777_217.0),
    ] {
        let mut model = models::by_name(model).unwrap();
        model.set(name, value).unwrap();
        let message = model.parameter_values(F32).unwrap_err().to_string();
        assert!(
            message.contains(name) && message.contains("use f64"),
            "{message}"
        );
    }
    let at_closed_end = model_of(|m| m.parameter_in("a", 0.1, Bounds::FINITE.at_most(0.1)));
    assert_eq!(
        at_closed_end.parameter_values(F32).unwrap(),
        [f64::from(0.1f32)]
    );
}

#[test]
fn an_impossible_observation_is_named_by_row_and_column() {
    let model = StateSpaceModel::build(|m| {
        let x = m.transition(m.state("x", 0.5), 0.5);
        m.observe("real", Normal::new(x, 1.0));
        m.observe("count", Poisson::new(x));
        m.observe("binary", Bernoulli::new(x));
        m.observe("positive", Gamma::new(x, 1.0));
    })
    .unwrap();
    let good = array![
        [f64::NAN, f64::NAN, f64::NAN, f64::NAN],
        [-3.0, 16_777_216.0, 1.0, 0.1]
    ];
    model
        .layout()
        .check(good.view(), Default::default(), F32)
        .unwrap();
    for (column, value, expected) in [
        (0, f64::INFINITY, "not finite"),
        (0, 1e39, "use f64"),
        (1, 2.5, "not a count"),
        (1, -1.0, "not a count"),
        (1, 16_777_217.0, "use f64"),
        (2, 3.0, "neither 0 nor 1"),
        (3, 0.0, "not positive"),
        (3, 1e-60, "use f64"),
    ] {
        let mut data = good.clone();
        data[[1, column]] = value;
        let error = model
            .layout()
            .check(data.view(), Default::default(), F32)
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(matches!(error, Error::Observation { row: 1, column: at, .. } if at == column));
        assert_eq!(
            model
                .layout()
                .check(data.view(), Default::default(), F64)
                .is_ok(),
            expected == "use f64"
        );
    }
    let narrow = model
        .layout()
        .check(array![[1.0]].view(), Default::default(), F64);
    assert!(matches!(narrow, Err(Error::Setting { .. })));
}
