//! Poisson and binomial quantiles, by which counts are drawn from one uniform each.
//!
//! A small mean is searched from 0. A larger one takes the floor of a normal expansion of the quantile
//! (Giles, "Algorithm 955", 2016; Giles and Beentjes, 2024). Each knows how far it may be off, and
//! where that leaves the count in doubt, the nearer tail of the CDF is summed.

use super::normal_quantile::{ROUGH_ERROR, normal_quantile, rough_normal_quantile};
use super::{
    Arithmetic, Flow, LN_SQRT_TAU, deviance, exp, ln, ln_1p, ln_normal, relative_weight,
    stirling_error,
};

/// The expansion's error bound holds from this mean.
const SMALLEST_EXPANDED_MEAN: f64 = 10.0;
/// A search looks whether it has ended after this many counts.
pub const COUNTS_PER_STRIDE: u8 = 4;
/// One search in 20,000 is longer at the largest mean, and is left in doubt.
pub const STRIDES: u8 = 6;

/// A family of counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Count {
    /// Its size is its mean, and it takes no probability.
    Poisson,
    Binomial,
}

impl Count {
    pub const ALL: [Self; 2] = [Self::Poisson, Self::Binomial];

    /// The function's name in OpenCL C, after `smc_`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Poisson => "poisson_quantile",
            Self::Binomial => "binomial_quantile",
        }
    }

    /// The least count whose CDF reaches the uniform draw `u`. It is NaN if an argument is out of
    /// range, or so large that counts would not be exact.
    #[inline(always)]
    pub fn quantile<A: Flow>(self, u: A, size: A, probability: A) -> A {
        match self {
            Self::Poisson => Inversion::<A, false>::new(u, size, probability).quantile(),
            Self::Binomial => Inversion::<A, true>::new(u, size, probability).quantile(),
        }
    }
}

/// One quantile to be found. A binomial counts its rarer outcome.
#[derive(Clone, Copy)]
pub struct Inversion<A: Arithmetic, const IS_BINOMIAL: bool> {
    u: A,
    /// 1 - u, which is exact for a uniform draw.
    upper: A,
    size: A,
    p: A,
    mean: A,
    is_flipped: A::Mask,
}

/// A count that may be wrong.
#[derive(Clone, Copy)]
pub struct Guess<A: Arithmetic> {
    pub count: A,
    pub is_sure: A::Mask,
}

/// What a search holds at a count: the count, its probability, and by how much u exceeds its CDF
/// and the rounding error of that.
pub type SearchState<A> = [A; 3];

/// P(k) / P(k - 1) = `slope` / k + `offset`.
#[derive(Clone, Copy)]
pub struct Ratio<A> {
    pub slope: A,
    pub offset: A,
}

#[inline(always)]
fn number<A: Arithmetic>(value: f64) -> A {
    A::constant(value)
}

impl<A: Arithmetic> Ratio<A> {
    /// Takes a search over the counts after `first`, as far as it needs to go.
    #[inline(always)]
    pub fn stride(self, [mut count, mut mass, mut excess]: SearchState<A>, first: u8) -> [A; 3] {
        let mut k = first;
        while k < first + COUNTS_PER_STRIDE {
            k += 1;
            let goes_on = number::<A>(0.0).less(excess);
            mass = mass * self.slope.mul_add(number(1.0 / f64::from(k)), self.offset);
            excess = excess - A::select(goes_on, mass, number(0.0));
            count = count + A::select(goes_on, number(1.0), number(0.0));
        }
        [count, mass, excess]
    }
}

