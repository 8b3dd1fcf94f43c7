//! Runs a tape over one block of particles.

use ndarray::{ArrayView1, ArrayView2};
use smc_core::backend::Float;
use smc_core::graph::Op;
use smc_core::random::{DrawPurpose, Key};

use super::fetch::Fetcher;
use super::lanes::{self, LaneSource, is_true};
use super::registers::Registers;
use super::{BLOCK, Ending, Instruction, LoopTape, Operand, Register, StoreEntry, Tape, draws};
use crate::simd::{Aligned, Prefetcher, Simd, padded};
use crate::store::HostStore;

/// What is the same for a whole filter during one stage of one step.
#[derive(Clone, Copy)]
pub(crate) struct StepInputs<'a, F> {
    pub simd: Simd,
    pub key: Key,
    pub step: u32,
    pub slot: u32,
    pub tables: &'a [F],
    pub store: &'a HostStore,
}

/// Up to [`Tape::lanes`] neighbouring particles of a tile.
pub(crate) struct Block<'a, F> {
    pub state: ArrayView2<'a, F>,
    pub scratch: ArrayView2<'a, F>,
    pub log_weights: &'a [F],
    /// Where the block starts in those views, and in its filter.
    pub offset: usize,
    pub first_particle: u32,
    pub count: usize,
}

/// The particles in the registers' lanes.
#[derive(Clone, Copy)]
struct Lanes<'a> {
    count: usize,
    /// Empty outside loops.
    particles: &'a [u32],
    attempt: u32,
}

impl Tape {
    /// Computes the cells that do not depend on the particle.
    pub fn share<F: Float>(
        &self,
        cells: &mut Vec<F>,
        inputs: &StepInputs<F>,
        parameters: ArrayView1<f64>,
        series: ArrayView1<f64>,
    ) {
        cells.resize(self.cells, F::default());
        for &(cell, op) in &self.inputs {
            cells[cell] = F::constant(match op {
                Op::Constant(bits) => f64::from_bits(bits),
                Op::Epsilon => F::PRECISION.epsilon(),
                Op::Parameter(k) => parameters[k as usize],
                Op::Series(k) => series[k as usize],
                _ => inputs.step.into(),
            });
        }
        inputs.simd.run(
            #[inline(always)]
            || {
                for (cell, operation) in &self.shared {
                    cells[*cell] = operation.on_scalars(inputs.tables, |operand| cells[operand]);
                }
            },
        );
    }
}

/// One thread's registers.
#[derive(Default)]
pub(crate) struct Machine<F: Float> {
    registers: Registers<F>,
    cells: Vec<F>,
    halves: [Aligned<u64, BLOCK>; 2],
    fetcher: Fetcher,
    /// It advances after each instruction.
    pub upcoming: Prefetcher,
}

impl<F: Float> Machine<F> {
    /// Takes the cells from [`Tape::share`].
    pub fn prepare(&mut self, tape: &Tape, cells: &[F]) {
        self.registers.reset(tape.registers, tape.lanes);
        self.cells.clear();
        self.cells.extend_from_slice(cells);
    }

    pub fn run(&mut self, tape: &Tape, inputs: &StepInputs<F>, block: &Block<F>) {
        let lanes = Lanes {
            count: block.count,
            particles: &[],
            attempt: 0,
        };
        self.execute(&tape.body, inputs, block, lanes);
    }

    /// One of the outputs of the tape that last ran.
    pub fn output(&self, tape: &Tape, index: usize) -> &[F] {
        &self.registers[tape.outputs[index]]
    }

