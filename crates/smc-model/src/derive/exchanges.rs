//! Cuts a program wherever it reads the other units, so that the backend can exchange their values in between.
//!
//! The pieces talk through scratch columns, and only the last writes anything else. It works out again all that
//! no exchange bears on, with the same draws.

use std::ops::Range;
use std::sync::Arc;

use smc_core::graph::{Graph, LoopId, Op, Outputs, Program, Value};
use smc_core::math::Binary;
use smc_core::{Error, Result};

use crate::rewrite::Rewriter;

pub enum Piece {
    Map(Arc<Program>),
    /// Of these scratch columns, into as many after them.
    Exchange(Range<usize>),
    /// Such an exchange and then a map with fresh draws, this many times.
    Loop(Range<usize>, Arc<Program>, Iterations),
}

#[derive(Clone, Copy)]
pub enum Iterations {
    Fixed(usize),
    /// As many as this entry of the row says.
    Series(usize),
}

pub fn cut_at_exchanges(program: &Program) -> Result<Vec<Piece>> {
    let mut cutter = Cutter {
        graph: program.graph().clone(),
        pieces: Vec::new(),
        scratch: program.scratch(),
    };
    let mut outputs = program.outputs().clone();
    loop {
        let roots = Vec::from_iter(outputs.values_mut().map(|value| *value));
        let outline = cutter.graph.outline(&roots, |_| false);
        let Some(&first) = outline.iter().find(|&&value| cutter.is_coupled(value)) else {
            return cutter.push_map(outputs).map(|()| cutter.pieces);
        };
        let mut rewriter = match cutter.op(first) {
            Op::Repeat(id) => cutter.cut_loop(first, id, &outline)?,
            _ => cutter.cut_sums(&outline)?,
        };
        let rewritten = rewriter.rewrite(&mut cutter.graph, &roots);
        (outputs.values_mut().zip(rewritten)).for_each(|(value, new)| *value = new);
    }
}

struct Cutter {
    graph: Graph,
    pieces: Vec<Piece>,
    /// The scratch columns in use.
    scratch: usize,
}

impl Cutter {
    fn op(&self, value: Value) -> Op {
        self.graph.node(value).op
    }

    fn operand(&self, sum: Value) -> Option<Value> {
        match self.op(sum) {
            Op::Coupled(operand) => Some(operand),
            _ => None,
        }
    }

    fn needs(&self, value: Value, is_such: impl Fn(Value) -> bool) -> bool {
        self.graph.needed([value]).into_iter().any(is_such)
    }

    /// Whether it is a sum over the units, or a loop that needs one.
    fn is_coupled(&self, value: Value) -> bool {
        match self.op(value) {
            Op::Repeat(_) => self.needs(value, |inner| self.operand(inner).is_some()),
            op => matches!(op, Op::Coupled(_)),
        }
    }

    fn take_scratch(&mut self, count: usize) -> Range<usize> {
        self.scratch += count;
        self.scratch - count..self.scratch
    }

    fn read(&mut self, column: usize) -> Value {
        self.graph.push(Op::Scratch(column as u32))
    }

    fn push_map(&mut self, outputs: Outputs) -> Result<()> {
        let program = Program::new(self.graph.clone(), outputs)?;
        self.pieces.push(Piece::Map(program.into()));
        Ok(())
    }

    /// Makes all the sums outside loops that wait for no other. The rewriter puts their results in.
    fn cut_sums(&mut self, outline: &[Value]) -> Result<Rewriter> {
        let ready = outline
            .iter()
            .filter_map(|&sum| Some((sum, self.operand(sum)?)));
        let (sums, operands): (Vec<_>, Vec<_>) = ready
            .filter(|&(_, operand)| !self.needs(operand, |inner| self.operand(inner).is_some()))
            .unzip();
        let [sent, received] = [sums.len(); 2].map(|count| self.take_scratch(count));
        self.push_map(to_scratch(sent.clone().zip(operands)))?;
        self.pieces.push(Piece::Exchange(sent));
        Ok(Rewriter::of(
            sums.into_iter()
                .zip(received.map(|column| self.read(column))),
        ))
    }

