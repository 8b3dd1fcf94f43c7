//! The values that a parameter may take.

use std::fmt;

use smc_core::Precision;

/// The range of a parameter: an interval, open or closed at each end, of real or whole numbers.
///
/// ```
/// use smc_model::Bounds;
///
/// let correlation = Bounds::FINITE.above(-1.0).below(1.0);
/// assert_eq!(correlation.to_string(), "in (-1, 1)");
/// assert_eq!(Bounds::POSITIVE.whole().to_string(), "a whole number in (0, inf)");
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    low: End,
    high: End,
    pub(crate) whole: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct End {
    at: f64,
    closed: bool,
}

impl End {
    const fn new(at: f64, closed: bool) -> Self {
        let closed = closed && at.is_finite();
        Self { at, closed }
    }
}

impl Bounds {
    /// Any finite number.
    pub const FINITE: Self = Self {
        low: End::new(f64::NEG_INFINITY, false),
        high: End::new(f64::INFINITY, false),
        whole: false,
    };
    /// (0, inf)
    pub const POSITIVE: Self = Self::FINITE.above(0.0);
    /// [0, inf)
    pub const NON_NEGATIVE: Self = Self::FINITE.at_least(0.0);
    /// \[0, 1\]
    pub const PROBABILITY: Self = Self::NON_NEGATIVE.at_most(1.0);

    /// Sets an open lower end.
    pub const fn above(mut self, low: f64) -> Self {
        self.low = End::new(low, false);
        self
    }

    /// Sets a closed lower end.
    pub const fn at_least(mut self, low: f64) -> Self {
        self.low = End::new(low, true);
        self
    }

    /// Sets an open upper end.
    pub const fn below(mut self, high: f64) -> Self {
        self.high = End::new(high, false);
        self
    }

    /// Sets a closed upper end.
    pub const fn at_most(mut self, high: f64) -> Self {
        self.high = End::new(high, true);
        self
    }

    /// Allows whole numbers only.
    pub const fn whole(mut self) -> Self {
        self.whole = true;
        self
    }

    pub(crate) fn ends(self) -> [f64; 2] {
        [self.low.at, self.high.at]
    }

    /// Whether `value` is in range, once it and the ends are rounded to `precision`.
    pub(crate) fn contains(self, value: f64, precision: Precision) -> bool {
        let [low, value, high] = [self.low.at, value, self.high.at].map(|x| precision.round(x));
        value.is_finite()
            && (low < value || self.low.closed && low == value)
            && (value < high || self.high.closed && value == high)
            && (!self.whole || value.fract() == 0.0)
    }
}

/// Completes the sentence "it must be ...".
impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::FINITE {
            return f.pad("finite");
        }
        let kind = if self.whole { "a whole number " } else { "" };
        let open = if self.low.closed { '[' } else { '(' };
        let close = if self.high.closed { ']' } else { ')' };
        let (low, high) = (self.low.at, self.high.at);
        f.pad(&format!("{kind}in {open}{low}, {high}{close}"))
    }
}
