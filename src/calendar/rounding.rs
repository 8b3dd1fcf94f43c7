//! Times that were saved with too few decimals for their step, such as weeks as 2021.01, 2021.02, 2021.04.

/// Rounding to less than this share of a step is left as it is.
const FINE: f64 = 0.01;
/// Months and years of unequal length move a time by up to this share of a step.
const CALENDAR: f64 = 0.15;
/// Times that scatter over this share of a step fit almost any grid.
const MOST_SCATTER: f64 = 0.9;
const NEGLIGIBLE: f64 = 1e-6;

/// The last decimal place of rising `times`, such as 0.01, if rounding to it may have moved them off steps
/// of this `length`. Whole numbers are taken as exact.
pub fn coarse_resolution(times: &[f64], length: f64) -> Option<f64> {
    let is_whole = |x: f64| (x - x.round()).abs() < NEGLIGIBLE;
    let scales = std::iter::successors(Some(1.0), |scale| Some(10.0 * scale));
    let scale: f64 = scales
        .take_while(|scale| scale * length * FINE < 1.0)
        .find(|scale| times.iter().all(|time| is_whole(time * scale)))?;
    let are_on_steps = (times.iter()).all(|time| is_whole((time - times[0]) / length));
    // Rounding leaves a step such as 0.5 as it is, so a time off such a step is truly so.
    (scale > 1.0 && !are_on_steps && !is_whole(length * scale)).then(|| scale.recip())
}

/// The times on steps of this `length` that round to the rising `times`, unless no steps do, or the rows
/// fit them in two ways. The steps pass through the model's `start` if they can.
pub fn restore(
    times: &[f64],
    length: f64,
    resolution: f64,
    start: Option<f64>,
) -> Option<Vec<f64>> {
    let position = |time: f64| (time - times[0]) / length;
    let mut phases = Vec::from_iter(times.iter().map(|&time| position(time).fract()));
    phases.sort_by(f64::total_cmp);
    phases.push(1.0);
    // The times scatter about their steps, and leave a gap in the phases between one step and the next.
    let fit = |&[before, after]: &[f64; 2], allowed: f64| {
        let leeway = (allowed - (1.0 - (after - before))) / 2.0;
        if leeway < 0.0 {
            return None;
        }
        let centre = (before + after - 1.0) / 2.0;
        let shift = start.map(|start| position(start) - centre);
        let shift = shift.map(|shift| shift - shift.round());
        let origin = centre + shift.filter(|shift| shift.abs() <= leeway).unwrap_or(0.0);
        let on_step = |&time: &f64| {
            let restored = times[0] + (origin + (position(time) - centre).round()) * length;
            // Arithmetic must not put a row just before the start.
            let is_it = |start: &f64| (restored - start).abs() < NEGLIGIBLE * length;
            start.filter(is_it).unwrap_or(restored)
        };
        Some(Vec::from_iter(times.iter().map(on_step))).filter(|t| t.is_sorted_by(|a, b| a < b))
    };
    for allowed in [NEGLIGIBLE, CALENDAR].map(|slack| resolution / length + slack) {
        if allowed > MOST_SCATTER {
            break;
        }
        let mut fits = phases.array_windows().filter_map(|gap| fit(gap, allowed));
        if let Some(restored) = fits.next() {
            return fits.next().is_none().then_some(restored);
        }
    }
    None
}
