//! Long series, cut down to what a panel can show without losing an extreme.

use std::ops::Range;

use super::PlotPoint;

/// The stretches into which a series across the whole picture is cut: about one for each pixel.
pub const STRETCHES: usize = 800;

fn stretches(length: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    let size = length.div_ceil(most).max(1);
    (0..length)
        .step_by(size)
        .map(move |start| start..length.min(start + size))
}

/// The lowest and highest point of each stretch, in order, or a gap if it has none. An index is
/// its own `x`.
pub fn line(indices: Range<usize>, most: usize, y: impl Fn(usize) -> f64) -> Vec<PlotPoint> {
    let mut points = Vec::new();
    for stretch in stretches(indices.len(), most) {
        let all = stretch.clone().map(|k| indices.start + k);
        let present = all.map(|k| [k as f64, y(k)]).filter(|[_, y]| y.is_finite());
        let by_height = |a: &PlotPoint, b: &PlotPoint| a[1].total_cmp(&b[1]);
        match (present.clone().min_by(by_height)).zip(present.max_by(by_height)) {
            None => points.push([(indices.start + stretch.start) as f64, f64::NAN]),
            Some((low, high)) if low[0] == high[0] => points.push(low),
            Some((low, high)) if low[0] < high[0] => points.extend([low, high]),
            Some((low, high)) => points.extend([high, low]),
        }
    }
    points
}

/// The widest reach of each stretch, at its middle, or a gap if it has none.
pub fn band(indices: Range<usize>, ends: impl Fn(usize) -> [f64; 2]) -> Vec<[f64; 3]> {
    let widest = |stretch: Range<usize>| {
        let middle = indices.start as f64 + (stretch.start + stretch.end - 1) as f64 / 2.0;
        let all = stretch.map(|k| ends(indices.start + k));
        let [low, high] = all.fold([f64::NAN; 2], |[low, high], ends| {
            [low.min(ends[0]), high.max(ends[1])]
        });
        [middle, low, high].map(|value| value.clamp(f64::MIN, f64::MAX))
    };
    stretches(indices.len(), STRETCHES).map(widest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_steps_keep_their_spikes_and_long_gaps() {
        let y = |step| match step {
            123_457 => 9.0,
            876_543 => -7.0,
            500_000..510_000 => f64::NAN,
            _ => (step as f64).sin(),
        };
        let points = line(1..1_000_001, STRETCHES, y);
        assert!(points.len() <= 2 * STRETCHES);
        assert!(points.is_sorted_by(|a, b| a[0] < b[0]));
        assert!(points.contains(&[123_457.0, 9.0]) && points.contains(&[876_543.0, -7.0]));
        let gaps = Vec::from_iter(points.iter().filter(|point| point[1].is_nan()));
        assert_eq!(gaps.len(), 7);
        assert!(gaps.iter().all(|gap| y(gap[0] as usize).is_nan()));

        let band = band(1..500_000, |step| [y(step) - 1.0, y(step) + 1.0]);
        assert!(band.len() <= STRETCHES);
        let spike = band.iter().find(|entry| entry[2] == 10.0).unwrap();
        assert!((spike[0] - 123_457.0).abs() <= 500_000.0 / STRETCHES as f64);
    }

    #[test]
    fn a_withheld_step_is_a_gap_in_a_band() {
        let band = band(1..4, |step| [[0.0, 1.0], [f64::NAN; 2]][1 - step % 2]);
        assert_eq!([band[0], band[2]], [[1.0, 0.0, 1.0], [3.0, 0.0, 1.0]]);
        assert!(band[1][1].is_nan() && band[1][2].is_nan());
    }

    #[test]
    fn a_short_series_is_kept_whole() {
        let points = line(3..6, STRETCHES, |step| step as f64 * 2.0);
        assert_eq!(points, [[3.0, 6.0], [4.0, 8.0], [5.0, 10.0]]);
    }
}
