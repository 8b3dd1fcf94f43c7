//! Runs of cheap instructions, fused. A run takes a strip of lanes through all its steps with the
//! last result in registers, so that it stores little and never leaves the L1 cache.
//!
//! Each step is the twin of a function in smc-core's `functions.rs`.

use smc_core::Precision;
use smc_core::backend::Float;
use smc_core::math::{Binary, Unary};

use super::registers::Registers;
use super::{Compute, Instruction, Operand, Register};
use crate::simd::{Simd, SimdLevel, Vector, Vectors};

/// The lanes of a strip, which takes at most half of the processor's registers. It is 16 at a level
/// that has no fused runs.
pub(super) fn strip_lanes(simd: Simd, precision: Precision) -> usize {
    match simd.level() {
        SimdLevel::Baseline => 16,
        SimdLevel::Avx2 => 8 * 32 / precision.bytes(),
        SimdLevel::Avx512 => 128,
    }
}

/// One instruction of a run, with the last result for one of its operands.
#[derive(Clone, Copy, Debug)]
pub(super) struct FusedStep {
    /// What first takes the place of the last result.
    load: Option<Operand>,
    action: Action,
    /// The other operands, in order.
    others: [Operand; 2],
    store: Option<Register>,
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Keep,
    Negate,
    Abs,
    Not,
    IsNan,
    IsFinite,
    IsPositive,
    Add,
    Subtract,
    SubtractFrom,
    Multiply,
    Divide,
    DivideInto,
    Min,
    Max,
    Less,
    Greater,
    LessOrEqual,
    GreaterOrEqual,
    Equal,
    And,
    Or,
    /// The last result is a factor.
    MulAdd,
    /// The last result is the term.
    AddProduct,
    /// The last result and the rounded product of the others.
    PlusProduct,
    MinusProduct,
    ProductMinus,
    /// The last result is the condition.
    Select,
    /// The last result stays where the condition is true.
    KeepIf,
}

impl FusedStep {
    /// The step that does an operation after one whose result is in `held`, if it is cheap.
    fn new(out: Register, operation: &Compute<Operand>, held: Option<Register>) -> Option<Self> {
        use Action::*;
        let is_held = |operand| held.map(Operand::Lanes) == Some(operand);
        let (first, action, others) = match *operation {
            Compute::Copy(x) => (x, Keep, [x, x]),
            Compute::Unary(function, x) => {
                let action = match function {
                    Unary::Negate => Negate,
                    Unary::Abs => Abs,
                    Unary::Not => Not,
                    Unary::IsNan => IsNan,
                    Unary::IsFinite => IsFinite,
                    Unary::IsPositive => IsPositive,
                    _ => return None,
                };
                (x, action, [x, x])
            }
            Compute::Binary(function, x, y) => {
                let (forward, backward) = match function {
                    Binary::Add => (Add, Some(Add)),
                    Binary::Subtract => (Subtract, Some(SubtractFrom)),
                    Binary::Multiply => (Multiply, Some(Multiply)),
                    Binary::Divide => (Divide, Some(DivideInto)),
                    Binary::Min => (Min, None),
                    Binary::Max => (Max, None),
                    Binary::Less => (Less, Some(Greater)),
                    Binary::LessOrEqual => (LessOrEqual, Some(GreaterOrEqual)),
                    Binary::Equal => (Equal, Some(Equal)),
                    Binary::And => (And, Some(And)),
                    Binary::Or => (Or, Some(Or)),
                    _ => return None,
                };
                match backward.filter(|_| is_held(y)) {
                    Some(backward) => (y, backward, [x, x]),
                    None => (x, forward, [y, y]),
                }
            }
            Compute::MulAdd(x, y, z) if is_held(z) => (z, AddProduct, [x, y]),
            Compute::MulAdd(x, y, z) if is_held(y) => (y, MulAdd, [x, z]),
            Compute::MulAdd(x, y, z) => (x, MulAdd, [y, z]),
            Compute::Select(condition, yes, no) if is_held(yes) => (yes, KeepIf, [condition, no]),
            Compute::Select(condition, yes, no) => (condition, Select, [yes, no]),
            _ => return None,
        };
        Some(Self {
            load: (!is_held(first)).then_some(first),
            action,
            others,
            store: Some(out),
        })
    }

