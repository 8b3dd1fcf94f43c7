//! Turns a program into a tape, reusing each register as soon as its value is dead.

use std::collections::{BTreeSet, HashMap, HashSet};

use smc_core::Precision;
use smc_core::graph::{LoopId, Op, Program, Value};
use smc_core::math::Binary;
use smc_core::random::numbers_per_call;

use super::chains::{Dot, MulAddChains};
use super::live::Live;
use super::{
    BLOCK, Cell, Compute, Ending, FEWEST_LANES, Instruction, L1_BYTES, L2_BYTES, LoopTape, Operand,
    Register, StoreEntry, Tape, Variable,
};
use super::{fused, strips};
use crate::simd::Simd;

impl Tape {
    pub fn compile(program: &Program, outputs: &[Value], precision: Precision, simd: Simd) -> Self {
        let live = Live::new(program, outputs);
        let mut compiler = Compiler {
            program,
            chains: MulAddChains::new(program, &live.values, outputs),
            live: &live,
            fuses: strips::is_offered(simd),
            draws_per_call: numbers_per_call(precision),
            scopes: HashMap::new(),
            captures: HashMap::new(),
            cells: HashMap::new(),
            free: Vec::new(),
            registers: 0,
        };
        let (mut inputs, mut shared) = (Vec::new(), Vec::new());
        for &value in &live.values {
            let node = program.node(value);
            if !node.is_shared() {
                compiler.schedule(value);
                continue;
            }
            let cell = compiler.cell(value);
            match compute(program, node.op, |operand| compiler.cell(operand)) {
                Some(operation) => shared.push((cell, operation)),
                None => inputs.push((cell, node.op)),
            }
        }
        let mut frame = ScopeTape::default();
        compiler.emit_scope(None, outputs, &mut frame);
        let outputs = outputs
            .iter()
            .map(|&value| match compiler.operand(value, &frame) {
                Operand::Lanes(register) => register,
                scalar => compiler.emit(Compute::Copy(scalar), &mut frame),
            });
        let outputs = outputs.collect();
        Self {
            outputs,
            lanes: lanes_for(compiler.registers, precision),
            strip: strips::strip_lanes(simd, precision),
            inputs,
            shared,
            body: frame.finish(compiler.fuses),
            registers: compiler.registers,
            cells: compiler.cells.len(),
        }
    }
}

fn lanes_for(registers: usize, precision: Precision) -> usize {
    let lane_bytes = registers * precision.bytes();
    if BLOCK * lane_bytes <= L1_BYTES {
        return BLOCK;
    }
    let fitting = (L2_BYTES / lane_bytes + 1).next_power_of_two() / 2;
    fitting.clamp(FEWEST_LANES, BLOCK / 2)
}

/// The operation of a node that has operands.
fn compute<T>(
    program: &Program,
    op: Op,
    mut operand: impl FnMut(Value) -> T,
) -> Option<Compute<T>> {
    Some(match op {
        Op::Alias(a) => Compute::Copy(operand(a)),
        Op::Unary(function, a) => Compute::Unary(function, operand(a)),
        Op::Binary(function, a, b) => Compute::Binary(function, operand(a), operand(b)),
        Op::MulAdd(a, b, c) => Compute::MulAdd(operand(a), operand(b), operand(c)),
        Op::Select(a, b, c) => Compute::Select(operand(a), operand(b), operand(c)),
        Op::Lookup(table, a) => Compute::Lookup(table, operand(a)),
        Op::SeriesAt(a, offset) => Compute::SeriesAt(operand(a), offset),
        Op::Element(list, a) => Compute::Element(
            program
                .items(list)
                .iter()
                .copied()
                .map(&mut operand)
                .collect(),
            operand(a),
        ),
        Op::Dot(list, table) => Compute::Dot(
            program.items(list).iter().copied().map(operand).collect(),
            table,
        ),
        Op::Quantile(family, a, b, c) => Compute::Quantile(family, [a, b, c].map(operand)),
        _ => return None,
    })
}

