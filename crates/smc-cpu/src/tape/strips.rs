//! Runs fused instructions. A strip of lanes goes through all the steps with the last result in
//! registers, so that a run stores little and never leaves the L1 cache.
//!
//! Each step is the twin of a function in smc-core's `functions.rs`.

use smc_core::Precision;
use smc_core::backend::Float;

use super::Operand;
use super::fused::{Action, FusedStep};
use super::registers::Registers;
use crate::simd::{Simd, SimdLevel, Vector, Vectors};

/// Up to this many lanes, as in a fit's small filters, run in strips of 16.
const FEW_LANES: usize = 32;

/// The lanes of a strip, which takes at most half of the processor's registers. It is 16 at a level
/// that has no fused runs.
pub(super) fn strip_lanes(simd: Simd, precision: Precision) -> usize {
    match simd.level() {
        SimdLevel::Baseline => 16,
        SimdLevel::Avx2 => 8 * 32 / precision.bytes(),
        SimdLevel::Avx512 => 128,
    }
}

/// Whether a level has [`run`].
pub(super) fn is_offered(simd: Simd) -> bool {
    !matches!(simd, Simd::Baseline)
}

/// Runs the steps on at least `length` lanes.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables, unused_macros))]
pub(super) fn run<F: Float>(
    simd: Simd,
    steps: &[FusedStep],
    registers: &mut Registers<F>,
    cells: &[F],
    length: usize,
) {
    // Each width has a function of its own, so that it has all of the processor's registers.
    macro_rules! in_strips_of {
        ($level:ident, $vectors:literal) => {
            $level.vectorize(once(
                #[inline(always)]
                || {
                    run_strips::<_, F, $vectors>(
                        Vectors::new($level),
                        steps,
                        registers,
                        cells,
                        length,
                    )
                },
            ))
        };
    }
    let is_narrow = length <= FEW_LANES && length < strip_lanes(simd, F::PRECISION);
    match simd {
        Simd::Baseline => unreachable!("a tape is fused only for a level that offers it"),
        #[cfg(target_arch = "x86_64")]
        Simd::Avx2(level) => match (is_narrow, F::PRECISION) {
            (true, Precision::F32) => in_strips_of!(level, 2),
            (true, Precision::F64) => in_strips_of!(level, 4),
            (false, _) => in_strips_of!(level, 8),
        },
        #[cfg(target_arch = "x86_64")]
        Simd::Avx512(level) => match (is_narrow, F::PRECISION) {
            (true, Precision::F32) => in_strips_of!(level, 1),
            (true, Precision::F64) => in_strips_of!(level, 2),
            (false, Precision::F32) => in_strips_of!(level, 8),
            // A sampler's first attempt has 64 chains.
            (false, Precision::F64) if length <= 64 => in_strips_of!(level, 8),
            (false, Precision::F64) => in_strips_of!(level, 16),
        },
    }
}

