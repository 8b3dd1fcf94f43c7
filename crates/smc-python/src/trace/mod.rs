//! Replays the instructions that Python traced, as calls of the model builders.

mod bayes;
mod functions;
mod instructions;
mod laws;
mod replay;
mod state_space;

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use smc::{BayesModel, Error, Result, StateSpaceModel};

use instructions::Instruction;
pub use laws::PriorSpec;
use replay::{Builder, Replay};

#[derive(Deserialize)]
pub struct Trace {
    code: Vec<Instruction>,
    /// Lines of the user's source.
    places: Vec<String>,
    /// The place of the first instruction that was a mistake.
    #[serde(skip)]
    faulty: OnceLock<usize>,
}

impl Trace {
    pub fn parse(text: &[u8]) -> Result<Arc<Self>> {
        serde_json::from_slice(text)
            .map(Arc::new)
            .map_err(|error| Error::Model(format!("its trace cannot be read: {error}")))
    }

    pub fn state_space_model(&self) -> Result<StateSpaceModel> {
        StateSpaceModel::build(|m| self.replay(Builder::StateSpace(m)))
            .map_err(|error| self.located(error))
    }

    pub fn bayes_model(self: Arc<Self>) -> Result<BayesModel> {
        let trace = Arc::clone(&self);
        BayesModel::build_grouped(move |m| trace.replay(Builder::Bayes(m)))
            .map_err(|error| self.located(error))
    }

    fn replay(&self, builder: Builder) {
        Replay::new(builder, &self.faulty).run(&self.code, &[]);
    }

    fn located(&self, error: Error) -> Error {
        match (
            error,
            self.faulty.get().and_then(|&place| self.places.get(place)),
        ) {
            (Error::Model(mistake), Some(place)) => Error::Model(format!("{mistake} ({place})")),
            (error, _) => error,
        }
    }
}