impl<A: Arithmetic, const IS_BINOMIAL: bool> Inversion<A, IS_BINOMIAL> {
    #[inline(always)]
    pub fn new(u: A, size: A, probability: A) -> Self {
        let (upper, is_flipped) = (number::<A>(1.0) - u, number::<A>(0.5).less(probability));
        if !IS_BINOMIAL {
            return Self {
                u,
                upper,
                size,
                p: number(0.0),
                mean: size,
                is_flipped,
            };
        }
        let p = A::select(is_flipped, number::<A>(1.0) - probability, probability);
        Self {
            u: A::select(is_flipped, upper, u),
            upper: A::select(is_flipped, u, upper),
            size,
            p,
            mean: size * p,
            is_flipped,
        }
    }

    #[inline(always)]
    pub fn is_valid(self) -> A::Mask {
        let (size, last_exact) = (self.size, 2.0 / A::PRECISION.epsilon());
        match IS_BINOMIAL {
            true => {
                size.abs().floor().equals(size)
                    & size.less_or_equal(number(last_exact))
                    & number::<A>(0.0).less_or_equal(self.p)
            }
            // The margin is 41 standard deviations at the limit of f32.
            false => {
                number::<A>(0.0).less_or_equal(size)
                    & (size * number(1.01)).less_or_equal(number(last_exact))
            }
        }
    }

    /// True for most draws of a tiny mean, since P(X > 0) is at most the mean.
    #[inline(always)]
    pub fn is_plainly_zero(self) -> A::Mask {
        self.mean.less_or_equal(self.upper)
    }

    #[inline(always)]
    pub fn is_searched(self) -> A::Mask {
        self.mean.less(number(SMALLEST_EXPANDED_MEAN))
    }

    /// The draw, from the count of the rarer outcome.
    #[inline(always)]
    pub fn outcome(self, count: A) -> A {
        match IS_BINOMIAL {
            true => A::select(self.is_flipped, self.size - count, count),
            false => count,
        }
    }

    /// A bound on the rounding error of a search's CDF.
    #[inline(always)]
    fn search_error(self) -> A {
        let epsilon = A::PRECISION.epsilon();
        self.mean
            .mul_add(number(6.0 * epsilon), number(4.0 * epsilon))
    }

    #[inline(always)]
    pub fn start_search(self) -> (SearchState<A>, Ratio<A>) {
        let (ln_none, ratio) = if IS_BINOMIAL {
            let q = number::<A>(1.0) - self.p;
            let (inverse, rounded_away) = (number::<A>(1.0) / q, number::<A>(1.0) - q - self.p);
            let odds = self.p * inverse;
            let ratio = Ratio {
                slope: self.size.mul_add(odds, odds),
                offset: -odds,
            };
            (
                self.size * rounded_away.mul_add(inverse, ln_normal(q)),
                ratio,
            )
        } else {
            (
                -self.mean,
                Ratio {
                    slope: self.mean,
                    offset: number(0.0),
                },
            )
        };
        let none = relative_weight(ln_none);
        (
            [number(0.0), none, self.u - none - self.search_error()],
            ratio,
        )
    }

    #[inline(always)]
    pub fn end_search(self, [count, _, excess]: SearchState<A>) -> Guess<A> {
        let is_sure = excess.less(self.search_error() * number(-2.0));
        Guess { count, is_sure }
    }

    /// The expansion at a quantile that is cheap to compute.
    #[inline(always)]
    pub fn expand_roughly(self) -> Guess<A> {
        let (w, is_central) = rough_normal_quantile(self.u);
        let is_rough = A::PRECISION.epsilon() < ROUGH_ERROR / 100.0;
        let Guess { count, is_sure } = self.expand(w, is_rough.then_some(ROUGH_ERROR));
        Guess {
            count,
            is_sure: is_sure & is_central,
        }
    }

