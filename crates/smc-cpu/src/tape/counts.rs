//! The instruction for a count's quantile: the parts of smc-core's `Inversion`, each over the lanes
//! that need it.

use smc_core::backend::Float;
use smc_core::math::Count;
use smc_core::math::counts::{COUNTS_PER_STRIDE, Guess, Inversion, Ratio, STRIDES};

use super::BLOCK;
use super::registers::LaneSource;
use super::selection::{Selection, Tally, count_where};
use crate::simd::{Aligned, Simd, padded};

/// What stands in a lane that has yet to get its count.
const IN_DOUBT: f64 = -1.0;
const TO_SEARCH: f64 = -2.0;
const TO_EXPAND: f64 = -3.0;
/// Finishing one lane alone costs as much as a stride of this many.
const LANES_PER_STRAGGLER: usize = 128;

type Lanes<F> = Aligned<F, BLOCK>;
/// The uniforms, the sizes and the probabilities.
type Arguments<'a, F> = [&'a [F]; 3];

/// One thread's buffers.
#[derive(Default)]
pub(super) struct Counter<F: Float> {
    /// The arguments that are the same in all lanes.
    filled: [Lanes<F>; 3],
    selection: Selection,
    packed: [Lanes<F>; 3],
    counts: Lanes<F>,
    searches: [Lanes<F>; 4],
}

impl<F: Float> Counter<F> {
    /// Sets the first `count` lanes of `out`, which is padded.
    pub fn quantiles(
        &mut self,
        simd: Simd,
        family: Count,
        out: &mut [F],
        count: usize,
        sources: [LaneSource<F>; 3],
    ) {
        match family {
            Count::Poisson => self.run::<false>(simd, out, count, sources),
            Count::Binomial => self.run::<true>(simd, out, count, sources),
        }
    }

    fn run<const IS_BINOMIAL: bool>(
        &mut self,
        simd: Simd,
        out: &mut [F],
        count: usize,
        sources: [LaneSource<F>; 3],
    ) {
        let mut arguments: Arguments<F> = [&[]; 3];
        for ((argument, source), filled) in arguments.iter_mut().zip(sources).zip(&mut self.filled)
        {
            *argument = match source {
                LaneSource::Lanes(lanes) => &lanes[..out.len()],
                LaneSource::Scalar(number) => {
                    simd.generate(&mut filled.0[..out.len()], move |_| number);
                    &filled.0[..out.len()]
                }
            };
        }
        classify::<F, IS_BINOMIAL>(simd, out, arguments);
        out[count..].fill(F::default());

        for part in [TO_SEARCH, TO_EXPAND] {
            let needs_it = move |x: F| x.equals(F::constant(part));
            let mut guess = |counts: &mut [F], arguments: Arguments<F>| match part == TO_SEARCH {
                true => search::<F, IS_BINOMIAL>(simd, counts, arguments, &mut self.searches),
                false => expand::<F, IS_BINOMIAL>(simd, counts, arguments),
            };
            let needing = count_where(simd, out, needs_it);
            if needing == 0 {
                continue;
            }
            if needing == count {
                guess(out, arguments);
                break;
            }
            // Packing a lane costs about as much as computing one in f32.
            if needing * 16 > count * (4 + size_of::<F>()) {
                let counts = &mut self.counts.0[..out.len()];
                guess(counts, arguments);
                simd.run(
                    #[inline(always)]
                    || {
                        for (out, &count) in out.iter_mut().zip(&*counts) {
                            *out = F::select(needs_it(*out), count, *out);
                        }
                    },
                );
                continue;
            }
            self.selection.select(simd, out, count, needs_it);
            for (argument, packed) in arguments.iter().zip(&mut self.packed) {
                self.selection.pack(argument, &mut packed.0);
                packed.0[needing..padded(needing)].fill(F::default());
            }
            let counts = &mut self.counts.0[..padded(needing)];
            guess(counts, self.packed.each_ref().map(|packed| &packed.0[..]));
            self.selection.unpack(counts, out);
        }

        (self.selection).select(simd, out, count, |x| x.less(F::default()));
        let [u, size, p] = arguments;
        simd.run(
            #[inline(always)]
            || {
                for lane in self.selection.lanes().iter().map(|&lane| usize::from(lane)) {
                    out[lane] =
                        Inversion::<F, IS_BINOMIAL>::new(u[lane], size[lane], p[lane]).quantile();
                }
            },
        );
    }
}

