//! The arithmetic instructions: one vectorised loop for each function and mix of operand kinds.

use smc_core::backend::Float;
use smc_core::graph::{Table, index_below};
use smc_core::math::{Binary, BinaryVisitor, UnaryVisitor};

use super::counts::Counter;
use super::registers::LaneSource;
use super::{Compute, StepInputs};
use crate::simd::{Simd, padded};

/// Binds each name to a function of the lane, in a branch of its own for each mix of kinds.
macro_rules! for_each_kind {
    ($length:expr, [] $body:expr) => { $body };
    ($length:expr, [$first:ident $($rest:ident)*] $body:expr) => {
        match $first {
            LaneSource::Lanes(lanes) => {
                let lanes = &lanes[..$length];
                let $first = move |lane: usize| lanes[lane];
                for_each_kind!($length, [$($rest)*] $body)
            }
            LaneSource::Scalar(number) => {
                let $first = move |_: usize| number;
                for_each_kind!($length, [$($rest)*] $body)
            }
        }
    };
}

/// Slicing inside the vectorised function lets the compiler drop the bounds checks.
macro_rules! lanewise {
    ($simd:expr, $out:expr, [$($source:ident)*], |$lane:ident| $value:expr) => {{
        let out = $out;
        $simd.run(#[inline(always)] move || {
            let length = out.len();
            for_each_kind!(length, [$($source)*] {
                for $lane in 0..length {
                    out[$lane] = $value;
                }
            })
        })
    }};
}

struct Apply<'a, F, Sources> {
    simd: Simd,
    out: &'a mut [F],
    sources: Sources,
}

impl<F: Float> UnaryVisitor<F> for Apply<'_, F, &[F]> {
    #[inline(always)]
    fn visit(self, function: impl Fn(F) -> F + Copy) {
        self.simd.map(self.out, self.sources, function);
    }
}

impl<F: Float> BinaryVisitor<F> for Apply<'_, F, (LaneSource<'_, F>, LaneSource<'_, F>)> {
    #[inline(always)]
    fn visit(self, function: impl Fn(F, F) -> F + Copy) {
        let (x, y) = self.sources;
        lanewise!(self.simd, self.out, [x y], |lane| function(x(lane), y(lane)));
    }
}

impl<T: Copy> Compute<T> {
    pub(super) fn on_lanes<'a, F: Float>(
        &self,
        inputs: &StepInputs<F>,
        counter: &mut Counter<F>,
        (out, count): (&mut [F], usize),
        source: impl Fn(T) -> LaneSource<'a, F>,
    ) {
        let (simd, tables, out) = (inputs.simd, inputs.tables, &mut out[..padded(count)]);
        match *self {
            Self::Copy(x) => copy(simd, out, source(x)),
            Self::Unary(function, x) => match source(x) {
                LaneSource::Lanes(sources) => function.accept(Apply { simd, out, sources }),
                LaneSource::Scalar(x) => out.fill(function.apply(x)),
            },
            Self::Binary(function, x, y) => match (source(x), source(y)) {
                (x, LaneSource::Scalar(y)) if function == Binary::Pow && y == F::constant(1.0) => {
                    copy(simd, out, x)
                }
                sources => function.accept(Apply { simd, out, sources }),
            },
            Self::MulAdd(x, y, z) => {
                let (x, y, z) = (source(x), source(y), source(z));
                lanewise!(simd, out, [x y z], |lane| x(lane).mul_add(y(lane), z(lane)));
            }
            Self::Select(condition, yes, no) => {
                match (source(condition), source(yes), source(no)) {
                    (LaneSource::Scalar(condition), yes, no) => {
                        copy(simd, out, if is_true(condition) { yes } else { no })
                    }
                    (LaneSource::Lanes(condition), yes, no) => {
                        let condition = LaneSource::Lanes(condition);
                        lanewise!(simd, out, [condition yes no], |lane| F::select(is_true(condition(lane)), yes(lane), no(lane)));
                    }
                }
            }
            Self::Lookup(table, index) => {
                let index = source(index);
                lanewise!(simd, out, [index], |lane| look_up(
                    tables,
                    table,
                    index(lane)
                ));
            }
            Self::SeriesAt(index, offset) => {
                for (lane, out) in out.iter_mut().enumerate() {
                    *out = series_at(inputs, source(index).at(lane), offset);
                }
            }
            Self::Element(ref items, index) => {
                let item = |index| index_below(index, items.len() as u32).map(|k| source(items[k]));
                let none = LaneSource::Scalar(F::constant(f64::NAN));
                match source(index) {
                    LaneSource::Scalar(index) => copy(simd, out, item(index).unwrap_or(none)),
                    LaneSource::Lanes(indices) => {
                        for (lane, (out, &index)) in out.iter_mut().zip(indices).enumerate() {
                            *out = item(index).unwrap_or(none).at(lane);
                        }
                    }
                }
            }
            Self::Dot(ref items, table) => {
                let (zero, entries) = (
                    LaneSource::Scalar(F::default()),
                    &tables[table.offset as usize..],
                );
                let lanes = |k: usize| source(items[k]).lanes();
                if items.len() > 1 && (0..items.len()).all(|k| lanes(k).is_some()) {
                    return dot(simd, out, zero, items.len(), |k| {
                        (lanes(k).unwrap_or_default(), entries[k])
                    });
                }
                copy(simd, out, zero);
                for (&item, &entry) in items.iter().zip(entries) {
                    accumulate(simd, out, source(item), LaneSource::Scalar(entry));
                }
            }
            Self::Quantile(family, arguments) => {
                counter.quantiles(simd, family, out, count, arguments.map(source))
            }
        }
    }

    #[inline(always)]
    pub(super) fn on_scalars<F: Float>(&self, inputs: &StepInputs<F>, value: impl Fn(T) -> F) -> F {
        let tables = inputs.tables;
        match *self {
            Self::Copy(x) => value(x),
            Self::Unary(function, x) => function.apply(value(x)),
            Self::Binary(function, x, y) => function.apply(value(x), value(y)),
            Self::MulAdd(x, y, z) => value(x).mul_add(value(y), value(z)),
            Self::Select(condition, yes, no) => {
                value(if is_true(value(condition)) { yes } else { no })
            }
            Self::Lookup(table, index) => look_up(tables, table, value(index)),
            Self::SeriesAt(index, offset) => series_at(inputs, value(index), offset),
            Self::Element(ref items, index) => index_below(value(index), items.len() as u32)
                .map_or(F::constant(f64::NAN), |k| value(items[k])),
            Self::Dot(ref items, table) => {
                let mut sum = F::default();
                for (&item, &entry) in items.iter().zip(&tables[table.offset as usize..]) {
                    sum = value(item).mul_add(entry, sum);
                }
                sum
            }
            Self::Quantile(..) => unreachable!("a draw differs between particles"),
        }
    }
}