    fn execute(
        &mut self,
        instructions: &[Instruction],
        inputs: &StepInputs<F>,
        block: &Block<F>,
        lanes: Lanes,
    ) {
        let (simd, length) = (inputs.simd, padded(lanes.count));
        for instruction in instructions {
            match instruction {
                Instruction::Load(out, op) => {
                    load(&mut self.registers[*out][..length], *op, inputs, block)
                }
                Instruction::Fetch(out, entry) => self.fetch(*out, entry, inputs, block, lanes),
                Instruction::Vector(out, operation) => {
                    let (target, source) = self.registers.split(&self.cells, *out);
                    operation.on_lanes(simd, &mut target[..length], inputs.tables, source);
                }
                Instruction::Replace(out, other, condition, truth) => {
                    if is_true(self.cells[*condition]) == *truth {
                        let (target, source) = self.registers.split(&self.cells, *out);
                        lanes::copy(simd, &mut target[..length], source(*other));
                    }
                }
                Instruction::Dot(out, start, terms) => {
                    let (target, source) = self.registers.split(&self.cells, *out);
                    let term = |k: usize| match source(Operand::Lanes(terms[k].0)) {
                        LaneSource::Lanes(lanes) => (lanes, self.cells[terms[k].1]),
                        LaneSource::Scalar(_) => unreachable!("a register has lanes"),
                    };
                    lanes::dot(
                        simd,
                        &mut target[..length],
                        source(*start),
                        terms.len(),
                        term,
                    );
                }
                Instruction::Accumulate(out, x, y) => {
                    let (target, source) = self.registers.split(&self.cells, *out);
                    lanes::accumulate(simd, &mut target[..length], source(*x), source(*y));
                }
                Instruction::Scalar(out, operation) => {
                    self.cells[*out] = operation.on_scalars(inputs.tables, |cell| self.cells[cell]);
                }
                Instruction::LoopDraws(call, outs) => {
                    let counter = [
                        0,
                        inputs.step,
                        DrawPurpose::Loop.word(inputs.slot, *call),
                        lanes.attempt,
                    ];
                    let halves = self.halves.each_mut().map(|half| &mut half.0[..length]);
                    draws::loop_calls(simd, halves, lanes.particles, inputs.key, counter);
                    for &(position, out) in outs {
                        let halves = self.halves.each_ref().map(|half| &half.0[..]);
                        draws::loop_uniforms(
                            simd,
                            &mut self.registers[out][..length],
                            halves,
                            position,
                        );
                    }
                }
                Instruction::Repeat(body) => self.repeat(body, inputs, block, lanes),
            }
            self.upcoming.advance(simd);
        }
    }

    fn fetch(
        &mut self,
        out: Register,
        entry: &StoreEntry,
        inputs: &StepInputs<F>,
        block: &Block<F>,
        lanes: Lanes,
    ) {
        let (target, source) = self.registers.split(&self.cells, out);
        let (fetcher, length) = (&mut self.fetcher, padded(lanes.count));
        match (entry.position, lanes.particles) {
            (Some(position), _) => fetcher.set_positions(inputs.simd, length, source(position)),
            (None, []) => (inputs.simd).generate(&mut fetcher.indices.0[..length], |lane| {
                block.first_particle + lane as u32
            }),
            (None, particles) => fetcher.indices.0[..length].copy_from_slice(&particles[..length]),
        }
        // A loop may visit more rows than the cache holds.
        if let (LaneSource::Scalar(page), Some(_), []) =
            (source(entry.page), entry.position, lanes.particles)
            && length >= BLOCK / 2
        {
            fetcher.warm(inputs.store, entry.field, page);
        }
        fetcher.gather(
            &mut target[..length],
            inputs.store,
            entry.field,
            source(entry.page),
        );
    }

    fn repeat(&mut self, tape: &LoopTape, inputs: &StepInputs<F>, block: &Block<F>, outer: Lanes) {
        // For each inner lane, the outer lane that it came from.
        let mut origins = self.true_lanes(tape.enter, outer.count);
        if origins.count == 0 {
            return;
        }
        let mut particles = [0; BLOCK];
        for (particle, &origin) in particles.iter_mut().zip(origins.lanes()) {
            let in_block = block.first_particle + u32::from(origin);
            *particle = outer
                .particles
                .get(usize::from(origin))
                .copied()
                .unwrap_or(in_block);
        }
        let variables = tape
            .variables
            .iter()
            .map(|variable| (variable.result, variable.carried));
        for (from, to) in variables.chain(tape.captures.iter().copied()) {
            self.pack(from, to, &origins);
        }
        if let Ending::Apart { going, .. } = tape.ending {
            self.registers[going].fill(F::constant(1.0));
        }

        for index in 0..tape.limit {
            self.cells[tape.index] = F::constant(index.into());
            let lanes = Lanes {
                count: origins.count,
                particles: &particles,
                attempt: outer.attempt.wrapping_mul(tape.limit).wrapping_add(index),
            };
            self.execute(&tape.body, inputs, block, lanes);
            for variable in &tape.variables {
                self.registers.swap(variable.next, variable.carried);
            }
            let going = match tape.ending {
                Ending::Together(again) if is_true(self.cells[again]) => continue,
                Ending::Together(_) => break,
                Ending::Apart { going, still_going } => {
                    self.registers.swap(still_going, going);
                    going
                }
            };
            let flags = &self.registers[going][..origins.count];
            let remaining = inputs.simd.run(
                #[inline(always)]
                || flags.iter().map(|&x| u32::from(is_true(x))).sum::<u32>(),
            ) as usize;
            if remaining == 0 {
                break;
            }
            // Packing costs several instructions, so it waits until it saves most of each.
            if 3 * padded(remaining) <= padded(origins.count) {
                self.unpack_results(tape, &origins);
                let kept = self.true_lanes(Operand::Lanes(going), origins.count);
                let carried = tape.variables.iter().map(|variable| variable.carried);
                for register in carried
                    .chain(tape.captures.iter().map(|capture| capture.1))
                    .chain([going])
                {
                    kept.keep(&mut self.registers[register]);
                }
                kept.keep(&mut particles);
                kept.keep(&mut origins.all);
                origins.count = kept.count;
            }
        }
        self.unpack_results(tape, &origins);
    }

