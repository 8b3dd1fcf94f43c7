//! Finds values that a model uses at a time when they do not exist.

use smc_core::graph::{Graph, Op, Value};

use crate::definition::Definition;

/// A model's graph as the first step and the later ones see it.
pub(crate) struct Timeline<'a> {
    pub definition: &'a Definition,
    /// The graph in which each state stands for its start.
    pub first: &'a Graph,
    pub later: &'a Graph,
    pub starts: &'a [Value],
    pub states: &'a [Value],
    /// Values that depend on every state and on every observation's arguments.
    pub observed: [Value; 2],
}

impl Timeline<'_> {
    pub fn mistake(&self) -> Option<String> {
        self.start_uses_transition()
            .or_else(|| self.step_uses_start())
            .or_else(|| self.first_observation_uses_transition())
    }

    fn start_uses_transition(&self) -> Option<String> {
        let needed = self.later.needed(self.starts.iter().copied());
        let is_later = |op| matches!(op, Op::Column(_) | Op::Alias(_));
        let mistake = "a state's start uses `previous()` or the result of a transition; \
                       use `initial()` for another state's starting value";
        let mut ops = needed.iter().map(|&value| self.later.node(value).op);
        ops.any(is_later).then(|| mistake.to_owned())
    }

    fn step_uses_start(&self) -> Option<String> {
        let mistake = "a transition or observation uses `initial()` or a draw made for a state's \
                       start, which is not kept; make it a state of its own";
        let step = self.later.needed(self.observed);
        self.draws_any(self.starts, &step)
            .then(|| mistake.to_owned())
    }

    fn first_observation_uses_transition(&self) -> Option<String> {
        if self.definition.transition_first {
            return None;
        }
        let needed = self.first.needed(self.observed);
        let previous = needed
            .iter()
            .find_map(|&value| match self.first.node(value).op {
                Op::Column(column) => self.definition.states.get(column as usize),
                _ => None,
            });
        let used = match previous {
            Some(state) => format!("the previous value of `{}`", state.name),
            None if self.draws_any(self.states, &needed) => "a transition's draw".to_owned(),
            None => return None,
        };
        Some(format!(
            "an observation uses {used}, but no transition comes before the first observation; \
             call `transition_first()`, or keep that value as a state"
        ))
    }

    /// Whether one of the sorted `values` is a draw that `roots` depend on.
    fn draws_any(&self, roots: &[Value], values: &[Value]) -> bool {
        let is_draw = |op| matches!(op, Op::Uniform(_) | Op::Normal(_) | Op::LoopUniform(_));
        let needed = self.later.needed(roots.iter().copied());
        needed
            .iter()
            .any(|value| is_draw(self.later.node(*value).op) && values.binary_search(value).is_ok())
    }
}
