//! Holds the quantiles by which counts are drawn to their exact CDFs.

use smc_core::Precision;
use smc_core::backend::Float;
use smc_core::math::Count;
use smc_core::random::{Key, uniform};

/// Both tails at every count that a draw can give, summed from the ratios of the probabilities alone.
struct Exact {
    first: f64,
    /// P(X <= k) and P(X > k), from k = `first`.
    tails: Vec<[f64; 2]>,
}

impl Exact {
    fn new(family: Count, size: f64, p: f64) -> Self {
        let (mode, last) = match family {
            Count::Poisson => (size.floor(), f64::INFINITY),
            Count::Binomial => ((size * p).round(), size),
        };
        let ratio = |k: f64| match family {
            Count::Poisson => size / k,
            Count::Binomial => (size - k + 1.0) * p / (k * (1.0 - p)),
        };
        let side = |next: &dyn Fn(f64, f64) -> Option<(f64, f64)>| {
            let counts = std::iter::successors(Some((mode, 1.0)), |&(k, mass)| next(k, mass));
            Vec::from_iter(
                counts
                    .map(|(_, mass)| mass)
                    .take_while(|&mass| mass > 1e-32),
            )
        };
        let below = side(&|k, mass| (k > 0.0).then(|| (k - 1.0, mass / ratio(k))));
        let above = side(&|k, mass| (k < last).then(|| (k + 1.0, mass * ratio(k + 1.0))));
        let masses = Vec::from_iter(below.iter().rev().chain(&above[1..]).copied());
        let (total, mut sum): (f64, f64) = (masses.iter().sum(), 0.0);
        let mut tails = Vec::from_iter(masses.iter().map(|mass| {
            sum += mass;
            [sum / total, 0.0]
        }));
        sum = 0.0;
        for (tails, mass) in tails.iter_mut().zip(&masses).rev() {
            tails[1] = sum / total;
            sum += mass;
        }
        Self {
            first: mode + 1.0 - below.len() as f64,
            tails,
        }
    }

    /// By how much u exceeds P(X <= k), as a share of the nearer tail.
    fn excess(&self, u: f64, k: f64) -> f64 {
        let [lower, upper] = match k < self.first {
            true => [0.0, 1.0],
            false => *self
                .tails
                .get((k - self.first) as usize)
                .unwrap_or(&[1.0, 0.0]),
        };
        if u < 0.5 {
            1.0 - lower / u
        } else {
            upper / (1.0 - u) - 1.0
        }
    }

    /// Uniform draws at all distances from the steps of the CDF, the rarest draws, and random ones.
    fn probes<F: Float>(&self) -> Vec<F> {
        let cell = F::PRECISION.epsilon();
        let steps = self.tails.iter().step_by(1 + self.tails.len() / 120);
        let distances = (0..12).flat_map(|k| [0.1f64.powi(k), -0.1f64.powi(k)]);
        let near = steps.flat_map(|&[lower, upper]| {
            distances.clone().map(move |distance| match lower < 0.5 {
                true => lower * (1.0 + distance / 3.0),
                false => 1.0 - upper * (1.0 + distance / 3.0),
            })
        });
        let on_grid = |u: f64| ((u / cell).floor().clamp(0.0, 1.0 / cell - 1.0) + 0.5) * cell;
        let key = Key::new(1, self.tails.len() as u64);
        let random =
            (0..300).map(|k| uniform::<f64>(std::num::Wrapping(key.philox_pair([k, 0, 0, 0])[0])));
        near.chain(random)
            .chain([0.0, 1.0])
            .map(|u| F::constant(on_grid(u)))
            .collect()
    }
}

/// The furthest that any probe lies outside the step of the count that it gives, as a share of its tail.
fn worst_error<F: Float>(family: Count, size: f64, p: f64) -> f64 {
    let (size, p) = (F::constant(size), F::constant(p));
    let exact = Exact::new(family, size.into(), p.into());
    let error = |u: F| {
        let (k, u): (f64, f64) = (family.quantile(u, size, p).into(), u.into());
        assert_eq!(k, k.floor().abs(), "{family:?} at {u}");
        exact.excess(u, k).max(-exact.excess(u, k - 1.0))
    };
    exact.probes().into_iter().map(error).fold(0.0, f64::max)
}