    /// Four terms in powers of 1 / sd, at the normal quantile `w`, which may have a relative error.
    #[inline(always)]
    fn expand(self, w: A, w_error: Option<f64>) -> Guess<A> {
        let (p, square, whole) = (self.p, w * w, self.mean.floor());
        let quartic = square.mul_add(number(3.0 / 1620.0), number(7.0 / 1620.0));
        let quartic = quartic.mul_add(square, number(-16.0 / 1620.0));
        // The whole part of the mean is kept apart, so that it does not round the rest away.
        let (variance, rest_of_mean, [second, third, fourth]) = if IS_BINOMIAL {
            let q = number::<A>(1.0) - p;
            let (skew, pq) = (q - p, p * q);
            let second = skew.mul_add(
                square * number(1.0 / 6.0),
                p.mul_add(number(1.0 / 3.0), number(1.0 / 3.0)),
            );
            let third = (pq.mul_add(number(-2.0 / 72.0), number(-1.0 / 72.0)))
                .mul_add(square, pq.mul_add(number(14.0 / 72.0), number(-2.0 / 72.0)));
            let fourth = skew * (pq + number(2.0)) * quartic;
            (
                self.mean * q,
                self.size.mul_add(p, -whole),
                [second, third, fourth],
            )
        } else {
            let second = square.mul_add(number(1.0 / 6.0), number(1.0 / 3.0));
            let third = square.mul_add(number(-1.0 / 72.0), number(-2.0 / 72.0));
            (
                self.mean,
                self.mean - whole,
                [second, third, quartic + quartic],
            )
        };
        let sd = variance.sqrt();
        let (inverse, first) = (number::<A>(1.0) / sd, sd * w);
        let small = fourth
            .mul_add(inverse, third * w)
            .mul_add(inverse, second + rest_of_mean);
        let x = first + small;

        // The terms left out come to at most 85% of this, over the grid of the tests.
        let growth = square.mul_add(number(0.0008), number(0.004)) * square;
        let error = growth.mul_add(square, number(0.02)) * (inverse * inverse * inverse);
        let margin = w_error.map_or(error, |relative| {
            first.abs().mul_add(number(relative), error)
        });
        let count = (x + margin).floor();
        // Summing would be no more accurate than an error below the rounding of x, and far longer.
        let is_sure =
            count.less_or_equal(x - margin) | margin.less(sd * number(A::PRECISION.epsilon()));
        let count = whole + count;
        let count = A::select(count.less(number(0.0)), number(0.0), count);
        Guess {
            count: self.within_size(count),
            is_sure,
        }
    }

    #[inline(always)]
    fn within_size(self, count: A) -> A {
        match IS_BINOMIAL {
            true => A::select(self.size.less(count), self.size, count),
            false => count,
        }
    }
}

impl<A: Flow, const IS_BINOMIAL: bool> Inversion<A, IS_BINOMIAL> {
    #[inline(always)]
    pub fn quantile(self) -> A {
        let is_valid = self.is_valid();
        let [count] = A::branch(
            self.is_plainly_zero() | !is_valid,
            #[inline(always)]
            || [A::select(is_valid, number(0.0), number(f64::NAN))],
            #[inline(always)]
            || {
                let [count, doubt] = A::branch(
                    self.is_searched(),
                    #[inline(always)]
                    || self.search().with_doubt(),
                    #[inline(always)]
                    || self.expand_roughly().with_doubt(),
                );
                A::branch(
                    doubt.equals(number(0.0)),
                    || [count],
                    #[inline(always)]
                    || [self.settle(count)],
                )
            },
        );
        self.outcome(count)
    }

