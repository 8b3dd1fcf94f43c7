//! Finds the multiply-adds that need no register of their own: links of a dot product, and sums
//! that a loop carries.

use std::collections::{HashMap, HashSet};

use smc_core::graph::{Op, Program, Value};

pub(super) struct MulAddChains<'a> {
    program: &'a Program,
    uses: HashMap<Value, usize>,
    /// The links that a later one computes.
    absorbed: HashSet<Value>,
}

/// `start`, plus the product of each varying factor and its factor that does not vary.
pub(super) struct Dot {
    pub start: Value,
    pub terms: Vec<(Value, Value)>,
}

impl<'a> MulAddChains<'a> {
    pub fn new(program: &'a Program, needed: &[Value], outputs: &[Value]) -> Self {
        let mut chains = Self {
            program,
            uses: HashMap::new(),
            absorbed: HashSet::new(),
        };
        let operands = needed.iter().flat_map(|&value| program.operands(value));
        for used in operands.chain(outputs.iter().copied()) {
            *chains.uses.entry(used).or_default() += 1;
        }
        for &value in needed {
            if let Some((_, sum)) = chains.link(value)
                && chains.link(sum).is_some()
                && chains.uses[&sum] == 1
                && program.node(sum).scope == program.node(value).scope
            {
                chains.absorbed.insert(sum);
            }
        }
        chains
    }

    pub fn is_absorbed(&self, value: Value) -> bool {
        self.absorbed.contains(&value)
    }

    /// The dot product of two terms or more that ends in `value`.
    pub fn dot(&self, value: Value) -> Option<Dot> {
        let (last, mut start) = self.link(value).filter(|&(_, sum)| self.is_absorbed(sum))?;
        let mut terms = vec![last];
        while let Some((term, sum)) = self.link(start).filter(|_| self.is_absorbed(start)) {
            terms.push(term);
            start = sum;
        }
        terms.reverse();
        Some(Dot { start, terms })
    }

    /// Whether `value` adds a product to a carried value, and is its next, where nothing else reads
    /// either and no particle leaves the loop before the others.
    pub fn accumulates(&self, value: Value) -> bool {
        let Op::MulAdd(_, _, sum) = self.program.node(value).op else {
            return false;
        };
        let Op::Carried(id, k) = self.program.node(sum).op else {
            return false;
        };
        let body = self.program.body(id);
        body.next[k as usize] == value
            && !self.program.node(body.again).varying
            && self.uses[&sum] == 1
            && self.uses[&value] == 1
    }

    /// The term and the earlier sum of a multiply-add with one varying factor.
    fn link(&self, value: Value) -> Option<((Value, Value), Value)> {
        let Op::MulAdd(a, b, sum) = self.program.node(value).op else {
            return None;
        };
        match [a, b].map(|factor| self.program.node(factor).varying) {
            [true, false] => Some(((a, b), sum)),
            [false, true] => Some(((b, a), sum)),
            _ => None,
        }
    }
}
