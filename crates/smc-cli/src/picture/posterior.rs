//! The pictures of a fit and of an SMC sampler: densities, traces, pairs and the tempering schedule.

use std::iter;

use ndarray::{ArrayView1, s};
use smc::{Acceptance, Fit, Marginal, Posterior};

use super::panels::{MOST_PANELS, counting, grid, pairs};
use super::scale::Ticks;
use super::series::TimeAxis;
use super::thin::{self, STRETCHES};
use super::{Axis, BLUE, GREEN, GREY, Mark, ORANGE, Panel, Picture, RGBColor};
use super::{density, room_for};

const MOST_TRACES: usize = 12;
/// Okabe and Ito's, which the colour-blind can tell apart. There is one for each chain shown.
const COLOURS: [RGBColor; 6] = [
    BLUE,
    ORANGE,
    GREEN,
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
];
const HEIGHT: f64 = 130.0;
/// How to read a density, which has no room for a legend.
pub const KEY: &str = "densities show the median and the 95% interval";

pub fn of_fit<'a>(fit: &'a Fit, timeline: &'a TimeAxis) -> Picture<'a> {
    let (count, mut omissions) = (fit.names().len(), Vec::new());
    let mut shown = |most| 0..room_for(count, most, "parameters", &mut omissions);
    let density = |k: usize| {
        let draws = fit.draws().slice_move(s![.., .., k]);
        density_panel(&fit.marginals()[k], draws.iter().map(|&draw| (draw, 1.0)))
    };
    let mut rows = if fit.convergence().is_empty() {
        let mut rows = grid(shown(MOST_PANELS).map(density), HEIGHT * 1.4);
        if let by_step @ [_, ..] = fit.log_evidence_by_step() {
            rows.extend(grid(iter::once(surprises(by_step, timeline)), HEIGHT));
        }
        rows
    } else {
        let parameters = shown(MOST_TRACES);
        let chains = room_for(
            fit.draws().dim().0,
            COLOURS.len(),
            "chains' traces",
            &mut omissions,
        );
        let row = |k| grid([density(k), traces(fit, k, chains)].into_iter(), HEIGHT);
        parameters.flat_map(row).collect()
    };
    rows.extend(pairs(fit.names(), fit.draws(), None, &mut omissions));
    Picture { rows, omissions }
}

pub fn of_sampler(posterior: &Posterior, particles: usize, has_batches: bool) -> Picture<'static> {
    let (marginals, mut omissions) = (posterior.marginals(), Vec::new());
    let shown = room_for(marginals.len(), MOST_PANELS, "quantities", &mut omissions);
    let density = |k: usize| {
        let (values, weights) = (posterior.particles(), posterior.weights());
        let draws = (0..weights.len()).map(|row| (values[[row, k]], weights[row]));
        density_panel(&marginals[k], draws)
    };
    let mut rows = grid((0..shown).map(density), HEIGHT);

    let (history, exponents) = (posterior.history(), posterior.exponents());
    let by_stage = |title, curves: &[&[f64]]| {
        let marks = |(curve, colour): (&&[f64], _)| {
            let points = thin::line(1..exponents.len(), STRETCHES / 3, |stage| curve[stage]);
            let dots = (points.len() <= 50).then(|| Mark::Dots(points.clone()).layer(colour, ""));
            iter::once(Mark::Line(points).layer(colour, "")).chain(dots)
        };
        let colours = iter::once(GREEN).chain(iter::repeat(GREY));
        let layers = curves.iter().zip(colours).flat_map(marks).collect();
        Panel::new(title, counting("stage"), layers)
    };
    let title = match has_batches {
        true => "exponent of each batch (log scale)",
        false => "tempering exponent (log scale)",
    };
    let logarithms = Vec::from_iter(exponents.iter().map(|exponent| exponent.log10()));
    let mut schedule = by_stage(title, &[&logarithms]).covering(&[-1.0, 0.0]);
    schedule.y.ticks = Ticks::Powers;
    // IBIS lets easy stages pass without a move.
    let of_moves = |moves: &Acceptance| {
        let rates = moves.rate.iter().zip(posterior.sweeps());
        Vec::from_iter(rates.map(|(&rate, &sweeps)| if sweeps == 0 { f64::NAN } else { rate }))
    };
    let rates = Vec::from_iter(history.acceptance.iter().map(of_moves));
    let rates = Vec::from_iter(rates.iter().map(Vec::as_slice));
    let stages = [
        schedule,
        by_stage("effective sample size", &[&history.ess]).covering(&[0.0, particles as f64]),
        by_stage("acceptance rate", &rates).covering(&[0.0, 1.0]),
    ];
    rows.extend(grid(stages.into_iter(), HEIGHT));
    Picture { rows, omissions }
}

fn density_panel(
    marginal: &Marginal,
    draws: impl Iterator<Item = (f64, f64)> + Clone,
) -> Panel<'static> {
    let [lower, median, upper] = marginal.quantiles;
    let curve = density::curve(
        draws,
        marginal.quantiles,
        marginal.sd,
        marginal.effective_size,
    );
    let inside = curve.iter().filter(|[x, _]| (lower..=upper).contains(x));
    let layers = vec![
        Mark::Band(inside.map(|&[x, y]| [x, 0.0, y]).collect()).layer(BLUE, ""),
        Mark::Line(curve).layer(BLUE, ""),
        Mark::Rule(median).layer(BLUE, ""),
    ];
    let mut panel = Panel::new(&marginal.name, Axis::default(), layers).covering(&[0.0]);
    panel.y.ticks = Ticks::Hidden;
    panel
}

fn traces(fit: &Fit, parameter: usize, chains: usize) -> Panel<'static> {
    let trace = |chain: usize| {
        let draws: ArrayView1<f64> = fit.draws().slice_move(s![chain, .., parameter]);
        let points = thin::line(1..draws.len() + 1, STRETCHES / 4, |k| draws[k - 1]);
        Mark::Trace(points).layer(COLOURS[chain], "")
    };
    let r_hat = fit.convergence()[parameter].r_hat;
    let r_hat = r_hat.is_finite().then(|| format!(", R-hat {r_hat:.3}"));
    let title = format!("trace of each chain{}", r_hat.unwrap_or_default());
    Panel::new(
        title,
        counting("iteration"),
        (0..chains).map(trace).collect(),
    )
}

/// What each step added to SMC²'s log evidence.
fn surprises<'a>(log_evidences: &[f64], timeline: &'a TimeAxis) -> Panel<'a> {
    let after = |steps: usize| steps.checked_sub(1).map_or(0.0, |k| log_evidences[k]);
    let points = thin::line(1..log_evidences.len() + 1, STRETCHES, |step| {
        after(step) - after(step - 1)
    });
    Panel::new(
        "log density of each row, given those before it",
        timeline.axis(timeline.steps),
        vec![Mark::Trace(points).layer(GREEN, "")],
    )
}
