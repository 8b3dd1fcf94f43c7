//! Exact weighted quantiles in two sweeps, however many are wanted. `kernels/quantiles.cl` is its twin.
//!
//! The first sweep makes a histogram of the masses, which tells the bin of each quantile. The second
//! collects the particles in those bins, and the quantiles are selected among them. Masses are
//! integers and bins keep the values' order, so the choice of bins changes no result.

use bytemuck::{Pod, Zeroable};

use crate::backend::Float;
use crate::{Error, Precision, Result};

/// Where a sample has both signs, the bins are even within this share of its range from 0.
const EVEN_SHARE: f64 = 1.0 / 16.0;

/// [`Self::COUNT`] neighbouring ranges of keys, of which the first and last have no outer end.
///
/// A key is a number's sign and the bits of its magnitude plus an offset, arranged to sort as the
/// numbers do. So bins widen in proportion to the distance from 0, which suits long tails.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Bins {
    /// The bits of the offset. It and the keys are as wide as the run's numbers.
    offset: u64,
    lowest_key: u64,
    /// Each bin holds 2^shift keys.
    shift: u64,
}

impl Bins {
    const BITS: u32 = 11;
    pub const COUNT: usize = 1 << Self::BITS;
    pub const SAMPLE: usize = 128;

    /// Bins that reach a little beyond the finite values of a sample.
    pub fn around(sample: &[f64], precision: Precision) -> Self {
        let finite = || sample.iter().copied().filter(|value| value.is_finite());
        let ends = [
            finite().min_by(f64::total_cmp),
            finite().max_by(f64::total_cmp),
        ];
        let [low, high] = ends.map(Option::unwrap_or_default);
        match precision {
            Precision::F32 => Self::between(low as f32, high as f32),
            Precision::F64 => Self::between(low, high),
        }
    }

    fn between<F: Float>(low: F, high: F) -> Self {
        let (zero, share) = (F::default(), F::constant(EVEN_SHARE));
        let offset = F::select(
            low <= zero && zero <= high,
            (high * share - low * share).abs(),
            zero,
        );
        let widen = |bits| F::from_bits(bits).top_bits() >> (64 - 8 * size_of::<F>());
        let [low, high] = [low, high].map(|end| widen(key(end, offset)));
        let width = high - low;
        let bits = u64::BITS - width.saturating_add(width / 4).leading_zeros();
        let shift = bits
            .min(8 * size_of::<F>() as u32)
            .saturating_sub(Self::BITS);
        Self {
            offset: widen(offset.to_bits()),
            lowest_key: (low + width / 2).saturating_sub((Self::COUNT as u64 / 2) << shift),
            shift: shift.into(),
        }
    }

    /// It works in the numbers' own width, so that it vectorises as well as they do.
    #[inline(always)]
    pub fn bin_of<F: Float>(self, x: F) -> u32 {
        let key = key(x.with_positive_nan(), F::from_bits(F::bits(self.offset)));
        let (lowest, last) = (F::bits(self.lowest_key), F::bits(Self::COUNT as u64 - 1));
        let bin = (key - lowest) >> self.shift as usize;
        let bin = F::select(
            F::bits_less(bin, last),
            F::from_bits(bin),
            F::from_bits(last),
        );
        F::select(F::bits_less(key, lowest), F::default(), bin).low_word()
    }
}

#[inline(always)]
fn key<F: Float>(x: F, offset: F) -> F::Bits {
    let sign_place = 8 * size_of::<F>() - 1;
    let magnitude = (x.abs() + offset).abs().to_bits() - offset.to_bits();
    (magnitude | F::bits(1 << sign_place)) ^ (F::bits(0) - (x.to_bits() >> sign_place))
}

/// A value, and the mass of some particles that hold it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    pub value: f64,
    pub mass: u64,
}

impl Candidate {
    pub fn new<F: Float>(value: F, mass: u64) -> Self {
        let value = value.into().with_positive_nan();
        Self { value, mass }
    }

    /// Adds the other's mass to its own if they hold the same value, and says whether they do.
    pub fn absorb(&mut self, other: Self) -> bool {
        let is_tie = self.value.to_bits() == other.value.to_bits();
        self.mass += u64::from(is_tie) * other.mass;
        is_tie
    }

    /// Sorts them, and leaves one for each value. It is quick on a few sorted lists, end to end.
    pub fn merge(candidates: &mut Vec<Self>) {
        candidates.sort_by_key(|candidate| candidate.value.rank());
        candidates.dedup_by(|later, earlier| earlier.absorb(*later));
    }
}

/// What a histogram tells of some quantiles.
pub(super) struct QuantileSearch {
    /// Whether each bin holds any of them.
    pub is_chosen: Vec<bool>,
    /// For each, the mass in the chosen bins that must lie at or below it. None if there is no mass.
    targets: Vec<Option<u64>>,
}

impl QuantileSearch {
    pub fn new(masses: &[u64], probabilities: &[f64]) -> Self {
        let through = running_sums(masses.iter().copied());
        let total = through[Bins::COUNT - 1];
        let mut is_chosen = vec![false; Bins::COUNT];
        let mut locate = |probability: f64| {
            let wanted = ((probability * total as f64).ceil() as u64).clamp(1, total);
            let bin = through.partition_point(|&sum| sum < wanted);
            is_chosen[bin] = true;
            (bin, wanted)
        };
        let places = Vec::from_iter(
            probabilities
                .iter()
                .map(|&p| (total > 0).then(|| locate(p))),
        );
        let left_out = running_sums(
            masses
                .iter()
                .zip(&is_chosen)
                .map(|(&mass, &is_chosen)| u64::from(!is_chosen) * mass),
        );
        let target =
            |place: Option<(usize, u64)>| place.map(|(bin, wanted)| wanted - left_out[bin]);
        let targets = places.into_iter().map(target).collect();
        Self { is_chosen, targets }
    }

    pub fn select(&self, mut candidates: Vec<Candidate>) -> Result<Vec<f64>> {
        Candidate::merge(&mut candidates);
        let through = running_sums(candidates.iter().map(|candidate| candidate.mass));
        let value_at = |target: u64| {
            let found = candidates.get(through.partition_point(|&sum| sum < target));
            let mismatch = || Error::Backend("its histograms do not add up".into());
            found.map(|candidate| candidate.value).ok_or_else(mismatch)
        };
        self.targets
            .iter()
            .map(|target| target.map_or(Ok(f64::NAN), value_at))
            .collect()
    }
}

fn running_sums(masses: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut total = 0;
    let add = |mass| {
        total += mass;
        total
    };
    masses.map(add).collect()
}
