//! The graph that this thread's operations on [`Real`] are written to.

use std::cell::RefCell;

use smc_core::graph::{Graph, Value};

use crate::real::{BuildId, Real, Source};

thread_local! {
    static CURRENT: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// A reason why a value may be NaN.
#[derive(Clone)]
pub(crate) struct FaultCheck {
    pub explains: Value,
    pub holds: Value,
    pub cause: String,
}

/// A value that is the logarithm of `argument`, which lies between 1 and 2^`bits` unless it is NaN.
#[derive(Clone, Copy)]
pub(crate) struct Logarithm {
    pub value: Value,
    pub argument: Real,
    pub bits: f64,
}

/// What one build has recorded so far.
#[derive(Clone)]
pub(crate) struct Recording {
    pub id: BuildId,
    /// The finished build that this one adds to, or else `id`.
    model: BuildId,
    pub graph: Graph,
    pub checks: Vec<FaultCheck>,
    pub logarithms: Vec<Logarithm>,
    /// The starting value of each component of the state.
    pub starts: Vec<Real>,
}

impl Recording {
    pub fn owns(&self, id: BuildId) -> bool {
        id == self.id || id == self.model
    }

    /// The node for `real`. A `Real` from another build is a mistake.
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

/// Holds a recording open. Dropping it, in a panic too, resumes the recording that it interrupted.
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