/// Any other kind of closure is called through a function that is too long to be inlined, and would
/// lack the level's instructions.
#[cfg(target_arch = "x86_64")]
fn once<Work: FnOnce()>(work: Work) -> Work {
    work
}

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
#[inline(always)]
fn run_strips<S: pulp::Simd, F: Float, const STRIP: usize>(
    v: Vectors<S, F>,
    steps: &[FusedStep],
    registers: &mut Registers<F>,
    cells: &[F],
    length: usize,
) {
    let lanes = size_of::<[Vector<S>; STRIP]>() / size_of::<F>();
    let (numbers, starts) = registers.numbers_and_starts();
    let all: &mut [[Vector<S>; STRIP]] = bytemuck::cast_slice_mut(numbers);
    let (zero, one, infinity) = (v.constant(0.0), v.constant(1.0), v.constant(f64::INFINITY));
    for strip in 0..length.div_ceil(lanes) {
        let strips = &mut all[strip..];
        let mut held = [zero; STRIP];
        // Sets each held vector `a`, in a branch of its own for each mix of operand kinds.
        macro_rules! each {
            (|$a:ident| $value:expr) => { each!(@kinds $a, $value, []) };
            (|$a:ident, $($name:ident = $operand:ident),*| $value:expr) => {
                each!(@kinds $a, $value, [] $(, $name = $operand)*)
            };
            (@kinds $a:ident, $value:expr, [$($bound:ident)*]) => {
                each!(@vectors $a, $value, [$($bound)*], 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
            };
            (@kinds $a:ident, $value:expr, [$($bound:ident)*], $name:ident = $operand:expr $(, $later:ident = $operands:expr)*) => {
                match *$operand {
                    Operand::Lanes(register) => {
                        let $name = &strips[starts[register] / lanes];
                        each!(@kinds $a, $value, [$($bound)* $name] $(, $later = $operands)*)
                    }
                    Operand::Scalar(cell) => {
                        let $name = &[v.splat(cells[cell]); STRIP];
                        each!(@kinds $a, $value, [$($bound)* $name] $(, $later = $operands)*)
                    }
                }
            };
            (@vectors $a:ident, $value:expr, $bound:tt, $($k:literal)*) => {{
                $(if $k < STRIP {
                    held[$k % STRIP] = each!(@vector $a, $value, $bound, $k);
                })*
            }};
            (@vector $a:ident, $value:expr, [$($bound:ident)*], $k:literal) => {{
                let $a = held[$k % STRIP];
                $(let $bound = $bound[$k % STRIP];)*
                $value
            }};
        }
        for step in steps {
            if let Some(first) = &step.load {
                each!(|_a, b = first| b);
            }
            let [x, y] = &step.others;
            match step.action {
                Action::Keep => {}
                Action::Negate => each!(|a| v.negate(a)),
                Action::Abs => each!(|a| v.abs(a)),
                Action::Not => each!(|a| v.if_equal([a, zero], one, zero)),
                Action::IsNan => each!(|a| v.if_equal([a, a], zero, one)),
                Action::IsFinite => each!(|a| v.if_less([v.abs(a), infinity], one, zero)),
                Action::IsPositive => {
                    each!(|a| v.if_less([zero, a], v.if_less([a, infinity], one, zero), zero))
                }
                Action::Add => each!(|a, b = x| v.add(a, b)),
                Action::Subtract => each!(|a, b = x| v.subtract(a, b)),
                Action::SubtractFrom => each!(|a, b = x| v.subtract(b, a)),
                Action::Multiply => each!(|a, b = x| v.multiply(a, b)),
                Action::Divide => each!(|a, b = x| v.divide(a, b)),
                Action::DivideInto => each!(|a, b = x| v.divide(b, a)),
                // Against a number, one comparison keeps a NaN.
                Action::Max if matches!(*x, Operand::Scalar(cell) if cells[cell].equals(cells[cell])) =>
                {
                    each!(|a, b = x| v.if_less_or_equal([a, b], b, a))
                }
                Action::Min => each!(|a, b = x| v.if_equal([a, a], v.if_less([a, b], a, b), a)),
                Action::Max => each!(|a, b = x| v.if_equal([a, a], v.if_less([b, a], a, b), a)),
                Action::Less => each!(|a, b = x| v.if_less([a, b], one, zero)),
                Action::Greater => each!(|a, b = x| v.if_less([b, a], one, zero)),
                Action::LessOrEqual => each!(|a, b = x| v.if_less_or_equal([a, b], one, zero)),
                Action::GreaterOrEqual => each!(|a, b = x| v.if_less_or_equal([b, a], one, zero)),
                Action::Equal => each!(|a, b = x| v.if_equal([a, b], one, zero)),
                Action::And => {
                    each!(|a, b = x| v.if_equal([a, zero], zero, v.if_equal([b, zero], zero, one)))
                }
                Action::Or => {
                    each!(|a, b = x| v.if_equal([a, zero], v.if_equal([b, zero], zero, one), one))
                }
                Action::MulAdd => each!(|a, b = x, c = y| v.mul_add(a, b, c)),
                Action::AddProduct => each!(|a, b = x, c = y| v.mul_add(b, c, a)),
                Action::PlusProduct => each!(|a, b = x, c = y| v.add(a, v.multiply(b, c))),
                Action::MinusProduct => each!(|a, b = x, c = y| v.subtract(a, v.multiply(b, c))),
                Action::ProductMinus => each!(|a, b = x, c = y| v.subtract(v.multiply(b, c), a)),
                Action::Select => each!(|a, b = x, c = y| v.if_equal([a, zero], c, b)),
                Action::KeepIf => each!(|a, b = x, c = y| v.if_equal([b, zero], c, a)),
            }
            if let Some(register) = step.store {
                strips[starts[register] / lanes] = held;
            }
        }
    }
}
