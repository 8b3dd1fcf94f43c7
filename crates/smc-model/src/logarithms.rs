//! Lets a sum over many rows take one logarithm of a product, in place of a logarithm for each.

use smc_core::graph::Op;
use smc_core::math::Binary;

use crate::recorder::{self, Logarithm, Recording};
use crate::{Condition, Real};

/// How far into a term the search for logarithms goes.
const MAX_NODES_SEARCHED: usize = 256;

/// Gives `value` back, noted as the logarithm of an `argument` from 1 to `largest`.
pub(crate) fn bounded(value: Real, argument: Real, largest: f64) -> Real {
    recorder::with(|recording| {
        let (value, bits) = (
            recording.value(value),
            smc_core::math::ln(largest) * std::f64::consts::LOG2_E,
        );
        recording.logarithms.push(Logarithm {
            value,
            argument,
            bits,
        });
    });
    value
}

/// A term as rest + ln(numerator) - ln(denominator).
#[derive(Clone, Copy)]
pub(crate) struct LogProduct {
    pub rest: Real,
    /// The numerator and the denominator, each from 1 to 2^`bits`.
    pub factors: [Real; 2],
    pub bits: f64,
}

impl LogProduct {
    pub fn none(term: Real) -> Self {
        Self {
            rest: term,
            factors: [1.0.into(); 2],
            bits: 0.0,
        }
    }

    /// Takes out the bounded logarithms that `term` adds, subtracts or chooses among.
    pub fn of(term: Real) -> Self {
        Self::search(term, &mut { MAX_NODES_SEARCHED })
    }

    fn search(term: Real, budget: &mut usize) -> Self {
        let Some(left) = budget.checked_sub(1) else {
            return Self::none(term);
        };
        *budget = left;
        let (op, operands, noted) = recorder::with_open(|recording| look_at(recording, term));
        if let Some(Logarithm { argument, bits, .. }) = noted {
            return Self {
                rest: 0.0.into(),
                factors: [argument, 1.0.into()],
                bits,
            };
        }
        let mut both = |operands: &[Real]| [0, 1].map(|k| Self::search(operands[k], budget));
        let factored = match op {
            Op::Binary(Binary::Add, ..) => {
                let [a, b] = both(&operands);
                a.join(a.rest + b.rest, b.factors, b.bits)
            }
            Op::Binary(Binary::Subtract, ..) => {
                let [a, b] = both(&operands);
                a.join(a.rest - b.rest, [b.factors[1], b.factors[0]], b.bits)
            }
            Op::Select(..) => {
                let ([yes, no], condition) =
                    (both(&operands[1..]), Condition::decided(operands[0]));
                let is_fault = no.rest.as_constant().is_some_and(f64::is_nan);
                let factor = |k: usize| match yes.factors[k]
                    .as_constant()
                    .zip(no.factors[k].as_constant())
                {
                    Some((1.0, 1.0)) => yes.factors[k],
                    _ if is_fault => yes.factors[k],
                    _ => condition.pick(yes.factors[k], no.factors[k]),
                };
                Self {
                    rest: condition.pick(yes.rest, no.rest),
                    factors: [0, 1].map(factor),
                    bits: yes.bits.max(no.bits),
                }
            }
            _ => Self::none(term),
        };
        if factored.bits > 0.0 {
            factored
        } else {
            Self::none(term)
        }
    }

    fn join(self, rest: Real, factors: [Real; 2], bits: f64) -> Self {
        Self {
            rest,
            factors: [0, 1].map(|k| self.factors[k] * factors[k]),
            bits: self.bits + bits,
        }
    }
}

fn look_at(recording: &mut Recording, term: Real) -> (Op, Vec<Real>, Option<Logarithm>) {
    let value = recording.value(term);
    let op = recording.graph.node(value).op;
    let noted = recording
        .logarithms
        .iter()
        .find(|noted| noted.value == value);
    (
        op,
        op.operands()
            .map(|operand| recording.real(operand))
            .collect(),
        noted.copied(),
    )
}
