//! Maxima, profiles and posteriors of panels, against searches and grids of Kalman filters.

use smc::prelude::*;
use smc::{Fit, Warning};

use super::{Joint, exact_level, lake_panel, lakes, levels, peak, ragged};
use crate::support::{assert_refused, assert_within_error};

const LENGTHS: [usize; 5] = [25, 8, 40, 15, 25];

/// Each unit's drift and the shared noise are estimated.
fn searched() -> StateSpaceModel {
    let mut model = levels();
    model.set_search_box("drift", -1.0, 1.0).unwrap();
    model.set_search_box("noise_sd", 0.3, 3.0).unwrap();
    model
}

fn profiled(panel: &Panel, noise_sd: f64) -> f64 {
    let best = |unit| {
        peak(
            |drift| exact_level(unit, [drift, 0.5, noise_sd]),
            [-3.0, 3.0],
        )[1]
    };
    panel.units().iter().map(best).sum()
}

/// The exact log-likelihood at a fit's estimate, which it takes from the fit's own panel.
fn height_of(fit: &Fit) -> f64 {
    let values = |unit: &Unit| [0, 1, 2].map(|k| unit.values()[k].1);
    fit.panel()
        .unwrap()
        .units()
        .iter()
        .map(|unit| exact_level(unit, values(unit)))
        .sum()
}

#[test]
fn an_exact_panel_has_its_exact_maximum_however_many_its_units() -> smc::Result<()> {
    for lengths in [LENGTHS.to_vec(), LENGTHS.repeat(10)] {
        let panel = ragged(&lengths).specific(["drift"]);
        let [noise_sd, height] = peak(|noise_sd| profiled(&panel, noise_sd), [0.2, 3.0]);
        let fit = Fitter::new(&searched())
            .method(FitMethod::If2)
            .chains(2)
            .seed(1)
            .run_panel(&Engine::cpu(), &panel)?;
        let maximum = fit.maximum().unwrap();
        assert_eq!(
            (&*fit.names()[1], &*fit.names()[lengths.len()]),
            ("drift[u1]", "noise_sd")
        );
        assert!(
            (maximum.log_likelihood - height).abs() < 1e-6
                && (height_of(&fit) - height).abs() < 1e-6
        );
        assert!((maximum.estimate[lengths.len()] - noise_sd).abs() < 1e-3);
        assert_eq!(fit.warnings(), []);
    }
    Ok(())
}

#[test]
fn costly_panel_iterated_filtering_reaches_that_maximum() -> smc::Result<()> {
    let panel = ragged(&LENGTHS).specific(["drift"]);
    let height = peak(|noise_sd| profiled(&panel, noise_sd), [0.2, 3.0])[1];
    let fitter = Fitter::new(&searched())
        .method(FitMethod::If2)
        .filter(FilterMethod::Bootstrap);
    let fit = fitter.seed(1).run_panel(&Engine::cpu(), &panel)?;
    let maximum = fit.maximum().unwrap();
    // A fall of 0.1 over six estimates puts each about a fifth of its standard error from the peak.
    assert!(
        height - height_of(&fit) < 0.1,
        "{}",
        height - height_of(&fit)
    );
    assert_within_error(
        maximum.log_likelihood,
        maximum.log_likelihood_se,
        height_of(&fit),
    );
    Ok(())
}

#[test]
fn units_that_share_nothing_are_searched_side_by_side() -> smc::Result<()> {
    let mut model = searched();
    model.hold("noise_sd")?;
    let panel = ragged(&[20; 4]).specific(["drift"]);
    let fitter = Fitter::new(&model)
        .method(FitMethod::If2)
        .filter(FilterMethod::Bootstrap);
    let fit = fitter
        .chains(4)
        .particles(1000)
        .seed(1)
        .run_panel(&Engine::cpu(), &panel)?;
    assert!(profiled(&panel, 1.0) - height_of(&fit) < 0.1);
    Ok(())
}

#[test]
fn costly_the_iterated_block_filter_reaches_the_maximum_of_one_block() -> smc::Result<()> {
    let (mut model, times) = (lakes(), Vec::from_iter((1..=40).map(f64::from)));
    model.set_search_box("flow", -0.5, 0.8)?;
    model.set_search_box("rain", -1.0, 1.0)?;
    let panel = lake_panel(&times).blocks([0; 3])?.specific(["rain"]);
    let height =
        |point: &[f64]| Joint::of(&panel, point[0], [point[1], point[2], point[3]]).log_likelihood;
    let fit = Fitter::new(&model)
        .method(FitMethod::If2)
        .chains(4)
        .seed(1)
        .run_panel(&Engine::cpu(), &panel)?;
    let (found, mut best) = (
        height(&fit.maximum().unwrap().estimate),
        fit.maximum().unwrap().estimate.clone(),
    );
    for k in (0..4).cycle().take(40) {
        let with = |value| [&best[..k], &[value], &best[k + 1..]].concat();
        best[k] = peak(|value| height(&with(value)), [-2.0, 2.0])[0];
    }
    assert!(height(&best) - found < 0.1, "{}", height(&best) - found);
    Ok(())
}

