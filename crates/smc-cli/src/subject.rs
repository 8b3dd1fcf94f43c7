//! What a call is about: a ready-made model that it names, or the program's own.

use smc::{BayesModel, StateSpaceModel};

use crate::resume::Resumption;

/// What [`run`](crate::run) takes: a [`StateSpaceModel`], a [`BayesModel`], or the `Result` of
/// building one. Other types cannot implement it.
pub trait Model: Sealed {}

impl Model for StateSpaceModel {}
impl Model for BayesModel {}
impl<M: Model> Model for smc::Result<M> {}

/// Users cannot name this.
pub trait Sealed {
    fn into_own(self) -> smc::Result<Own>;
}

impl Sealed for StateSpaceModel {
    fn into_own(self) -> smc::Result<Own> {
        Ok(Own::StateSpace(self))
    }
}

impl Sealed for BayesModel {
    fn into_own(self) -> smc::Result<Own> {
        Ok(Own::Bayesian(self))
    }
}

impl<M: Model> Sealed for smc::Result<M> {
    fn into_own(self) -> smc::Result<Own> {
        self?.into_own()
    }
}

#[derive(Clone)]
pub enum Own {
    StateSpace(StateSpaceModel),
    Bayesian(BayesModel),
}

#[derive(Clone, Default)]
pub struct Subject {
    /// The model's. One's own goes by the name of its program.
    pub name: String,
    pub own: Option<Own>,
    pub resumption: Resumption,
}
