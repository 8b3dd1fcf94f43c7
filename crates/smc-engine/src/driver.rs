//! Runs any algorithm, and owns its progress, its stopping and its checkpoints.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ndarray::ArrayView2;
use smc_core::backend::{Communicator, with_fallback};
use smc_core::{Backend, BackendInfo, Error, Result};

use crate::checkpoint::{
    Checkpoint, CheckpointReader, CheckpointWriter, Checkpointer, RunIdentity,
};
use crate::progress::{Progress, Stopwatch};
use crate::series::{MAX_STEPS, Series};

/// Steps too short to look at the clock after each are run in stretches of about this long.
const STRETCH: Duration = Duration::from_millis(200);

/// A long job that can pause between its steps.
///
/// Its results must not depend on where it pauses, or on whether it was saved and restored there.
pub trait Algorithm {
    /// What it gives.
    type Output;

    /// Whether a run that is stopped early goes on to [`finish`](Self::finish) with what it has.
    /// Otherwise it fails with [`Error::Stopped`].
    const HAS_PARTIAL_RESULTS: bool = false;

    /// Does whatever comes before the first step, unless it is to be restored.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Does some more of the work: this many steps, or whatever short piece suits it better.
    fn advance(&mut self, steps: usize) -> Result<()>;

    /// How far it has got. It is over when all its steps are done.
    fn progress(&self) -> Progress;

    /// Where it runs.
    fn backend(&self) -> &BackendInfo;

    /// Writes all that it needs to go on, and changes none of it. Without this, it refuses a checkpoint.
    fn save(&mut self, _file: &mut CheckpointWriter) -> Result<()> {
        Err(cannot_be_saved())
    }

    /// Reads what [`save`](Self::save) wrote, in place of [`start`](Self::start).
    fn restore(&mut self, _file: &mut CheckpointReader) -> Result<()> {
        Err(cannot_be_saved())
    }

    /// Draws up the result.
    fn finish(self, provenance: Provenance) -> Result<Self::Output>;

    /// The steps that a checkpoint says it is saved after.
    fn steps_taken(&self) -> usize {
        self.progress().done
    }
}

fn cannot_be_saved() -> Error {
    Error::setting("checkpoint", "this kind of run cannot keep one")
}

/// Where all the parts of a run took place, those before a checkpoint was resumed included.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Provenance {
    /// The last part's backend, which is `bit_identical` only if every part was.
    pub backend: BackendInfo,
    /// Any other version of smc that ran a part.
    pub other_release: Option<String>,
}

type Watch<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + 'a>;

/// Takes an [`Algorithm`] to its end. Under MPI it makes all ranks pause, save and stop together.
#[derive(Default)]
#[must_use]
pub struct Driver<'a> {
    seed: Option<u64>,
    checkpoint: Option<Checkpoint>,
    watch: Option<Watch<'a>>,
}

impl<'a> Driver<'a> {
    /// One with a fresh seed, that neither watches nor saves.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fixes the random numbers. Without a seed a run takes its checkpoint's, or else a fresh one.
    pub fn seed(mut self, seed: impl Into<Option<u64>>) -> Self {
        self.seed = seed.into();
        self
    }

    /// Saves the run as it goes, and resumes from the file if it is there.
    pub fn checkpoint(mut self, checkpoint: impl Into<Option<Checkpoint>>) -> Self {
        self.checkpoint = checkpoint.into();
        self
    }

    /// Calls `watch` after each short stretch of work. If that breaks, the run saves and stops.
    pub fn watch(mut self, watch: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        self.watch = Some(Box::new(watch));
        self
    }