    #[inline(always)]
    fn search(self) -> Guess<A> {
        let (start, ratio) = self.start_search();
        // Nested, so that a search that has ended skips all the strides after it at once.
        macro_rules! strides {
            ($state:ident;) => { $state };
            ($state:ident; $stride:literal $($later:literal)*) => {
                A::branch(number::<A>(0.0).less($state[2]), #[inline(always)] || {
                    let state = ratio.stride($state, $stride * COUNTS_PER_STRIDE);
                    strides!(state; $($later)*)
                }, || $state)
            };
        }
        const { assert!(STRIDES == 6) };
        self.end_search(strides!(start; 0 1 2 3 4 5))
    }

    /// The count, where the quick ways leave it in doubt.
    #[inline(always)]
    fn settle(self, count: A) -> A {
        let [count, doubt] = A::branch(
            self.is_searched(),
            || [self.within_size(count), number(1.0)],
            #[inline(always)]
            || self.expand(normal_quantile(self.u), None).with_doubt(),
        );
        A::branch(
            doubt.equals(number(0.0)),
            || [count],
            #[inline(always)]
            || [self.walk_from(count)],
        )[0]
    }

    /// Sums the tail that u lies in from a count near the answer, and then walks to the answer.
    #[inline(always)]
    fn walk_from(self, count: A) -> A {
        let (zero, one) = (number::<A>(0.0), number::<A>(1.0));
        let odds = self.p / (one - self.p);
        // k P(k) / P(k - 1)
        let rate = |k: A| match IS_BINOMIAL {
            true => (self.size - k + one) * odds,
            false => self.mean,
        };
        let (mass, is_lower) = (self.probability(count), self.u.less(number(0.5)));
        let negligible = A::select(is_lower, self.u, self.upper) * number(A::PRECISION.epsilon())
            / (self.mean.sqrt() + number(4.0));
        // One loop serves both tails, so that neighbouring work-items take it together.
        let [.., tail] = A::repeat_while(
            [A::select(is_lower, count, count + one), mass, zero],
            |[_, term, _]| negligible.less(term),
            #[inline(always)]
            |[k, term, tail]| {
                let ratio = A::select(is_lower, k, rate(k)) / A::select(is_lower, rate(k), k);
                let term = term * ratio;
                [k + A::select(is_lower, -one, one), term, tail + term]
            },
        );
        let excess = A::select(is_lower, self.u - tail - mass, tail - self.upper);
        let state = A::repeat_while(
            [count, mass, excess],
            |[k, mass, excess]| zero.less(excess) & zero.less(mass * rate(k + one)),
            #[inline(always)]
            |[k, mass, excess]| {
                let next = mass * rate(k + one) / (k + one);
                [k + one, next, excess - next]
            },
        );
        A::repeat_while(
            state,
            |[k, mass, excess]| (excess + mass).less_or_equal(zero) & zero.less(k),
            #[inline(always)]
            |[k, mass, excess]| [k - one, mass * k / rate(k), excess + mass],
        )[0]
    }

    /// In Loader's saddle-point form, where no large terms cancel.
    #[inline(always)]
    fn probability(self, count: A) -> A {
        let (zero, one) = (number::<A>(0.0), number::<A>(1.0));
        let side = |count: A, mean: A, shortfall: A| {
            let inverse = one / count;
            deviance(mean * inverse, shortfall * inverse).mul_add(count, stirling_error(count))
        };
        if !IS_BINOMIAL {
            let inner = ln(count).mul_add(number(-0.5), number(-LN_SQRT_TAU))
                - side(count, self.mean, self.mean - count);
            return exp(A::select(count.equals(zero), -self.mean, inner));
        }
        let (n, p, failures) = (self.size, self.p, self.size - count);
        let [logarithm] = A::branch(
            count.equals(zero) | failures.equals(zero),
            #[inline(always)]
            || [n * A::select(count.equals(zero), ln_1p(-p), ln(p))],
            #[inline(always)]
            || {
                let shortfall = n.mul_add(p, -count);
                let constant = stirling_error(n) - number(LN_SQRT_TAU);
                [ln(n / (count * failures)).mul_add(number(0.5), constant)
                    - side(count, self.mean, shortfall)
                    - side(failures, n - self.mean, -shortfall)]
            },
        );
        exp(logarithm)
    }
}

impl<A: Arithmetic> Guess<A> {
    /// The count, and 1 if it is in doubt.
    #[inline(always)]
    fn with_doubt(self) -> [A; 2] {
        [
            self.count,
            A::select(self.is_sure, number(0.0), number(1.0)),
        ]
    }
}