    /// Makes each iteration a pass of its own, which also sends what the next will sum.
    fn cut_loop(&mut self, repeat: Value, id: LoopId, outline: &[Value]) -> Result<Rewriter> {
        let (body, iterations) = (self.graph.body(id).clone(), self.iterations(id)?);
        let is_inside = |value| self.graph.node(value).scope == Some(id);
        let inside = self.graph.outline(&body.next, |value| !is_inside(value));
        let (sums, operands): (Vec<_>, Vec<_>) = inside
            .iter()
            .filter_map(|&sum| Some((sum, self.operand(sum)?)))
            .unzip();
        let is_nested = |value| self.operand(value).is_some() && !is_inside(value);
        let is_late = |value| {
            is_inside(value)
                && (self.op(value).is_draw()
                    || matches!(self.op(value), Op::Coupled(_) | Op::Repeat(_)))
        };
        if self.needs(repeat, is_nested) {
            return Err(mistake("it sums over the units in a loop within a loop"));
        } else if operands.iter().any(|&operand| self.needs(operand, is_late)) {
            return Err(mistake(
                "it sums over the units a value that uses a draw, a loop or a sum of the same sub-step; sum a function of the states as the sub-step starts",
            ));
        }
        let used = inside
            .iter()
            .flat_map(|&value| self.graph.inputs(value))
            .chain(body.next.iter().copied());
        let is_held = |&value: &Value| {
            self.graph.node(value).varying
                && !is_inside(value)
                && !matches!(self.op(value), Op::Column(_) | Op::Scratch(_))
        };
        let mut held = Vec::from_iter(used.filter(is_held));
        held.sort();
        held.dedup();

        // The index follows the carried values.
        let [variables, kept, sent, received] =
            [body.next.len() + 1, held.len(), sums.len(), sums.len()]
                .map(|count| self.take_scratch(count));
        let at = |graph: &Graph, values: &[Value]| {
            Vec::from_iter(
                inside
                    .iter()
                    .filter_map(|&value| match graph.node(value).op {
                        Op::Carried(_, k) => Some((value, values[k as usize])),
                        Op::Index(_) => Some((value, values[values.len() - 1])),
                        _ => None,
                    }),
            )
        };
        let first = [&body.initial[..], &[self.graph.constant(0.0)]].concat();
        let first_sent = Rewriter::of(at(&self.graph, &first)).rewrite(&mut self.graph, &operands);
        self.push_map(to_scratch(
            (variables.start..sent.end).zip([first, held.clone(), first_sent].concat()),
        ))?;

        let held = Vec::from_iter(held.into_iter().zip(kept.map(|column| self.read(column))));
        let present = Vec::from_iter(variables.clone().map(|column| self.read(column)));
        let mut pairs = [at(&self.graph, &present), held.clone()].concat();
        pairs.extend(
            sums.into_iter()
                .zip(received.map(|column| self.read(column))),
        );
        for &value in &inside {
            match self.op(value) {
                Op::LoopUniform(_) => pairs.push((value, self.graph.uniform())),
                Op::LoopNormal(_) => pairs.push((value, self.graph.normal())),
                _ => {}
            }
        }
        let mut next = Rewriter::of(pairs).rewrite(&mut self.graph, &body.next);
        let one = self.graph.constant(1.0);
        next.push(
            self.graph
                .binary(Binary::Add, present[present.len() - 1], one),
        );
        let next_sent = Rewriter::of([at(&self.graph, &next), held].concat())
            .rewrite(&mut self.graph, &operands);
        let written = variables.zip(next).chain(sent.clone().zip(next_sent));
        let iteration = Program::new(self.graph.clone(), to_scratch(written))?;
        self.pieces
            .push(Piece::Loop(sent, iteration.into(), iterations));

        Ok(Rewriter::of(outline.iter().filter_map(
            |&value| match self.op(value) {
                Op::Result(of, k) if of == repeat => Some((value, present[k as usize])),
                _ => None,
            },
        )))
    }

    /// The host queues the iterations, so it must know their number.
    fn iterations(&self, id: LoopId) -> Result<Iterations> {
        let body = self.graph.body(id);
        match self.op(body.again) {
            Op::Constant(_) if body.is_counted => Ok(Iterations::Fixed(body.limit as usize)),
            Op::Binary(Binary::Less, _, count)
                if body.is_counted
                    && let Op::Series(entry) = self.op(count) =>
            {
                Ok(Iterations::Series(entry as usize))
            }
            _ => Err(mistake(
                "it sums over the units in a loop whose count is neither a constant nor a covariate",
            )),
        }
    }
}

fn to_scratch(values: impl Iterator<Item = (usize, Value)>) -> Outputs {
    Outputs {
        scratch: values
            .map(|(column, value)| (column as u32, value))
            .collect(),
        ..Outputs::default()
    }
}

fn mistake(text: &str) -> Error {
    Error::Model(text.to_owned())
}