#[test]
fn a_profile_of_a_shared_parameter_or_of_a_unit_s_own_has_the_exact_interval() -> smc::Result<()> {
    let (panel, engine) = (ragged(&LENGTHS).specific(["drift"]), Engine::cpu());
    let (fitter, top) = (
        Fitter::new(&searched()).chains(2).seed(1),
        peak(|noise_sd| profiled(&panel, noise_sd), [0.2, 3.0])[1],
    );
    for end in fitter
        .profile_panel("noise_sd", &engine, &panel)?
        .interval()
    {
        assert!((top - profiled(&panel, end) - 1.920_73).abs() < 1e-4);
    }
    let others = Panel::new(panel.units()[1..].to_vec())?;
    for end in fitter
        .profile_panel("drift[u0]", &engine, &panel)?
        .interval()
    {
        let held = |noise_sd| {
            exact_level(&panel.units()[0], [end, 0.5, noise_sd]) + profiled(&others, noise_sd)
        };
        assert!((top - peak(held, [0.2, 3.0])[1] - 1.920_73).abs() < 1e-4);
    }
    assert_refused(
        fitter.profile_panel("drift", &engine, &panel),
        &["is specific", "`drift[u0]`"],
    );
    assert_refused(
        fitter.profile_panel("drift[u9]", &engine, &panel),
        &["unknown unit `u9`"],
    );
    Ok(())
}

#[test]
fn a_ridge_between_a_shared_parameter_and_the_units_own_is_reported() -> smc::Result<()> {
    let model = StateSpaceModel::build(|m| {
        let drift = m.parameter("common", 0.0) + m.parameter("own", 0.0);
        let x = m.state("x", Normal::new(0.0, 2.0));
        let x = m.transition(x, Normal::new(x.previous() + drift, 0.5));
        m.observe(
            "y",
            Normal::new(x, m.parameter_in("sd", 1.0, Bounds::POSITIVE)),
        );
    })?;
    let fit = Fitter::new(&model)
        .method(FitMethod::If2)
        .chains(2)
        .seed(1)
        .run_panel(&Engine::cpu(), &ragged(&[20, 30]).specific(["own"]))?;
    assert_eq!(fit.maximum().unwrap().on_ridge, [true, true, true, false]);
    assert!(
        fit.warnings()
            .iter()
            .any(|warning| matches!(warning, Warning::Ridge { .. }))
    );
    Ok(())
}

/// Drifts that are normal about `mean` with the sd `spread`, and a shared noise.
fn hierarchy() -> StateSpaceModel {
    let mut model = levels();
    ["mean", "spread"]
        .iter()
        .for_each(|name| model.add_parameter(name, 1.0).unwrap());
    for (name, prior) in [
        ("drift", "normal(mean,spread)"),
        ("noise_sd", "lognormal(0,0.3)"),
        ("mean", "normal(0,1)"),
        ("spread", "halfnormal(0.5)"),
    ] {
        model
            .set_prior(name, prior.parse::<Prior>().unwrap())
            .unwrap();
    }
    model
}

/// The posterior mean and sd of the first drift, the noise, `mean` and `spread`. A unit's likelihood is normal in its
/// drift, which leaves a grid over the other three.
fn exact_hierarchy(panel: &Panel) -> [[f64; 2]; 4] {
    let grid = |low: f64, high: f64, count: u32| {
        (0..count).map(move |k| low + (high - low) * (f64::from(k) + 0.5) / f64::from(count))
    };
    let (mut total, mut sums) = (0.0, [[0.0; 2]; 4]);
    for noise_sd in grid(0.4, 2.2, 45) {
        let parabola = |unit| {
            let [below, level, above] =
                [-1.0, 0.0, 1.0].map(|drift| exact_level(unit, [drift, 0.5, noise_sd]));
            let (variance, slope) = (1.0 / (2.0 * level - below - above), 0.5 * (above - below));
            [
                slope * variance,
                variance,
                level + 0.5 * slope * slope * variance,
            ]
        };
        let units = Vec::from_iter(panel.units().iter().map(parabola));
        for (mean, spread) in grid(-2.5, 2.5, 100)
            .flat_map(|mean| grid(0.0, 2.5, 100).map(move |spread| (mean, spread)))
        {
            let of_unit = |&[centre, variance, top]: &[f64; 3]| {
                let wide = variance + spread * spread;
                top + 0.5 * ((variance / wide).ln() - (centre - mean).powi(2) / wide)
            };
            let log_prior = -0.5
                * ((noise_sd.ln() / 0.3).powi(2) + mean * mean + (spread / 0.5).powi(2))
                - noise_sd.ln();
            let weight = (units.iter().map(of_unit).sum::<f64>() + log_prior).exp();
            let share = spread * spread / (spread * spread + units[0][1]);
            let moments = [
                [mean + share * (units[0][0] - mean), share * units[0][1]],
                [noise_sd, 0.0],
                [mean, 0.0],
                [spread, 0.0],
            ];
            total += weight;
            for (sums, [value, variance]) in sums.iter_mut().zip(moments) {
                *sums = [
                    sums[0] + weight * value,
                    sums[1] + weight * (value * value + variance),
                ];
            }
        }
    }
    sums.map(|[first, second]| {
        [
            first / total,
            (second / total - (first / total).powi(2)).sqrt(),
        ]
    })
}