fn check_grid<F: Float>(means: impl Iterator<Item = f64>, tolerance: f64) {
    let mut worst = 0.0f64;
    for mean in means {
        let trials =
            [1.001, 1.1, 1.9, 2.0, 2.3, 3.0, 6.0, 40.0, 1e5].map(|each| (mean * each).ceil());
        let binomials = trials
            .into_iter()
            .filter(|&n| n <= 2.0 / F::PRECISION.epsilon());
        let binomials = binomials.map(|n| (Count::Binomial, n, mean / n));
        for (family, size, p) in binomials.chain([(Count::Poisson, mean, 0.0)]) {
            let error = worst_error::<F>(family, size, p);
            assert!(
                error < tolerance,
                "{family:?}({size}, {p}) in {:?}: {error:e}",
                F::PRECISION
            );
            worst = worst.max(error);
        }
    }
    println!("{:?}: {worst:.1e}", F::PRECISION);
}

fn usual_means() -> impl Iterator<Item = f64> {
    let small = (0..30).map(|k| 1e-9 * 2.1f64.powi(k));
    let around_the_switch = (0..70)
        .map(|k| 3.0 + 0.37 * f64::from(k))
        .chain([9.999, 10.0]);
    small
        .chain(around_the_switch)
        .chain((0..30).map(|k| 30.0 * 1.33f64.powi(k)))
}

#[test]
fn quantiles_match_the_exact_cdfs_in_f32() {
    check_grid::<f32>(usual_means().chain([1e6, 8e6, 1.6e7]), 1e-5);
}

#[test]
fn quantiles_match_the_exact_cdfs_in_f64() {
    check_grid::<f64>(usual_means(), 1e-12);
    // Here the exact sums are themselves the less accurate.
    check_grid::<f64>([1e6, 3e7, 1e9].into_iter(), 1e-10);
}

fn check_edges<F: Float>() {
    let last_exact = 2.0 / F::PRECISION.epsilon();
    let quantile = |family: Count, u, size, p| -> f64 {
        family
            .quantile(F::constant(u), F::constant(size), F::constant(p))
            .into()
    };
    let rarest = F::PRECISION.epsilon() / 2.0;
    for u in [rarest, 0.3, 1.0 - rarest] {
        assert_eq!(quantile(Count::Poisson, u, 0.0, 0.0), 0.0);
        assert_eq!(quantile(Count::Binomial, u, 0.0, 0.4), 0.0);
        assert_eq!(quantile(Count::Binomial, u, last_exact, 0.0), 0.0);
        assert_eq!(quantile(Count::Binomial, u, last_exact, 1.0), last_exact);
        let sds = (quantile(Count::Binomial, u, last_exact, 0.5) - last_exact / 2.0)
            / (last_exact / 4.0).sqrt();
        let expected = match (u, F::PRECISION) {
            (0.3, _) => -0.5244,
            (_, Precision::F32) => 5.2947f64.copysign(u - 0.5),
            (_, Precision::F64) => 8.2095f64.copysign(u - 0.5),
        };
        assert!((sds - expected).abs() < 1e-3, "{u}: {sds}");
        for mean in [-1e-30, f64::NAN, f64::INFINITY, last_exact] {
            assert!(quantile(Count::Poisson, u, mean, 0.0).is_nan());
        }
        for n in [-1.0, 2.5, f64::NAN, f64::INFINITY, 2.0 * last_exact] {
            assert!(quantile(Count::Binomial, u, n, 0.3).is_nan());
        }
        for p in [-1e-30, 1.001, f64::NAN, f64::INFINITY] {
            assert!(quantile(Count::Binomial, u, 7.0, p).is_nan());
        }
    }
}

#[test]
fn the_ends_of_the_ranges_give_counts_and_beyond_them_is_nan() {
    check_edges::<f32>();
    check_edges::<f64>();
}
