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
    fn into_user_model(self) -> smc::Result<UserModel>;
}

impl Sealed for StateSpaceModel {
    fn into_user_model(self) -> smc::Result<UserModel> {
        Ok(UserModel::StateSpace(self))
    }
}

impl Sealed for BayesModel {
    fn into_user_model(self) -> smc::Result<UserModel> {
        Ok(UserModel::Bayesian(self))
    }
}

impl<M: Model> Sealed for smc::Result<M> {
    fn into_user_model(self) -> smc::Result<UserModel> {
        self?.into_user_model()
    }
}

/// A model of either kind.
#[derive(Clone)]
pub enum UserModel {
    /// For `filter`, `fit` and the like.
    StateSpace(StateSpaceModel),
    /// For `sample`.
    Bayesian(BayesModel),
}

#[derive(Clone, Default)]
pub struct Subject {
    /// The model's. One's own goes by the name of its program.
    pub name: String,
    pub user_model: Option<UserModel>,
    pub resumption: Resumption,
}
