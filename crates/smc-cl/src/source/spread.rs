//! Finds a loop whose iterations mostly stand alone, as those of a likelihood over many rows do.
//!
//! When the particles are too few to fill a device, `map_terms` gives each iteration a work-item, which stores that
//! iteration's *terms*. The loop then only combines them, in its own order, so no bit changes.

use std::collections::BTreeSet;

use smc_core::graph::{Cost, LoopId, MAX_RUN_TIME_COUNT, Op, Program, Value};

/// The operations of an iteration that repay a work-item, and each term that it stores.
const LEAST_WORK: usize = 1000;
const WORK_PER_TERM: usize = 16;

pub(super) struct SpreadLoop {
    pub id: LoopId,
    pub repeat: Value,
    pub iterations: usize,
    /// The loop's own nodes that follow from earlier iterations.
    pub dependent: BTreeSet<Value>,
    /// The others that those read, where they differ between particles.
    pub terms: Vec<Value>,
    /// Of one iteration's terms, and all that they need.
    pub cost: Cost,
}

impl SpreadLoop {
    /// The outer loop that takes most of the program's work, if it suits and has at most this many terms in all.
    pub fn of(program: &Program, needed: &[Value], most_terms: usize) -> Option<Self> {
        let whole = program.cost().typical;
        needed.iter().find_map(|&repeat| {
            let Op::Repeat(id) = program.node(repeat).op else {
                return None;
            };
            let body = program.body(id);
            let is_fixed = !program.node(body.enter).varying && !program.node(body.again).varying;
            if body.parent.is_some() || !is_fixed || !(2..MAX_RUN_TIME_COUNT).contains(&body.limit)
            {
                return None;
            }
            let (found, inner) = Self::new(program, needed, id, repeat);
            let least = found.iterations * LEAST_WORK.max(WORK_PER_TERM * found.terms.len());
            let fits = found.iterations * found.terms.len() <= most_terms;
            (fits && inner >= least && inner >= whole - whole / 4).then_some(found)
        })
    }

    /// It also gives the operations that all the iterations' terms take inside the loop.
    fn new(program: &Program, needed: &[Value], id: LoopId, repeat: Value) -> (Self, usize) {
        let (body, is_own) = (program.body(id), |value: &Value| {
            program.node(*value).scope == Some(id)
        });
        let (mut dependent, mut read) = (
            BTreeSet::new(),
            BTreeSet::from_iter(body.next.iter().copied()),
        );
        for value in needed.iter().copied().filter(is_own) {
            // Neighbouring iterations share the call behind a normal draw.
            let is_carried = matches!(program.node(value).op, Op::Carried(..) | Op::LoopNormal(_));
            let inputs = program.inputs(value);
            if is_carried || inputs.iter().any(|input| dependent.contains(input)) {
                dependent.insert(value);
                read.extend(inputs);
            }
        }
        let terms = Vec::from_iter(read.into_iter().filter(|value| {
            is_own(value) && program.node(*value).varying && !dependent.contains(value)
        }));
        let is_inside = |&value: &Value| {
            std::iter::successors(program.node(value).scope, |&scope| {
                program.body(scope).parent
            })
            .last()
                == Some(id)
        };
        let (inside, before) = program
            .needed(terms.iter().copied())
            .into_iter()
            .partition(is_inside);
        let ([inside, before], iterations) = (
            [inside, before].map(|values| program.cost_of(values, false)),
            body.limit as usize,
        );
        let cost = before
            + Cost {
                least: inside.least / iterations,
                typical: inside.typical / iterations,
            };
        (
            Self {
                id,
                repeat,
                iterations,
                dependent,
                terms,
                cost,
            },
            inside.typical,
        )
    }

    /// Where a particle's term of the current iteration is stored.
    pub fn place(&self, term: usize) -> String {
        let (n, count) = (self.id.index(), self.terms.len());
        format!(
            "context.terms[((size_t)index{n} * {count} + {term}) * context.column_pitch + (particle - ORIGIN(context))]"
        )
    }
}
