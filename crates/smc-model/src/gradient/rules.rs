//! The derivative of each operation, written with operations that have derivatives themselves.

use std::f64::consts::{FRAC_2_SQRT_PI, TAU};

use smc_core::graph::{List, Op, Value};
use smc_core::math::{Binary, Unary};

use crate::real::special::digamma;
use crate::{Real, recorder};

/// How a node's value changes with one of its operands.
pub(super) struct Edge {
    pub to: Value,
    pub factor: Real,
    /// 1 where the node uses the operand, if it does not always.
    pub only_if: Option<Real>,
}

impl Edge {
    pub fn new(to: Value, factor: impl Into<Real>) -> Self {
        Self {
            to,
            factor: factor.into(),
            only_if: None,
        }
    }
}

/// Whether its derivative is 0 wherever it has one.
pub(super) fn is_flat(op: Op) -> bool {
    use {Binary::*, Unary::*};
    matches!(
        op,
        Op::Unary(Floor | IsNan | IsFinite | IsPositive | Not, _)
            | Op::Binary(Less | LessOrEqual | Equal | And | Or, ..)
            | Op::Lookup(..)
            | Op::SeriesAt(..)
            | Op::Quantile(..)
            | Op::Fetch(..)
    )
}

pub(super) fn real(value: Value) -> Real {
    recorder::with_open(|recording| recording.real(value))
}

pub(super) fn edges(value: Value, op: Op) -> Vec<Edge> {
    match op {
        Op::Alias(a) => vec![Edge::new(a, 1.0)],
        Op::Unary(function, a) => vec![Edge::new(a, unary(function, real(a), real(value)))],
        Op::Binary(function, a, b) => binary(function, a, b, real(value)),
        Op::MulAdd(a, b, c) => vec![
            Edge::new(a, real(b)),
            Edge::new(b, real(a)),
            Edge::new(c, 1.0),
        ],
        Op::Select(holds, yes, no) => either(real(holds), yes, no),
        Op::Element(list, index) => {
            let edge = |(k, to)| Edge {
                only_if: Some(real(index).eq(f64::from(k)).holds),
                ..Edge::new(to, 1.0)
            };
            (0u32..).zip(items(list)).map(edge).collect()
        }
        Op::Dot(list, table) => {
            let weights = recorder::with_open(|recording| recording.graph.entries(table).to_vec());
            items(list)
                .into_iter()
                .zip(weights)
                .filter(|&(_, weight)| weight != 0.0)
                .map(|(to, weight)| Edge::new(to, weight))
                .collect()
        }
        _ => Vec::new(),
    }
}

fn items(list: List) -> Vec<Value> {
    recorder::with_open(|recording| recording.graph.items(list).to_vec())
}

fn either(holds: Real, yes: Value, no: Value) -> Vec<Edge> {
    let branch = |to, only_if| Edge {
        only_if: Some(only_if),
        ..Edge::new(to, 1.0)
    };
    vec![branch(yes, holds), branch(no, holds.unary(Unary::Not))]
}

fn unary(function: Unary, x: Real, value: Real) -> Real {
    match function {
        Unary::Negate => Real::from(-1.0),
        Unary::Abs => x.signum(),
        Unary::Sqrt => 0.5 / value,
        Unary::Exp | Unary::RelativeWeight => value,
        Unary::Ln => 1.0 / x,
        Unary::ExpM1 => x.exp(),
        Unary::Ln1p => 1.0 / (1.0 + x),
        Unary::Sin => x.cos(),
        Unary::Cos => -x.sin(),
        Unary::Atan => 1.0 / x.mul_add(x, 1.0),
        Unary::Tanh => (1.0 - value) * (1.0 + value),
        Unary::Erf => FRAC_2_SQRT_PI * (-x * x).exp(),
        Unary::Erfc => -FRAC_2_SQRT_PI * (-x * x).exp(),
        Unary::ScaledErfc => scaled_erfc_slope(x, value),
        Unary::LnGamma => digamma(x),
        Unary::StirlingError => digamma(x) - x.ln() + 0.5 / x,
        Unary::CosTurns => -TAU * (TAU * x).sin(),
        Unary::Floor | Unary::IsNan | Unary::IsFinite | Unary::IsPositive | Unary::Not => {
            0.0.into()
        }
    }
}

/// Far out the exact form cancels, which would spoil a second derivative, so a series takes over.
fn scaled_erfc_slope(x: Real, value: Real) -> Real {
    let t = 0.5 / (x * x);
    let series = [9.0_f64, 7.0, 5.0, 3.0]
        .into_iter()
        .fold(Real::from(1.0), |sum, odd| (-odd * t).mul_add(sum, 1.0));
    let is_far = (1e4 * t.powi(6)).lt(Real::epsilon());
    is_far.pick(
        -FRAC_2_SQRT_PI * t * series,
        (2.0 * x).mul_add(value, -FRAC_2_SQRT_PI),
    )
}

fn binary(function: Binary, a: Value, b: Value, value: Real) -> Vec<Edge> {
    let (x, y) = (real(a), real(b));
    let both = |by_x: Real, by_y: Real| vec![Edge::new(a, by_x), Edge::new(b, by_y)];
    match function {
        Binary::Add => both(1.0.into(), 1.0.into()),
        Binary::Subtract => both(1.0.into(), Real::from(-1.0)),
        Binary::Multiply => both(y, x),
        Binary::Divide => both(1.0 / y, -value / y),
        Binary::Min => either(x.le(y).holds, a, b),
        Binary::Max => either(x.ge(y).holds, a, b),
        Binary::CopySign => vec![Edge::new(a, x.signum() * y.signum())],
        Binary::Pow => both(
            y.eq(0.0).pick(0.0, y * x.powf(y - 1.0)),
            value.eq(0.0).pick(0.0, value * x.ln()),
        ),
        Binary::AddExp => both(1.0.into(), value - x),
        // Its operands move together, and this form of their sum does not cancel.
        Binary::Deviance => vec![Edge::new(a, y / x)],
        Binary::Less | Binary::LessOrEqual | Binary::Equal | Binary::And | Binary::Or => Vec::new(),
    }
}