/// The top level, or one loop's body.
#[derive(Default)]
struct ScopeTape {
    instructions: Vec<Instruction>,
    homes: HashMap<Value, Register>,
    /// Each instruction, by its index, with the registers whose values nothing reads after it.
    last_reads: HashSet<(usize, Register)>,
    scalars: Vec<(Cell, Compute<Cell>)>,
    /// For each normal of a loop, where those of later iterations wait.
    waiting: HashMap<Value, Vec<Register>>,
}

impl ScopeTape {
    fn finish(&mut self, fuses: bool) -> Vec<Instruction> {
        let instructions = std::mem::take(&mut self.instructions);
        match fuses {
            true => fused::fuse(instructions, |index, register| {
                self.last_reads.contains(&(index, register))
            }),
            false => instructions,
        }
    }
}

struct Compiler<'a> {
    program: &'a Program,
    chains: MulAddChains<'a>,
    live: &'a Live,
    fuses: bool,
    draws_per_call: u32,
    scopes: HashMap<Option<LoopId>, Vec<Value>>,
    /// The varying values from outside each loop that it uses.
    captures: HashMap<LoopId, BTreeSet<Value>>,
    cells: HashMap<Value, Cell>,
    free: Vec<Register>,
    registers: usize,
}

impl Compiler<'_> {
    fn schedule(&mut self, value: Value) {
        if self.chains.is_absorbed(value) {
            return;
        }
        let node = self.program.node(value);
        self.scopes.entry(node.scope).or_default().push(value);
        if let Op::Repeat(id) = node.op {
            let body = self.program.body(id);
            let used = self
                .members(Some(id))
                .into_iter()
                .flat_map(|member| self.uses(member));
            let used = used
                .chain(
                    self.live
                        .variables(self.program, id)
                        .into_iter()
                        .map(|(.., next)| next),
                )
                .chain([body.again]);
            let outside = used.filter(|&used| {
                let node = self.program.node(used);
                node.varying && node.scope != Some(id)
            });
            self.captures.insert(id, outside.collect());
        }
    }

    fn members(&self, scope: Option<LoopId>) -> Vec<Value> {
        self.scopes.get(&scope).cloned().unwrap_or_default()
    }

    /// The values that a node reads from its own frame.
    fn uses(&self, value: Value) -> Vec<Value> {
        if let Some(Dot { start, terms }) = self.chains.dot(value) {
            return terms.iter().map(|term| term.0).chain([start]).collect();
        }
        match self.program.node(value).op {
            Op::Repeat(id) => {
                let variables = self.live.variables(self.program, id).into_iter();
                let start = variables
                    .map(|(_, initial, _)| initial)
                    .chain([self.program.body(id).enter]);
                start.chain(self.captures[&id].iter().copied()).collect()
            }
            _ => self.program.operands(value),
        }
    }

    fn cell(&mut self, value: Value) -> Cell {
        let next = self.cells.len();
        *self.cells.entry(value).or_insert(next)
    }

    fn allocate(&mut self) -> Register {
        self.free.pop().unwrap_or_else(|| {
            self.registers += 1;
            self.registers - 1
        })
    }

    fn operand(&mut self, value: Value, frame: &ScopeTape) -> Operand {
        match frame.homes.get(&value) {
            Some(&register) => Operand::Lanes(register),
            None => Operand::Scalar(self.cell(value)),
        }
    }

    fn emit(&mut self, operation: Compute<Operand>, frame: &mut ScopeTape) -> Register {
        let register = self.allocate();
        frame
            .instructions
            .push(Instruction::Vector(register, operation));
        register
    }

    /// Values that are `kept`, or already in the frame, outlive the scope.
    fn emit_scope(&mut self, scope: Option<LoopId>, kept: &[Value], frame: &mut ScopeTape) {
        let members = self.members(scope);
        let mut last_user: HashMap<Value, Value> = HashMap::new();
        for &member in &members {
            last_user.extend(self.uses(member).into_iter().map(|used| (used, member)));
        }
        for value in kept.iter().chain(frame.homes.keys()) {
            last_user.remove(value);
        }
        for (at, &member) in members.iter().enumerate() {
            let dies = |used: Value| last_user.get(&used) == Some(&member);
            let first = frame.instructions.len();
            if !frame.homes.contains_key(&member) && !self.take_over(member, dies, frame) {
                self.emit_node(member, &members[at..], frame);
            }
            for used in self.uses(member) {
                if dies(used)
                    && let Some(register) = frame.homes.remove(&used)
                {
                    self.free.push(register);
                    if frame.instructions.len() == first + 1 {
                        frame.last_reads.insert((first, register));
                    }
                }
            }
        }
    }

    /// Lets a node that passes an operand on have that operand's register, if it `dies` here.
    fn take_over(
        &mut self,
        value: Value,
        dies: impl Fn(Value) -> bool,
        frame: &mut ScopeTape,
    ) -> bool {
        let is_free = |used| dies(used) && frame.homes.contains_key(&used);
        let (taken, choice) = match self.program.node(value).op {
            Op::Alias(only) if is_free(only) => (only, None),
            Op::Select(condition, yes, no)
                if !self.program.node(condition).varying && yes != no =>
            {
                match (is_free(yes), is_free(no)) {
                    (true, _) => (yes, Some((no, condition, false))),
                    (_, true) => (no, Some((yes, condition, true))),
                    _ => return false,
                }
            }
            _ => return false,
        };
        let register = frame.homes[&taken];
        if let Some((other, condition, truth)) = choice {
            let replace = Instruction::Replace(
                register,
                self.operand(other, frame),
                self.cell(condition),
                truth,
            );
            frame.instructions.push(replace);
        }
        frame.homes.remove(&taken);
        frame.homes.insert(value, register);
        true
    }

    /// `rest` is this node and those after it in its scope.
    fn emit_node(&mut self, value: Value, rest: &[Value], frame: &mut ScopeTape) {
        let node = self.program.node(value);
        if let Some(Dot { start, terms }) = self.chains.dot(value) {
            let terms = terms
                .iter()
                .map(|&(lanes, factor)| (frame.homes[&lanes], self.cell(factor)))
                .collect();
            let (start, register) = (self.operand(start, frame), self.allocate());
            frame
                .instructions
                .push(Instruction::Dot(register, start, terms));
            frame.homes.insert(value, register);
            return;
        }
        match node.op {
            Op::Index(_) => {}
            Op::MulAdd(a, b, sum) if self.chains.accumulates(value) => {
                let (a, b, register) = (
                    self.operand(a, frame),
                    self.operand(b, frame),
                    frame.homes[&sum],
                );
                frame
                    .instructions
                    .push(Instruction::Accumulate(register, a, b));
                frame.homes.insert(value, register);
            }
            Op::Repeat(id) => self.emit_loop(id, rest, frame),
            Op::LoopUniform(site) => self.emit_loop_draws(site / self.draws_per_call, rest, frame),
            Op::LoopNormal(site) => {
                let (register, waiting) = (self.allocate(), frame.waiting[&value].clone());
                (frame.instructions).push(Instruction::LoopNormal(register, site, waiting));
                frame.homes.insert(value, register);
            }
            Op::Fetch(field, page, position) => {
                let is_at_particle = self.program.node(position).op == Op::Particle;
                let entry = StoreEntry {
                    field,
                    page: self.operand(page, frame),
                    position: (!is_at_particle).then(|| self.operand(position, frame)),
                };
                let register = self.allocate();
                frame.instructions.push(Instruction::Fetch(register, entry));
                frame.homes.insert(value, register);
            }
            op if !node.varying => {
                let cell = self.cell(value);
                let operation = compute(self.program, op, |operand| self.cell(operand));
                (frame.scalars).extend(operation.map(|operation| (cell, operation)));
            }
            op => {
                let register =
                    match compute(self.program, op, |operand| self.operand(operand, frame)) {
                        Some(operation) => self.emit(operation, frame),
                        None => {
                            let register = self.allocate();
                            frame.instructions.push(Instruction::Load(register, op));
                            register
                        }
                    };
                frame.homes.insert(value, register);
            }
        }
    }

    fn emit_loop_draws(&mut self, call: u32, rest: &[Value], frame: &mut ScopeTape) {
        let mut draws = Vec::new();
        for &value in rest {
            if let Op::LoopUniform(site) = self.program.node(value).op {
                if site / self.draws_per_call != call {
                    break;
                }
                let register = self.allocate();
                frame.homes.insert(value, register);
                draws.push(((site % self.draws_per_call) as usize, register));
            }
        }
        frame.instructions.push(Instruction::LoopDraws(call, draws));
    }

    fn emit_loop(&mut self, id: LoopId, rest: &[Value], outer: &mut ScopeTape) {
        let body = self.program.body(id);
        let live = self.live.variables(self.program, id);
        let place = |k: u32| live.partition_point(|variable| variable.0 < k);
        let mut results = Vec::new();
        for &(_, initial, _) in &live {
            let initial = self.operand(initial, outer);
            results.push(self.emit(Compute::Copy(initial), outer));
        }
        let carried: Vec<Register> = results.iter().map(|_| self.allocate()).collect();
        let going = self.allocate();
        let mut inner = ScopeTape::default();
        let mut captures = Vec::new();
        for value in self.captures[&id].clone() {
            let copy = self.allocate();
            inner.homes.insert(value, copy);
            captures.push([outer.homes[&value], copy]);
        }
        // A loop whose body ignores its index keeps it in the cell of the `Repeat`.
        let mut index = self.cell(rest[0]);
        for member in self.members(Some(id)) {
            match self.program.node(member).op {
                Op::Carried(_, k) => drop(inner.homes.insert(member, carried[place(k)])),
                Op::LoopNormal(_) => {
                    let waiting = (0..self.draws_per_call).map(|_| self.allocate());
                    inner.waiting.insert(member, waiting.collect());
                }
                Op::Index(_) => index = self.cell(member),
                _ => {}
            }
        }

        let kept: Vec<Value> = live
            .iter()
            .map(|&(.., next)| next)
            .chain([body.again])
            .collect();
        self.emit_scope(Some(id), &kept, &mut inner);
        let is_together = !self.program.node(body.again).varying;
        let mut variables: Vec<Variable> = Vec::new();
        for ((&result, &carried), &(.., value)) in results.iter().zip(&carried).zip(&live) {
            let node = self.program.node(value);
            let is_fresh = node.scope == Some(id) && !matches!(node.op, Op::Carried(..));
            let next = match self.operand(value, &inner) {
                next if !is_together => self.emit(
                    Compute::Select(Operand::Lanes(going), next, Operand::Lanes(carried)),
                    &mut inner,
                ),
                Operand::Lanes(next)
                    if is_fresh && variables.iter().all(|other| other.next != next) =>
                {
                    next
                }
                next => self.emit(Compute::Copy(next), &mut inner),
            };
            variables.push(Variable {
                result,
                carried,
                next,
            });
        }
        let mut dead = BTreeSet::from([going]);
        let ending = match self.operand(body.again, &inner) {
            Operand::Scalar(again) => Ending::Together(again),
            again => {
                let still_going = self.emit(
                    Compute::Binary(Binary::And, Operand::Lanes(going), again),
                    &mut inner,
                );
                dead.insert(still_going);
                Ending::Apart { going, still_going }
            }
        };

        let instructions = inner.finish(self.fuses);
        let waiting = Vec::from_iter(inner.waiting.into_values().flatten());
        dead.extend(inner.homes.into_values().chain(waiting.iter().copied()));
        dead.extend(
            variables
                .iter()
                .flat_map(|variable| [variable.result, variable.carried, variable.next]),
        );
        // A loop's results follow it directly.
        for &value in &rest[1..] {
            let Op::Result(_, k) = self.program.node(value).op else {
                break;
            };
            outer.homes.insert(value, results[place(k)]);
            dead.remove(&results[place(k)]);
        }
        self.free.extend(dead);
        let enter = self.operand(body.enter, outer);
        outer
            .instructions
            .push(Instruction::Repeat(Box::new(LoopTape {
                limit: body.limit,
                index,
                enter,
                captures,
                variables,
                waiting,
                scalars: inner.scalars,
                body: instructions,
                ending,
            })));
    }
}