    fn true_lanes(&self, condition: Operand, count: usize) -> Selection {
        let mut selection = Selection {
            all: std::array::from_fn(|lane| lane as u16),
            count: 0,
        };
        match condition {
            Operand::Scalar(cell) => {
                selection.count = if is_true(self.cells[cell]) { count } else { 0 }
            }
            Operand::Lanes(register) => {
                for (lane, &value) in self.registers[register][..count].iter().enumerate() {
                    selection.all[selection.count % BLOCK] = lane as u16;
                    selection.count += usize::from(is_true(value));
                }
            }
        }
        selection
    }

    fn pack(&mut self, from: Register, to: Register, origins: &Selection) {
        let (from, to) = self.registers.pair(from, to);
        if origins.is_prefix() {
            let length = padded(origins.count);
            return to[..length].copy_from_slice(&from[..length]);
        }
        for (to, &origin) in to.iter_mut().zip(origins.lanes()) {
            *to = from[usize::from(origin)];
        }
    }

    fn unpack_results(&mut self, tape: &LoopTape, origins: &Selection) {
        for variable in &tape.variables {
            let (from, to) = self.registers.pair(variable.carried, variable.result);
            if origins.is_prefix() {
                to[..origins.count].copy_from_slice(&from[..origins.count]);
            } else {
                for (&from, &origin) in from.iter().zip(origins.lanes()) {
                    to[usize::from(origin)] = from;
                }
            }
        }
    }
}

/// Some lanes of a block, in rising order.
struct Selection {
    all: [u16; BLOCK],
    count: usize,
}

impl Selection {
    fn lanes(&self) -> &[u16] {
        &self.all[..self.count]
    }

    fn is_prefix(&self) -> bool {
        self.lanes()
            .last()
            .is_none_or(|&last| usize::from(last) + 1 == self.count)
    }

    /// Moves the selected lanes to the front.
    fn keep<T: Copy>(&self, values: &mut [T]) {
        for (to, &from) in self.lanes().iter().enumerate() {
            values[to] = values[usize::from(from)];
        }
    }
}

fn load<F: Float>(out: &mut [F], op: Op, inputs: &StepInputs<F>, block: &Block<F>) {
    let counter = |site| {
        [
            block.first_particle,
            inputs.step,
            DrawPurpose::Shared.word(inputs.slot, site),
            0,
        ]
    };
    let mut read = |columns: ArrayView2<F>, k: u32| {
        out.copy_from_slice(&crate::tiles::row(columns, k as usize)[block.offset..][..out.len()]);
    };
    match op {
        Op::Column(k) => read(block.state.view(), k),
        Op::Scratch(k) => read(block.scratch.view(), k),
        Op::LogWeight => out.copy_from_slice(&block.log_weights[block.offset..][..out.len()]),
        Op::Particle => inputs.simd.generate(
            out,
            #[inline(always)]
            |lane| F::constant(f64::from(block.first_particle + lane as u32)),
        ),
        Op::Uniform(site) => draws::uniforms(inputs.simd, out, inputs.key, counter(site)),
        Op::Normal(site) => draws::normals(inputs.simd, out, inputs.key, counter(site)),
        _ => unreachable!("{op:?} has operands or does not vary"),
    }
}