    /// Runs the algorithm that `prepare` makes from a backend and the seed. If an automatic engine's
    /// GPU proves unfit, it is prepared again on the CPU.
    ///
    /// A checkpoint resumes only under the same `data` and `identity`, which is not called without one.
    ///
    /// # Errors
    /// The algorithm's and the [checkpoint's](Checkpoint), or [`Error::Stopped`] if `watch` breaks.
    pub fn run<A: Algorithm>(
        mut self,
        backend: &dyn Backend,
        data: &(impl Series + ?Sized),
        identity: impl Fn() -> Result<RunIdentity>,
        mut prepare: impl FnMut(&dyn Backend, u64) -> Result<A>,
    ) -> Result<A::Output> {
        with_fallback(backend, |backend| {
            self.run_on(backend, data.as_rows(), &identity, |seed| {
                prepare(backend, seed)
            })
        })
    }

    /// As [`run_on`](Self::run_on), for an algorithm that keeps no checkpoint.
    #[doc(hidden)]
    pub fn run_unsaved<A: Algorithm>(
        &mut self,
        backend: &dyn Backend,
        prepare: impl FnOnce(u64) -> Result<A>,
    ) -> Result<A::Output> {
        let no_data = ndarray::aview2::<f64, 0>(&[]);
        self.run_on(backend, no_data, &|| Err(cannot_be_saved()), prepare)
    }

    /// As [`run`](Self::run) on this backend alone, which the algorithm may then borrow.
    #[doc(hidden)]
    pub fn run_on<A: Algorithm>(
        &mut self,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
        identity: &dyn Fn() -> Result<RunIdentity>,
        prepare: impl FnOnce(u64) -> Result<A>,
    ) -> Result<A::Output> {
        let ranks = backend.communicator();
        let open =
            |checkpoint| Checkpointer::open(checkpoint, backend, identity()?, data, self.seed);
        let (mut checkpointer, file) = self.checkpoint.as_ref().map(open).transpose()?.unzip();
        let seed = ranks.seed(checkpointer.as_ref().map(Checkpointer::seed).or(self.seed))?;
        let mut algorithm = prepare(seed)?;
        match file.flatten() {
            Some(mut file) => algorithm.restore(&mut file).and_then(|()| file.close())?,
            None => algorithm.start()?,
        }

        let pauses = self.watch.is_some() || checkpointer.is_some();
        let interval = (self.checkpoint.as_ref()).map_or(STRETCH, |c| c.every.min(STRETCH));
        let (mut progress, mut steps) = (algorithm.progress(), if pauses { 1 } else { MAX_STEPS });
        let (mut stopwatch, mut must_stop) = (Stopwatch::resume(&progress), false);
        while !must_stop && !progress.is_done() {
            let (before, started) = (progress.done, Instant::now());
            algorithm.advance(steps)?;
            progress = stopwatch.read(algorithm.progress());
            if pauses {
                let taken = progress.done.saturating_sub(before).clamp(1, steps);
                steps = next_stretch(&*ranks, taken, started.elapsed(), interval)?;
                let flow = self.watch.as_mut().map(|watch| watch(&progress));
                must_stop = ranks.any(flow.is_some_and(|flow| flow.is_break()))?;
            }
            if let Some(checkpointer) = &mut checkpointer {
                let (taken, is_exact) =
                    (algorithm.steps_taken(), algorithm.backend().bit_identical);
                let is_ending = must_stop || progress.is_done();
                checkpointer.pause(taken, is_ending, is_exact, |file| algorithm.save(file))?;
            }
        }
        if !progress.is_done() && !A::HAS_PARTIAL_RESULTS {
            return Err(Error::Stopped);
        }

        let mut backend = algorithm.backend().clone();
        let (was_exact, other_release) = checkpointer.map_or((true, None), Checkpointer::close);
        backend.bit_identical &= was_exact;
        algorithm.finish(Provenance {
            backend,
            other_release,
        })
    }
}

/// How many steps to run before the next pause, given that `steps` took this long.
fn next_stretch(
    ranks: &(dyn Communicator + 'static),
    steps: usize,
    took: Duration,
    wanted: Duration,
) -> Result<usize> {
    Ok(if !ranks.any(2 * took >= wanted)? {
        2 * steps
    } else if ranks.any(took >= wanted)? {
        steps.div_ceil(2)
    } else {
        steps
    })
}
