//! Fuses runs of cheap instructions into steps that each pass their result to the next.

use smc_core::math::{Binary, Unary};

use super::{Compute, Instruction, Operand, Register};

/// One instruction of a run, with the last result for one of its operands.
#[derive(Clone, Copy, Debug)]
pub(super) struct FusedStep {
    /// What first takes the place of the last result.
    pub load: Option<Operand>,
    pub action: Action,
    /// The other operands, in order.
    pub others: [Operand; 2],
    pub store: Option<Register>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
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