fn assert_hierarchy(fitter: Fitter) -> smc::Result<()> {
    // The short units say little of their drifts, which makes a funnel.
    let panel = ragged(&[6, 20, 4, 12, 5]).specific(["drift"]);
    let fit = fitter.seed(1).run_panel(&Engine::cpu(), &panel)?;
    assert_eq!(fit.warnings(), []);
    for (name, [mean, sd]) in ["drift[u0]", "noise_sd", "mean", "spread"]
        .into_iter()
        .zip(exact_hierarchy(&panel))
    {
        let found = fit.marginal(name).unwrap();
        assert!(
            found.effective_size > 500.0,
            "{name}: {}",
            found.effective_size
        );
        assert_within_error(found.mean, found.mean_se(), mean);
        assert_within_error(found.sd, sd / found.effective_size.sqrt(), sd);
    }
    assert_eq!(
        fit.predictive_of("u1")?
            .draws(50)
            .forecast(&Engine::cpu(), 2)?
            .first_step(),
        20
    );
    assert_refused(
        fit.forecast(&Engine::cpu(), 2),
        &["of a panel", "predictive_of"],
    );
    assert_refused(fit.save("never written"), &["of a panel"]);
    Ok(())
}

#[test]
fn a_hierarchical_posterior_matches_a_grid() -> smc::Result<()> {
    assert_hierarchy(Fitter::new(&hierarchy()))
}

#[test]
fn costly_a_hierarchical_posterior_by_particles_matches_a_grid() -> smc::Result<()> {
    assert_hierarchy(Fitter::new(&hierarchy()).filter(FilterMethod::Bootstrap))
}

#[test]
fn a_panel_that_shares_everything_has_the_posterior_and_the_evidence_of_a_grid() -> smc::Result<()>
{
    let (mut model, panel) = (levels(), ragged(&LENGTHS));
    model.set_prior("noise_sd", Uniform::new(0.5, 2.5))?;
    let fit = Fitter::new(&model)
        .seed(1)
        .run_panel(&Engine::cpu(), &panel)?;
    let grid = (0..400).map(|k| 0.5 + (f64::from(k) + 0.5) / 200.0);
    let likelihood = |noise_sd| {
        panel
            .units()
            .iter()
            .map(|unit| exact_level(unit, [0.0, 0.5, noise_sd]))
            .sum::<f64>()
            .exp()
    };
    let total: f64 = grid.clone().map(likelihood).sum();
    let found = &fit.marginals()[0];
    assert_within_error(
        found.mean,
        found.mean_se(),
        grid.map(|x| x * likelihood(x) / total).sum(),
    );
    assert_within_error(
        fit.log_evidence().unwrap(),
        fit.log_evidence_se().unwrap(),
        (total / 400.0).ln(),
    );
    Ok(())
}

#[test]
fn parameters_that_cannot_be_pooled_so_are_refused() -> smc::Result<()> {
    let (engine, panel) = (Engine::cpu(), || ragged(&[5, 5]));
    let run = |panel: Panel| Fitter::new(&hierarchy()).run_panel(&engine, &panel);
    assert_refused(
        run(panel().specific(["step_sd"])),
        &["`step_sd` is not fitted"],
    );
    assert_refused(
        run(panel().specific(["drfit"])),
        &["unknown parameter `drfit`"],
    );
    assert_refused(
        run(panel().specific(["mean"])),
        &["`drift` depends on `mean`", "is specific"],
    );
    assert_refused(
        Fitter::new(&hierarchy())
            .method(FitMethod::Smc2)
            .run_panel(&engine, &panel()),
        &["one series"],
    );
    let mut model = hierarchy();
    model.remove_prior("mean")?;
    let units = [
        Unit::new("a", &[0.0]).set("mean", 2.0),
        Unit::new("b", &[0.0]),
    ];
    assert_refused(
        Fitter::new(&model).run_panel(&engine, &Panel::new(units)?.specific(["drift"])),
        &["differ between the units"],
    );
    Ok(())
}