pub(super) fn accumulate<F: Float>(simd: Simd, out: &mut [F], x: LaneSource<F>, y: LaneSource<F>) {
    simd.run(
        #[inline(always)]
        move || {
            let length = out.len();
            for_each_kind!(length, [x y] {
                // With an iterator, a bounds check would stay and leave the last lanes unvectorised.
                #[allow(clippy::needless_range_loop)]
                for lane in 0..length {
                    out[lane] = x(lane).mul_add(y(lane), out[lane]);
                }
            })
        },
    );
}

/// `start` plus each term's lanes times its number, in order. There are two terms or more, and several
/// share a load and a store.
pub(super) fn dot<'a, F: Float>(
    simd: Simd,
    out: &mut [F],
    start: LaneSource<F>,
    count: usize,
    term: impl Fn(usize) -> (&'a [F], F),
) {
    let ((a, p), (b, q)) = (term(0), term(1));
    let first = &mut *out;
    simd.run(
        #[inline(always)]
        move || {
            let length = first.len();
            let (a, b) = (&a[..length], &b[..length]);
            for_each_kind!(length, [start] {
                for lane in 0..length {
                    first[lane] = b[lane].mul_add(q, a[lane].mul_add(p, start(lane)));
                }
            })
        },
    );
    let mut done = 2;
    while done + 4 <= count {
        let [(a, p), (b, q), (c, r), (d, s)] = std::array::from_fn(|k| term(done + k));
        let out = &mut *out;
        simd.run(
            #[inline(always)]
            move || {
                for ((((sum, a), b), c), d) in out.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                    *sum = d.mul_add(s, c.mul_add(r, b.mul_add(q, a.mul_add(p, *sum))));
                }
            },
        );
        done += 4;
    }
    for (lanes, factor) in (done..count).map(term) {
        accumulate(
            simd,
            out,
            LaneSource::Lanes(lanes),
            LaneSource::Scalar(factor),
        );
    }
}

pub(super) fn copy<F: Float>(simd: Simd, out: &mut [F], x: LaneSource<F>) {
    lanewise!(simd, out, [x], |lane| x(lane));
}

#[inline(always)]
pub(super) fn is_true<F: Float>(x: F) -> bool {
    !x.equals(F::default())
}

#[inline(always)]
fn look_up<F: Float>(tables: &[F], table: Table, index: F) -> F {
    let entry = index_below(index, table.length);
    entry.map_or(F::constant(f64::NAN), |k| tables[table.offset as usize + k])
}

#[inline(always)]
fn series_at<F: Float>(inputs: &StepInputs<F>, index: F, offset: u32) -> F {
    let entry = index_below(index, u32::MAX).and_then(|k| inputs.series.get(k + offset as usize));
    F::constant(entry.copied().unwrap_or(f64::NAN))
}