    /// The step that does a product and the sum or difference that is alone in reading it.
    fn of_product([first, second]: [&Instruction; 2], held: Option<Register>) -> Option<Self> {
        let (
            &Instruction::Vector(product, Compute::Binary(Binary::Multiply, x, y)),
            &Instruction::Vector(out, Compute::Binary(function, a, b)),
        ) = (first, second)
        else {
            return None;
        };
        let (term, action) = match (
            function,
            [a, b].map(|operand| operand == Operand::Lanes(product)),
        ) {
            (Binary::Add, [false, true]) => (a, Action::PlusProduct),
            (Binary::Add, [true, false]) => (b, Action::PlusProduct),
            (Binary::Subtract, [false, true]) => (a, Action::MinusProduct),
            (Binary::Subtract, [true, false]) => (b, Action::ProductMinus),
            _ => return None,
        };
        // A factor that is the last result does better to stay where it is.
        let held = held.map(Operand::Lanes);
        (held != Some(x) && held != Some(y)).then_some(Self {
            load: (held != Some(term)).then_some(term),
            action,
            others: [x, y],
            store: Some(out),
        })
    }

    fn reads(&self, register: Register) -> bool {
        let operand = Operand::Lanes(register);
        let takes_others = !matches!(
            self.action,
            Action::Keep
                | Action::Negate
                | Action::Abs
                | Action::Not
                | Action::IsNan
                | Action::IsFinite
                | Action::IsPositive
        );
        self.load == Some(operand) || (takes_others && self.others.contains(&operand))
    }
}

/// Fuses neighbouring instructions. `is_last_read` says whether the instruction at an index is the last
/// to read what a register holds.
pub(super) fn fuse(
    instructions: Vec<Instruction>,
    is_last_read: impl Fn(usize, Register) -> bool,
) -> Vec<Instruction> {
    let (mut fused, mut run, mut originals) = (Vec::new(), Vec::<FusedStep>::new(), Vec::new());
    let mut rest = instructions.into_iter().enumerate().peekable();
    while let Some((index, instruction)) = rest.next() {
        let Instruction::Vector(out, operation) = &instruction else {
            fused.extend(
                end_run(&mut run, &mut originals)
                    .into_iter()
                    .chain([instruction]),
            );
            continue;
        };
        let held = run.last().and_then(|step| step.store);
        let next = rest.peek().filter(|_| is_last_read(index + 1, *out));
        let pair = next.and_then(|(_, next)| FusedStep::of_product([&instruction, next], held));
        let Some(step) = pair.or_else(|| FusedStep::new(*out, operation, held)) else {
            fused.extend(
                end_run(&mut run, &mut originals)
                    .into_iter()
                    .chain([instruction]),
            );
            continue;
        };
        if let Some(before) = run.last_mut() {
            let reader = index + usize::from(pair.is_some());
            before.store = held.filter(|&held| step.reads(held) || !is_last_read(reader, held));
        }
        run.push(step);
        originals.push(instruction);
        originals.extend(rest.next_if(|_| pair.is_some()).map(|(_, next)| next));
    }
    fused.extend(end_run(&mut run, &mut originals));
    fused
}

/// One instruction alone is quicker as it was.
fn end_run(run: &mut Vec<FusedStep>, originals: &mut Vec<Instruction>) -> Option<Instruction> {
    let (run, mut originals) = (std::mem::take(run), std::mem::take(originals));
    match originals.len() {
        0 | 1 => originals.pop(),
        _ => Some(Instruction::Fused(run)),
    }
}

/// Whether a level has [`run`].
pub(super) fn is_offered(simd: Simd) -> bool {
    !matches!(simd, Simd::Baseline)
}

/// Runs the steps on at least `length` lanes.
pub(super) fn run<F: Float>(
    simd: Simd,
    steps: &[FusedStep],
    registers: &mut Registers<F>,
    cells: &[F],
    length: usize,
) {
    match simd {
        Simd::Baseline => unreachable!("a tape is fused only for a level that offers it"),
        #[cfg(target_arch = "x86_64")]
        Simd::Avx2(level) => level.vectorize(once(
            #[inline(always)]
            || run_strips::<_, F, 8>(Vectors::new(level), steps, registers, cells, length),
        )),
        #[cfg(target_arch = "x86_64")]
        Simd::Avx512(level) => level.vectorize(once(
            #[inline(always)]
            || match F::PRECISION {
                Precision::F32 => {
                    run_strips::<_, F, 8>(Vectors::new(level), steps, registers, cells, length)
                }
                Precision::F64 => {
                    run_strips::<_, F, 16>(Vectors::new(level), steps, registers, cells, length)
                }
            },
        )),
    }
}

/// Any other kind of closure is called through a function that is too long to be inlined, and would
/// lack the level's instructions.
#[cfg(target_arch = "x86_64")]
fn once<Work: FnOnce()>(work: Work) -> Work {
    work
}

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