/// Sets each lane of `out` from its inversion and its old value.
#[inline(always)]
fn for_each_lane<F: Float, const IS_BINOMIAL: bool>(
    simd: Simd,
    out: &mut [F],
    [u, size, p]: Arguments<F>,
    mut value: impl FnMut(usize, Inversion<F, IS_BINOMIAL>, F) -> F,
) {
    simd.run(
        #[inline(always)]
        move || {
            let length = out.len().min(BLOCK);
            let (u, size, p) = (&u[..length], &size[..length], &p[..length]);
            for lane in 0..length {
                out[lane] = value(
                    lane,
                    Inversion::new(u[lane], size[lane], p[lane]),
                    out[lane],
                );
            }
        },
    );
}

#[inline(always)]
fn unless_in_doubt<F: Float, const IS_BINOMIAL: bool>(
    inversion: Inversion<F, IS_BINOMIAL>,
    guess: Guess<F>,
) -> F {
    F::select(
        guess.is_sure,
        inversion.outcome(guess.count),
        F::constant(IN_DOUBT),
    )
}

fn classify<F: Float, const IS_BINOMIAL: bool>(simd: Simd, out: &mut [F], arguments: Arguments<F>) {
    for_each_lane::<F, IS_BINOMIAL>(
        simd,
        out,
        arguments,
        #[inline(always)]
        |_, inversion, _| {
            let part = F::select(
                inversion.is_searched(),
                F::constant(TO_SEARCH),
                F::constant(TO_EXPAND),
            );
            let count = F::select(
                inversion.is_plainly_zero(),
                inversion.outcome(F::default()),
                part,
            );
            F::select(inversion.is_valid(), count, F::constant(f64::NAN))
        },
    );
}

fn expand<F: Float, const IS_BINOMIAL: bool>(simd: Simd, out: &mut [F], arguments: Arguments<F>) {
    for_each_lane::<F, IS_BINOMIAL>(
        simd,
        out,
        arguments,
        #[inline(always)]
        |_, inversion, _| unless_in_doubt(inversion, inversion.expand_roughly()),
    );
}

fn search<F: Float, const IS_BINOMIAL: bool>(
    simd: Simd,
    counts: &mut [F],
    arguments: Arguments<F>,
    buffers: &mut [Lanes<F>; 4],
) {
    let [masses, excesses, slopes, offsets] = buffers.each_mut().map(|lanes| &mut lanes.0);
    for_each_lane::<F, IS_BINOMIAL>(
        simd,
        counts,
        arguments,
        #[inline(always)]
        |lane, inversion, _| {
            let ([count, mass, excess], ratio) = inversion.start_search();
            // The other lanes must neither prolong the search nor slow it with subnormal numbers.
            let excess = F::select(inversion.is_searched(), excess, F::default());
            (masses[lane], excesses[lane]) = (
                F::select(F::default().less(excess), mass, F::default()),
                excess,
            );
            (slopes[lane], offsets[lane]) = (ratio.slope, ratio.offset);
            count
        },
    );
    let length = counts.len().min(BLOCK);
    for stride in 0..STRIDES {
        let going = simd.run(
            #[inline(always)]
            || {
                let mut going = Tally::<F>::default();
                for lane in 0..length {
                    let ratio = Ratio {
                        slope: slopes[lane],
                        offset: offsets[lane],
                    };
                    let state = [counts[lane], masses[lane], excesses[lane]];
                    let [count, mass, excess] = ratio.stride(state, stride * COUNTS_PER_STRIDE);
                    let goes_on = F::default().less(excess);
                    (counts[lane], excesses[lane]) = (count, excess);
                    masses[lane] = F::select(goes_on, mass, F::default());
                    going.add(goes_on);
                }
                going.total()
            },
        );
        if going * LANES_PER_STRAGGLER <= length {
            break;
        }
    }
    for_each_lane::<F, IS_BINOMIAL>(
        simd,
        counts,
        arguments,
        #[inline(always)]
        |lane, inversion, count| {
            unless_in_doubt(
                inversion,
                inversion.end_search([count, masses[lane], excesses[lane]]),
            )
        },
    );
}
