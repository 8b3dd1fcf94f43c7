//! Whether Markov chains have mixed.

use ndarray::{Array2, ArrayView2, Axis, concatenate, s};
use rustfft::FftPlannerScalar;
use rustfft::num_complex::Complex;
use statrs::distribution::{ContinuousCDF, Normal};

/// The diagnostics of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as in ArviZ and Stan.
/// They work on the ranks of the draws, with each chain split in two.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Convergence {
    /// How much wider all the chains are than each alone, in location or in spread. It should be
    /// below 1.01.
    pub r_hat: f64,
    /// How many independent draws would locate the centre as well.
    pub ess_bulk: f64,
    /// The same for the worse of the 5% and 95% quantiles.
    pub ess_tail: f64,
}

impl Convergence {
    /// From one quantity's draws, with a row for each chain. Chains that are shorter than 4, never
    /// move or are not finite show nothing: R-hat is then infinite, and the sizes are 1.
    pub fn of(draws: ArrayView2<f64>) -> Self {
        if shows_nothing(draws) {
            return Self {
                r_hat: f64::INFINITY,
                ess_bulk: 1.0,
                ess_tail: 1.0,
            };
        }
        let halves = split(draws);
        let (scores, median) = (normal_scores(&halves), quantile(halves.view(), 0.5));
        let folded = normal_scores(&halves.mapv(|x| (x - median).abs()));
        let [low, high] = [0.05, 0.95].map(|probability| {
            let limit = quantile(draws, probability);
            effective_size(&halves.mapv(|x| f64::from(x <= limit)))
        });
        Self {
            r_hat: r_hat(&scores).max(r_hat(&folded)),
            ess_bulk: effective_size(&scores),
            ess_tail: low.min(high),
        }
    }
}

/// How many independent draws would give as precise a mean.
pub(crate) fn mean_size(draws: ArrayView2<f64>) -> f64 {
    match shows_nothing(draws) {
        true => 1.0,
        false => effective_size(&split(draws)),
    }
}

fn shows_nothing(draws: ArrayView2<f64>) -> bool {
    let is_still = |half: ndarray::ArrayView1<f64>| half.iter().all(|&x| x == half[0]);
    draws.ncols() < 4
        || !draws.iter().all(|x| x.is_finite())
        || split(draws).rows().into_iter().all(is_still)
}

fn split(draws: ArrayView2<f64>) -> Array2<f64> {
    let (length, half) = (draws.ncols(), draws.ncols() / 2);
    concatenate![
        Axis(0),
        draws.slice(s![.., ..half]),
        draws.slice(s![.., length - half..])
    ]
}

fn sorted(draws: ArrayView2<f64>) -> Vec<f64> {
    let mut sorted = Vec::from_iter(draws.iter().copied());
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

fn quantile(draws: ArrayView2<f64>, probability: f64) -> f64 {
    let (sorted, place) = (sorted(draws), probability * (draws.len() - 1) as f64);
    let (below, above) = (sorted[place as usize], sorted[place.ceil() as usize]);
    below + place.fract() * (above - below)
}

/// The normal quantile of each draw's rank. Ties share their mean rank.
fn normal_scores(draws: &Array2<f64>) -> Array2<f64> {
    let (sorted, normal) = (sorted(draws.view()), Normal::standard());
    draws.mapv(|x| {
        let (below, through) = (
            sorted.partition_point(|&y| y < x),
            sorted.partition_point(|&y| y <= x),
        );
        normal.inverse_cdf(
            (0.5 * (below + through + 1) as f64 - 0.375) / (sorted.len() as f64 + 0.25),
        )
    })
}

/// The mean variance within a chain, and the estimate of the whole variance.
fn variances(chains: &Array2<f64>) -> (f64, f64) {
    let length = chains.ncols() as f64;
    let within = chains.var_axis(Axis(1), 1.0).sum() / chains.nrows() as f64;
    let between = (chains.sum_axis(Axis(1)) / length).var(1.0);
    (within, within * (length - 1.0) / length + between)
}

fn r_hat(chains: &Array2<f64>) -> f64 {
    let (within, whole) = variances(chains);
    (whole / within).sqrt()
}

/// By Geyer's (1992) initial monotone sequence of the sums of pairs of autocorrelations.
fn effective_size(chains: &Array2<f64>) -> f64 {
    let ((within, whole), count) = (variances(chains), chains.len() as f64);
    if whole == 0.0 {
        return count;
    }
    let covariances = autocovariances(chains);
    let correlation = |lag: usize| {
        if lag == 0 {
            1.0
        } else {
            1.0 - (within - covariances[lag]) / whole
        }
    };
    let pair = |lag: usize| correlation(lag) + correlation(lag + 1);
    let (mut lag, mut sum, mut least) = (0, 0.0, f64::INFINITY);
    while lag + 4 < chains.ncols() && pair(lag) > 0.0 {
        least = least.min(pair(lag));
        (sum, lag) = (sum + least, lag + 2);
    }
    let last = if pair(lag) >= 0.0 {
        correlation(lag)
    } else {
        correlation(lag).max(0.0)
    };
    count / (2.0 * sum + last - 1.0).max(1.0 / count.log10())
}

/// At each lag, the mean over the chains.
fn autocovariances(chains: &Array2<f64>) -> Vec<f64> {
    let padded = (2 * chains.ncols()).next_power_of_two();
    // The scalar transform rounds alike on every processor.
    let transform = FftPlannerScalar::new().plan_fft_forward(padded);
    let mut power = vec![Complex::from(0.0); padded];
    for chain in chains.rows() {
        let mean = chain.sum() / chain.len() as f64;
        let mut spectrum = Vec::from_iter(chain.iter().map(|x| Complex::from(x - mean)));
        spectrum.resize(padded, 0.0.into());
        transform.process(&mut spectrum);
        power
            .iter_mut()
            .zip(spectrum)
            .for_each(|(sum, term)| sum.re += term.norm_sqr());
    }
    transform.process(&mut power);
    power
        .iter()
        .map(|term| term.re / (padded as f64 * chains.len() as f64))
        .collect()
}
