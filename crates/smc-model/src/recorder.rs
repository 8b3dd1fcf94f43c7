//! The graph that this thread's operations on [`Real`] are written to.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use smc_core::graph::{Graph, Value};

use crate::faults::Check;
use crate::real::{Real, Source};

thread_local! {
    static CURRENT: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// Tells the values of one build from those of any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BuildId(u64);

/// What one build has recorded so far.
pub(crate) struct Recording {
    pub id: BuildId,
    pub graph: Graph,
    pub checks: Vec<Check>,
    /// The user's names for parameters and states.
    pub names: HashMap<Value, String>,
}

impl Recording {
    /// The node for `real`. One from another build is a mistake.
    pub fn value(&mut self, real: Real) -> Value {
        match real.0 {
            Source::Constant(number) => self.graph.constant(number),
            Source::Node(id, value) if id == self.id => value,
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
}

/// Holds a recording open. Dropping it, in a panic too, resumes the one that it interrupted.
pub(crate) struct Session {
    pub id: BuildId,
    interrupted: Option<Recording>,
}

impl Session {
    pub fn start() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = BuildId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let interrupted = CURRENT.replace(Some(Recording {
            id,
            graph: Graph::default(),
            checks: Vec::new(),
            names: HashMap::new(),
        }));
        Self { id, interrupted }
    }

    /// Reads or adds to the recording.
    pub fn with<T>(&self, action: impl FnOnce(&mut Recording) -> T) -> T {
        with(action).expect("a session's recording lasts as long as the session")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        CURRENT.set(self.interrupted.take());
    }
}

/// Runs `action` if a model is being built. It must not operate on [`Real`]s.
pub(crate) fn with<T>(action: impl FnOnce(&mut Recording) -> T) -> Option<T> {
    CURRENT.with_borrow_mut(|current| current.as_mut().map(action))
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
        recording.names.insert(value, name.to_owned());
    });
}
