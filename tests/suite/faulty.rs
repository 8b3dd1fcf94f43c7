//! The CPU backend, with a fault planted in it.

use std::ops::Range;

use smc::prelude::*;
use smc::{BackendInfo, Error, Result};
use smc_core::backend::{
    Column, Drawn, Pass, PassInputs, Population, Report, Request, Store, StoreShape, Sweeps,
};
use smc_core::random::Key;

#[derive(Clone, Copy)]
pub enum Fault {
    /// The last bit of particle 1234's third component, at step 5.
    OneBit,
    /// The ESS, in the first step of a run of several.
    Scheduling,
    /// The backend admits to being inexact, and its first parameter is too large by this factor.
    Inexact(f64),
    /// The backend has room for populations of only this many particles in all.
    Cramped(u128),
}

impl Backend for Fault {
    fn precision(&self) -> Precision {
        Precision::F64
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        if let &Self::Cramped(room) = self {
            Error::check_memory("room", (request.filters * request.particles) as u128, room)?;
        }
        let sound = Cpu::new().allocate(request)?;
        let is_exact = !matches!(self, Self::Inexact(_));
        let info = BackendInfo::new("faulty".to_owned(), Precision::F64, is_exact);
        Ok(Box::new(Faulty {
            sound,
            fault: *self,
            info,
        }))
    }
}

struct Faulty {
    sound: Box<dyn Population>,
    fault: Fault,
    info: BackendInfo,
}

impl Population for Faulty {
    fn info(&self) -> &BackendInfo {
        &self.info
    }

    fn backend(&self) -> Box<dyn Backend> {
        Box::new(self.fault)
    }

    fn new_store(&self, shape: StoreShape) -> Result<Store> {
        self.sound.new_store(shape)
    }

    fn draw(&mut self, filter: usize, points: &[u64], columns: usize) -> Result<Drawn> {
        self.sound.draw(filter, points, columns)
    }

    fn sweeps(&mut self) -> Box<dyn Sweeps + '_> {
        self.sound.sweeps()
    }

    fn set_keys(&mut self, keys: &[Key]) -> Result<()> {
        self.sound.set_keys(keys)
    }

    fn restart(&mut self, keys: &[Key]) -> Result<()> {
        self.sound.restart(keys)
    }

    fn compile(&mut self, passes: &[Pass]) -> Result<()> {
        self.sound.compile(passes)
    }

    fn run(&mut self, passes: &[Pass], steps: Range<u32>, inputs: &PassInputs) -> Result<()> {
        let mut parameters = inputs.parameters.to_owned();
        if let Fault::Inexact(factor) = self.fault {
            parameters[[0, 0]] *= factor;
        }
        let inputs = PassInputs {
            parameters: parameters.view(),
            series: inputs.series.view(),
            store: inputs.store,
        };
        self.sound.run(passes, steps.clone(), &inputs)?;
        if let (Fault::OneBit, 6) = (self.fault, steps.end) {
            let mut column = self.sound.read(Column::State(2), 0, 0..2000)?;
            column[1234] = column[1234].next_up();
            self.sound.write(Column::State(2), 0, 0, &column)?;
        }
        Ok(())
    }

    fn reports(&mut self) -> Result<Vec<Report>> {
        let mut reports = self.sound.reports()?;
        if let (Fault::Scheduling, [first, _, ..]) = (self.fault, &mut reports[..]) {
            first.records[0].ess += 0.5;
        }
        Ok(reports)
    }

    fn reserve_scratch(&mut self, count: usize) -> Result<()> {
        self.sound.reserve_scratch(count)
    }

    fn read(&mut self, column: Column, filter: usize, range: Range<usize>) -> Result<Vec<f64>> {
        self.sound.read(column, filter, range)
    }

    fn write(&mut self, column: Column, filter: usize, first: usize, values: &[f64]) -> Result<()> {
        self.sound.write(column, filter, first, values)
    }
}
