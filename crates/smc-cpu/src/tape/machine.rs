//! Runs a tape over one block of particles.

use ndarray::ArrayView2;
use smc_core::backend::Float;
use smc_core::graph::Op;
use smc_core::random::{DrawPurpose, loop_normal_site};

use super::counts::Counter;
use super::fetch::Fetcher;
use super::lanes::{self, is_true};
use super::registers::{LaneSource, Registers};
use super::selection::{Selection, count_where};
use super::{
    BLOCK, Block, Cell, Compute, Ending, Instruction, LoopTape, Operand, Register, StepInputs,
    StoreEntry, Tape, draws, strips,
};
use crate::simd::{Aligned, Prefetcher, padded};

/// The particles in the registers' lanes.
#[derive(Clone, Copy)]
struct Lanes<'a> {
    count: usize,
    /// Empty outside loops.
    particles: &'a [u32],
    /// The iteration of the innermost loop, and of all the loops together.
    index: u32,
    attempt: u32,
}

impl Tape {
    /// Computes the cells that do not depend on the particle.
    pub fn share<F: Float>(&self, cells: &mut Vec<F>, inputs: &StepInputs<F>) {
        cells.resize(self.cells, F::default());
        for &(cell, op) in &self.inputs {
            cells[cell] = F::constant(match op {
                Op::Constant(bits) => f64::from_bits(bits),
                Op::Epsilon => F::PRECISION.epsilon(),
                Op::Parameter(k) => inputs.parameters[k as usize],
                Op::Series(k) => inputs.series[k as usize],
                _ => inputs.step.into(),
            });
        }
        set_cells(cells, &self.shared, inputs);
    }
}

fn set_cells<F: Float>(
    cells: &mut [F],
    operations: &[(Cell, Compute<Cell>)],
    inputs: &StepInputs<F>,
) {
    inputs.simd.run(
        #[inline(always)]
        || {
            for (cell, operation) in operations {
                cells[*cell] = operation.on_scalars(inputs, |operand| cells[operand]);
            }
        },
    );
}

/// One thread's registers.
#[derive(Default)]
pub(crate) struct Machine<F: Float> {
    registers: Registers<F>,
    cells: Vec<F>,
    halves: [Aligned<u64, BLOCK>; 2],
    fetcher: Fetcher,
    counter: Counter<F>,
    /// It advances after each instruction.
    pub upcoming: Prefetcher,
}

impl<F: Float> Machine<F> {
    /// Takes the cells from [`Tape::share`].
    pub fn prepare(&mut self, tape: &Tape, cells: &[F]) {
        self.registers.reset(tape.registers, tape.lanes, tape.strip);
        self.cells.clear();
        self.cells.extend_from_slice(cells);
    }

    pub fn run(&mut self, tape: &Tape, inputs: &StepInputs<F>, block: &Block<F>) {
        let lanes = Lanes {
            count: block.count,
            particles: &[],
            index: 0,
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
                    operation.on_lanes(inputs, &mut self.counter, (target, lanes.count), source);
                }
                Instruction::Replace(out, other, condition, truth) => {
                    if is_true(self.cells[*condition]) == *truth {
                        let (target, source) = self.registers.split(&self.cells, *out);
                        lanes::copy(simd, &mut target[..length], source(*other));
                    }
                }
                Instruction::Dot(out, start, terms) => {
                    let (target, source) = self.registers.split(&self.cells, *out);
                    let term = |k: usize| {
                        let lanes = source(Operand::Lanes(terms[k].0)).lanes();
                        (lanes.unwrap_or_default(), self.cells[terms[k].1])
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
                Instruction::Fused(steps) => {
                    strips::run(simd, steps, &mut self.registers, &self.cells, length);
                    (1..steps.len()).for_each(|_| self.upcoming.advance(simd));
                }
                Instruction::LoopDraws(call, outs) => {
                    self.call_philox(*call, inputs, lanes);
                    let halves = self.halves.each_ref().map(|half| &half.0[..]);
                    for &(position, out) in outs {
                        draws::loop_uniforms(
                            simd,
                            &mut self.registers[out][..length],
                            halves,
                            position,
                        );
                    }
                }
                Instruction::LoopNormal(out, site, waiting) => {
                    let position = lanes.index as usize % waiting.len();
                    if position == 0 {
                        self.call_philox(loop_normal_site(*site), inputs, lanes);
                        let halves = self.halves.each_ref().map(|half| &half.0[..length]);
                        for (pair, &registers) in waiting.as_chunks().0.iter().enumerate() {
                            draws::loop_normals(simd, self.registers.pair(registers), halves, pair);
                        }
                    }
                    self.registers.swap(*out, waiting[position]);
                }
                Instruction::Repeat(body) => self.repeat(body, inputs, block, lanes),
            }
            self.upcoming.advance(simd);
        }
    }

