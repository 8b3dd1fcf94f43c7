//! An axis's range and ticks, for any finite values. Those of plotters take a range below 2e-16 as
//! empty, and overflow on a very wide one.

/// A range narrower than this share of its values is taken as a constant.
const FINEST: f64 = 1e-9;
/// Nor may it be narrower than this, so that its ticks are normal numbers.
const NARROWEST: f64 = 1e-290;

#[derive(Clone, Copy, Default)]
pub enum Ticks<'a> {
    #[default]
    Numbers,
    Hidden,
    /// Whole numbers, each shown with this added.
    Counts(f64),
    /// The values are logarithms to base 10.
    Powers,
    /// The dates of steps 1, 2 and so on. Later steps are counted from the last.
    Dates(&'a [&'a str]),
}

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    /// Reaches the finite `values`, and beyond them by a `margin` of their range.
    pub fn around(values: impl Iterator<Item = f64>, margin: f64) -> Self {
        let ends = values.filter(|value| value.is_finite()).map(|x| (x, x));
        let ends = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or((0.0, 1.0));
        let (tight, size) = (Self { low, high }, low.abs().max(high.abs()));
        let room = if size < NARROWEST {
            1.0
        } else if tight.half() < NARROWEST.max(FINEST * size) {
            size / 10.0
        } else {
            tight.half() * (2.0 * margin)
        };
        Self {
            low: (low - room).max(f64::MIN),
            high: (high + room).min(f64::MAX),
        }
    }

    /// Half of the range, which unlike the whole cannot overflow.
    fn half(self) -> f64 {
        self.high / 2.0 - self.low / 2.0
    }

    /// 0 at the low end, and 1 at the high.
    pub fn share(self, value: f64) -> f64 {
        (value / 2.0 - self.low / 2.0) / self.half()
    }

    /// Round values with their labels, at most `gaps` + 1 of them.
    pub fn ticks(self, kind: Ticks, gaps: usize) -> Vec<(f64, String)> {
        let (offset, least) = match kind {
            Ticks::Hidden => return Vec::new(),
            Ticks::Numbers => (0.0, 0.0),
            Ticks::Counts(offset) => (offset, 1.0),
            Ticks::Powers | Ticks::Dates(_) => (0.0, 1.0),
        };
        let wanted = (self.half() / gaps.max(4) as f64 * 2.0).max(least);
        let unit = 10f64.powf(wanted.log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * unit);
        let step = (steps.into_iter().find(|&step| step >= wanted)).unwrap_or(10.0 * unit);
        let [first, last] = [self.low, self.high].map(|end| (end + offset) / step);
        let size = self.low.abs().max(self.high.abs());
        let tick = |multiple: i64| {
            let value = multiple as f64 * step;
            let label = match kind {
                Ticks::Powers if !(-4.0..=6.0).contains(&value) => format!("1e{value}"),
                Ticks::Powers => format!("{:.*}", -value as usize, 10f64.powf(value)),
                Ticks::Dates(dates) => {
                    // There is no step 0, so the first date stands in for it.
                    let step = (value as usize).max(1);
                    let ahead = || format!("+{}", step - dates.len());
                    let date = dates.get(step - 1).map_or_else(ahead, ToString::to_string);
                    return (step as f64, date);
                }
                Ticks::Counts(_) => value.to_string(),
                _ => number(value, step, size),
            };
            (value - offset, label)
        };
        let mut ticks = Vec::from_iter((first.ceil() as i64..=last.floor() as i64).map(tick));
        ticks.dedup();
        if let Ticks::Dates(dates) = kind
            && let Some(starts) = period_starts(dates, gaps)
        {
            ticks.retain(|(step, _)| *step > dates.len() as f64);
            ticks.splice(..0, starts);
        }
        ticks
    }
}

/// The steps at which ISO dates enter a new year or, if those are few, a new month.
fn period_starts(dates: &[&str], gaps: usize) -> Option<Vec<(f64, String)>> {
    let is_iso = |date: &&str| date.find('-') == Some(4);
    let starts = |length: usize| {
        let period = |index: usize| dates[index].get(..length);
        let is_new = |&index: &usize| index == 0 || period(index) != period(index - 1);
        let all = Vec::from_iter((0..dates.len()).filter(is_new));
        let least = all.len().div_ceil(gaps.max(4));
        let stride = [1, 2, 3, 6, 12].into_iter().find(|&round| round >= least);
        let chosen = all.iter().step_by(stride.unwrap_or(least));
        let tick = |&index: &usize| Some((index as f64 + 1.0, period(index)?.to_owned()));
        chosen
            .map(tick)
            .collect::<Option<_>>()
            .filter(|_| all.len() >= 5)
    };
    (dates.iter().all(is_iso)).then(|| starts("yyyy".len()).or_else(|| starts("yyyy-mm".len())))?
}

/// With the digits that tell multiples of `step` apart, on an axis that reaches `size`.
fn number(value: f64, step: f64, size: f64) -> String {
    let exponent = |x: f64| (x.abs().log10() + 1e-12).floor();
    if value == 0.0 {
        "0".to_owned()
    } else if (1e-3..1e7).contains(&size) {
        format!("{value:.*}", -exponent(step) as usize)
    } else {
        format!("{value:.*e}", (exponent(value) - exponent(step)) as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn ticks_are_round() {
        let labels = |ends: [f64; 2], kind| {
            let ticks = Scale::around(ends.into_iter(), 0.02).ticks(kind, 5);
            Vec::from_iter(ticks.into_iter().map(|tick| tick.1)).join(" ")
        };
        assert_eq!(labels([-0.25, 0.45], Ticks::Numbers), "-0.2 0 0.2 0.4");
        assert_eq!(labels([1.0, 3.0], Ticks::Counts(1870.0)), "1871 1872 1873");
        assert_eq!(labels([-5.0, -3.0], Ticks::Powers), "1e-5 0.0001 0.001");
        assert_eq!(labels([1.0, 3.0], Ticks::Dates(&["a", "b"])), "a b +1");
        let dates = "2001-11-30 2001-12-01 2001-12-02 2002-01-05 2002-02-01 2002-03-01";
        let dates = Vec::from_iter(dates.split(' '));
        let months = "2001-11 2001-12 2002-01 2002-02 2002-03";
        assert_eq!(labels([1.0, 6.0], Ticks::Dates(&dates)), months);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default() })]

        #[test]
        fn every_label_says_where_its_tick_is(
            a in POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO,
            b in prop_oneof![Just(f64::MAX), Just(f64::MIN), POSITIVE | NEGATIVE | NORMAL],
            closeness in -1..20,
        ) {
            let b = if closeness < 0 { b } else { a * (1.0 - 0.1f64.powi(closeness)) };
            let scale = Scale::around([a, b].into_iter(), 0.05);
            prop_assert!([a, b].iter().all(|&x| (0.0..=1.0).contains(&scale.share(x))));
            let ticks = scale.ticks(Ticks::Numbers, 5);
            prop_assert!((2..=6).contains(&ticks.len()), "{ticks:?}");
            for (value, label) in ticks {
                let error = scale.share(label.parse().unwrap()) - scale.share(value);
                prop_assert!(error.abs() < 1e-4, "{label} at {value}");
            }
        }
    }
}
