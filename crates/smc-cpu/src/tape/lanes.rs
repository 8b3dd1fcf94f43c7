//! The arithmetic instructions: one vectorised loop for each function and mix of operand kinds.

use smc_core::backend::Float;
use smc_core::graph::{Table, index_below};
use smc_core::math::{BinaryVisitor, UnaryVisitor};

use super::Compute;
use crate::simd::Simd;

#[derive(Clone, Copy)]
pub(super) enum LaneSource<'a, F> {
    Lanes(&'a [F]),
    Scalar(F),
}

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
        simd: Simd,
        out: &mut [F],
        tables: &[F],
        source: impl Fn(T) -> LaneSource<'a, F>,
    ) {
        match *self {
            Self::Copy(x) => copy(simd, out, source(x)),
            Self::Unary(function, x) => match source(x) {
                LaneSource::Lanes(sources) => function.accept(Apply { simd, out, sources }),
                LaneSource::Scalar(x) => out.fill(function.apply(x)),
            },
            Self::Binary(function, x, y) => {
                let sources = (source(x), source(y));
                function.accept(Apply { simd, out, sources });
            }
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
        }
    }

    #[inline(always)]
    pub(super) fn on_scalars<F: Float>(&self, tables: &[F], value: impl Fn(T) -> F) -> F {
        match *self {
            Self::Copy(x) => value(x),
            Self::Unary(function, x) => function.apply(value(x)),
            Self::Binary(function, x, y) => function.apply(value(x), value(y)),
            Self::MulAdd(x, y, z) => value(x).mul_add(value(y), value(z)),
            Self::Select(condition, yes, no) => {
                value(if is_true(value(condition)) { yes } else { no })
            }
            Self::Lookup(table, index) => look_up(tables, table, value(index)),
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