    fn call_philox(&mut self, site: u32, inputs: &StepInputs<F>, lanes: Lanes) {
        let rest = [
            inputs.step,
            DrawPurpose::Loop.word(inputs.slot, site),
            lanes.attempt,
        ];
        let halves = self
            .halves
            .each_mut()
            .map(|half| &mut half.0[..padded(lanes.count)]);
        (inputs.simd).philox_each(halves, lanes.particles, inputs.key, rest);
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
        let simd = inputs.simd;
        // For each inner lane, the outer lane that it came from.
        let mut origins = Selection::default();
        match tape.enter {
            Operand::Scalar(cell) if !is_true(self.cells[cell]) => return,
            Operand::Lanes(register) => {
                match count_where(simd, &self.registers[register][..outer.count], is_true) {
                    0 => return,
                    entering if entering == outer.count => origins.select_first(simd, outer.count),
                    _ => origins.select(simd, &self.registers[register], outer.count, is_true),
                }
            }
            Operand::Scalar(_) => origins.select_first(simd, outer.count),
        }
        let mut particles = [0; BLOCK];
        match outer.particles {
            [] => simd.map(&mut particles, origins.lanes(), |lane| {
                block.first_particle + u32::from(lane)
            }),
            outer => origins.pack(outer, &mut particles),
        }
        let variables = (tape.variables.iter()).map(|variable| [variable.result, variable.carried]);
        for registers in variables.chain(tape.captures.iter().copied()) {
            let [from, to] = self.registers.pair(registers);
            origins.pack(from, to);
        }
        if let Ending::Apart { going, .. } = tape.ending {
            simd.generate(&mut self.registers[going], |_| F::constant(1.0));
        }

        for index in 0..tape.limit {
            self.cells[tape.index] = F::constant(index.into());
            set_cells(&mut self.cells, &tape.scalars, inputs);
            let lanes = Lanes {
                count: origins.len(),
                particles: &particles,
                index,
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
            let remaining = count_where(simd, &self.registers[going][..origins.len()], is_true);
            if remaining == 0 {
                break;
            }
            // Packing costs several instructions, so it waits until it saves most of each.
            if 3 * padded(remaining) <= padded(origins.len()) {
                self.unpack_results(tape, &origins);
                let mut kept = Selection::default();
                kept.select(simd, &self.registers[going], origins.len(), is_true);
                let carried = tape.variables.iter().map(|variable| variable.carried);
                let copies = tape.captures.iter().map(|&[_, copy]| copy);
                for register in carried
                    .chain(copies)
                    .chain(tape.waiting.iter().copied())
                    .chain([going])
                {
                    kept.keep(&mut self.registers[register]);
                }
                kept.keep(&mut particles);
                origins.narrow(&kept);
            }
        }
        self.unpack_results(tape, &origins);
    }

    fn unpack_results(&mut self, tape: &LoopTape, origins: &Selection) {
        for variable in &tape.variables {
            let [from, to] = self.registers.pair([variable.carried, variable.result]);
            origins.unpack(from, to);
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
