//! The graph that this thread's operations on [`Real`] are written to.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use smc_core::graph::{Graph, Value};

use crate::faults::Check;
use crate::logarithms::Logarithm;
use crate::real::{Real, Source};

thread_local! {
    static CURRENT: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// Tells the values of one build from those of any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BuildId(u64);

impl BuildId {
    fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// What one build has recorded so far.
#[derive(Clone)]
pub(crate) struct Recording {
    pub id: BuildId,
    /// The finished build that this one adds to, or else `id`.
    model: BuildId,
    pub graph: Graph,
    pub checks: Vec<Check>,
    pub logarithms: Vec<Logarithm>,
    /// The starting value of each component of the state.
    pub starts: Vec<Real>,
}

impl Recording {
    pub fn owns(&self, id: BuildId) -> bool {
        id == self.id || id == self.model
    }

    /// The node for `real`. One from another build is a mistake.
    pub fn value(&mut self, real: Real) -> Value {
        match real.0 {
            Source::Constant(number) => self.graph.constant(number),
            Source::Node(id, value) if self.owns(id) => value,
            Source::Node(..) | Source::Stray => {
                let mistake = "it uses a `Real` from another model or thread";
                self.graph.reject(mistake);
                self.graph.constant(f64::NAN)
            }
        }
    }

    pub fn values(&mut self, reals: &[Real]) -> Vec<Value> {
        reals.iter().map(|&real| self.value(real)).collect()
    }

    pub fn real(&self, value: Value) -> Real {
        let constant = self.graph.as_constant(value);
        Real(constant.map_or(Source::Node(self.id, value), Source::Constant))
    }

    pub fn reals(&self, values: &[Value]) -> Vec<Real> {
        values.iter().map(|&value| self.real(value)).collect()
    }
}

/// Holds a recording open. Dropping it, in a panic too, resumes the one that it interrupted.
pub(crate) struct Session {
    pub id: BuildId,
    interrupted: Option<Recording>,
}

impl Session {
    pub fn start() -> Self {
        let id = BuildId::fresh();
        Self::open(Recording {
            id,
            model: id,
            graph: Graph::default(),
            checks: Vec::new(),
            logarithms: Vec::new(),
            starts: Vec::new(),
        })
    }

    /// Adds to a copy of a finished build, whose values stay valid.
    pub fn resume(finished: &Recording) -> Self {
        Self::open(Recording {
            id: BuildId::fresh(),
            ..finished.clone()
        })
    }

    fn open(recording: Recording) -> Self {
        Self {
            id: recording.id,
            interrupted: CURRENT.replace(Some(recording)),
        }
    }

    pub fn finish(self) -> Recording {
        CURRENT.take().expect(IS_OPEN)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        CURRENT.set(self.interrupted.take());
    }
}

const IS_OPEN: &str = "this is called only while a session is open";

/// Runs `action` if a model is being built. It must not operate on [`Real`]s.
pub(crate) fn with<T>(action: impl FnOnce(&mut Recording) -> T) -> Option<T> {
    CURRENT.with_borrow_mut(|current| current.as_mut().map(action))
}

/// As [`with`], for code that users can reach only through a builder.
pub(crate) fn with_open<T>(action: impl FnOnce(&mut Recording) -> T) -> T {
    with(action).expect(IS_OPEN)
}

/// Records one node.
pub(crate) fn record<const N: usize>(
    operands: [Real; N],
    node: impl FnOnce(&mut Graph, [Value; N]) -> Value,
) -> Real {
    let recorded = with(|recording| {
        let operands = operands.map(|operand| recording.value(operand));
        let value = node(&mut recording.graph, operands);
        recording.real(value)
    });
    recorded.unwrap_or(Real(Source::Stray))
}

/// Notes a mistake, which fails the build.
pub(crate) fn reject(mistake: impl Into<String>) {
    with(|recording| recording.graph.reject(mistake));
}

/// Gives `real` the user's name, for messages and generated source.
pub(crate) fn name(real: Real, name: &str) {
    with(|recording| {
        let value = recording.value(real);
        recording.graph.name(value, name);
    });
}
