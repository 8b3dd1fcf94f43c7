//! A permutation test on the ranks of everything that two sets of runs recorded.

use ndarray::{Array1, Array2, aview1};
use rand::seq::SliceRandom;
use smc_core::random::Key;
use smc_core::{Error, History, ParticleRng, Result, memory};

use super::StatisticalTest;

/// A quantity that varies less than this between all runs, relative to its size, is a constant that
/// each side rounds in its own way. It is a few roundings in f32.
const ROUNDING: f64 = 4.0 * f32::EPSILON as f64;
/// How many shuffles would be expected to beat a gap whose p-value is just the error rate.
const SHUFFLES_IN_THE_TAIL: f64 = 5.0;
const SHUFFLES_AT_ONCE: usize = 64;

/// One recorded number, from every run of both sides.
struct Quantity {
    name: String,
    step: usize,
    values: Vec<f64>,
    /// The size of the numbers that it was computed from.
    scale: f64,
}

pub(super) fn test(
    ours: &[History],
    theirs: &[History],
    error_rate: f64,
) -> Result<StatisticalTest> {
    let runs: Vec<&History> = ours.iter().chain(theirs).collect();
    let quantities = quantities(&runs)?;
    let mut scores = Array2::zeros((quantities.len(), runs.len()));
    for (mut row, quantity) in scores.rows_mut().into_iter().zip(&quantities) {
        row.assign(&aview1(&quantity.rank_scores()));
    }

    // Scores are whole numbers, so a shuffle that ties with the real sides ties exactly.
    let spreads = scores
        .rows()
        .into_iter()
        .map(|row| row.dot(&row).sqrt().max(1.0));
    let spreads = Array1::from_iter(spreads);
    let mut is_ours: Vec<f64> = (0..runs.len())
        .map(|run| f64::from(run < ours.len()))
        .collect();
    let gaps = scores.dot(&aview1(&is_ours)).abs() / &spreads;
    let worst = (0..gaps.len()).fold(0, |worst, k| if gaps[k] > gaps[worst] { k } else { worst });

    let batches = (SHUFFLES_IN_THE_TAIL / error_rate / SHUFFLES_AT_ONCE as f64).ceil() as usize;
    let mut rng = ParticleRng::new(Key::default(), 0, 0, 0);
    let mut sides = Array2::zeros((SHUFFLES_AT_ONCE, runs.len()));
    let mut as_large = 0;
    for _ in 0..batches {
        for mut side in sides.rows_mut() {
            is_ours.shuffle(&mut rng);
            side.assign(&aview1(&is_ours));
        }
        let shuffled = sides.dot(&scores.t()).abs() / &spreads;
        let rows = shuffled.rows().into_iter();
        as_large += rows
            .filter(|row| row.iter().any(|&gap| gap >= gaps[worst]))
            .count();
    }

    let Quantity {
        name, step, values, ..
    } = &quantities[worst];
    Ok(StatisticalTest {
        p_value: (1 + as_large) as f64 / (1 + batches * SHUFFLES_AT_ONCE) as f64,
        error_rate,
        replicates: [ours.len(), theirs.len()],
        quantities: quantities.len(),
        quantity: name.clone(),
        step: *step,
        reference: median(&values[..ours.len()]),
        candidate: median(&values[ours.len()..]),
    })
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

fn median(values: &[f64]) -> f64 {
    sorted(values)[values.len() / 2]
}

impl Quantity {
    /// For each run, how many lie below it less how many lie above.
    fn rank_scores(&self) -> Vec<f64> {
        let sorted = sorted(&self.values);
        if sorted[sorted.len() - 1] - sorted[0] <= ROUNDING * self.scale {
            return vec![0.0; sorted.len()];
        }
        let score = |value: &f64| {
            let below = sorted.partition_point(|other| other < value);
            let above = sorted.len() - sorted.partition_point(|other| other <= value);
            below as f64 - above as f64
        };
        self.values.iter().map(score).collect()
    }
}

/// A run that collapsed records nothing more, and ranks lowest from then on.
fn at(values: &[f64], index: usize) -> f64 {
    let value = values.get(index).copied().filter(|value| !value.is_nan());
    value.unwrap_or(f64::NEG_INFINITY)
}

fn quantities(runs: &[&History]) -> Result<Vec<Quantity>> {
    let last_value = |run: &&&History| {
        run.log_normalizing_constant
            .last()
            .is_some_and(|z| z.is_finite())
    };
    let model = *runs.iter().find(last_value).unwrap_or(&runs[0]);
    check_shapes(runs, model)?;
    let per_step = 3 + model.acceptance.len() + 2 * model.monitors.len();
    memory::check_host(
        (model.iterations() * per_step) as u128 * (runs.len() + SHUFFLES_AT_ONCE) as u128 * 24,
    )?;

    let mut all = Vec::new();
    let mut add = |name: &str, step, least_scale: f64, value: &dyn Fn(&History) -> f64| {
        let values: Vec<f64> = runs.iter().map(|run| value(run)).collect();
        let finite = values.iter().filter(|value| value.is_finite());
        let scale = finite.fold(least_scale, |scale, value| scale.max(value.abs()));
        all.push(Quantity {
            name: name.to_owned(),
            step,
            values,
            scale,
        });
    };
    let last = model.iterations() - 1;
    add("log normalising constant", last, 1.0, &|run| {
        at(&run.log_normalizing_constant, last)
    });
    for step in 0..=last {
        add(
            "increment of the log normalising constant",
            step,
            1.0,
            &|run| {
                let totals = &run.log_normalizing_constant;
                let before = step.checked_sub(1).map_or(0.0, |before| totals[before]);
                at(&[totals[step] - before], 0)
            },
        );
        add("ESS", step, 0.0, &|run| at(&run.ess, step));
        for (k, moves) in model.acceptance.iter().enumerate() {
            let name = format!("acceptance rate of {}", moves.name);
            add(&name, step, 0.0, &|run| at(&run.acceptance[k].rate, step));
        }
        if !model.path.is_empty() {
            let integrand = |run: &History| {
                run.path
                    .get(step)
                    .map_or(f64::NEG_INFINITY, |point| point.1)
            };
            add("path's integrand", step, 0.0, &integrand);
        }
        for (k, trace) in model.monitors.iter().enumerate() {
            if let Ok(row) = trace.iterations.binary_search(&step) {
                let (name, size) = (&trace.name, trace.mean[row].abs());
                add(&format!("mean of {name}"), step, 0.0, &|run| {
                    at(&run.monitors[k].mean, row)
                });
                add(&format!("sd of {name}"), step, size, &|run| {
                    at(&run.monitors[k].sd, row)
                });
            }
        }
    }
    Ok(all)
}

fn check_shapes(runs: &[&History], model: &History) -> Result<()> {
    let names = |run: &History| Vec::from_iter(run.monitors.iter().map(|trace| trace.name.clone()));
    let differing = |run: &&History| {
        if run.iterations() != model.iterations() {
            Some("numbers of iterations")
        } else if run.acceptance.len() != model.acceptance.len() {
            Some("numbers of moves")
        } else {
            (names(run) != names(model)).then_some("monitors")
        }
    };
    let reason = match runs.iter().find_map(differing) {
        Some(part) => format!("their {part} differ"),
        None if model.iterations() == 0 => "they have no iterations".to_owned(),
        None => return Ok(()),
    };
    Err(Error::setting("runs to compare", reason))
}
