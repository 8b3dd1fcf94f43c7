//! Builds a model from Python's description: where it comes from, and what has been set since.

use serde::Deserialize;
use smc::data::Model;
use smc::{BayesModel, Error, Parameter, Result, StateSpaceModel, models};
use smc_cli::UserModel;

use crate::tables::{Files, Table};
use crate::trace::{PriorSpec, Trace};
use crate::value::{Value, record};

#[derive(Deserialize)]
pub struct ModelSpec {
    pub source: Source,
    edits: Vec<Edit>,
}

#[derive(Deserialize)]
pub enum Source {
    /// These two hold the place of a file that has a [`Trace`].
    StateSpace(usize),
    Bayes(usize),
    ReadyMade(String),
    Logistic(Vec<String>),
    Mixture(usize),
}

/// Each is the model's method of that name, or reads a table for it.
#[derive(Deserialize)]
enum Edit {
    Set(String, f64),
    SetPrior(String, PriorSpec),
    RemovePrior(String),
    Hold(String),
    AddParameter(String, f64),
    SetSearchBox(String, f64, f64),
    WithLevels(Vec<Vec<String>>),
    IgnoringData,
    Parameters(Table),
    CovariateTable(Table),
    SearchBox(Table),
}

impl ModelSpec {
    pub fn build(&self, files: &mut Files) -> Result<UserModel> {
        let declared = match &self.source {
            Source::StateSpace(file) => {
                UserModel::StateSpace(Trace::parse(&files.get(*file)?)?.state_space_model()?)
            }
            Source::ReadyMade(name) => UserModel::StateSpace(models::by_name(name)?),
            Source::Bayes(file) => {
                UserModel::Bayesian(Trace::parse(&files.get(*file)?)?.bayes_model()?)
            }
            Source::Logistic(covariates) => UserModel::Bayesian(models::logistic(covariates)?),
            Source::Mixture(components) => UserModel::Bayesian(models::mixture(*components)?),
        };
        self.edits
            .iter()
            .try_fold(declared, |model, edit| match model {
                UserModel::StateSpace(model) => {
                    edit.of_state_space(model, files).map(UserModel::StateSpace)
                }
                UserModel::Bayesian(model) => {
                    edit.of_bayesian(model, files).map(UserModel::Bayesian)
                }
            })
    }

    pub fn state_space(&self, files: &mut Files) -> Result<StateSpaceModel> {
        match self.build(files)? {
            UserModel::StateSpace(model) => Ok(model),
            UserModel::Bayesian(_) => Err(Error::setting(
                "model",
                "it is a Bayesian one, which `sample` takes",
            )),
        }
    }

    pub fn bayesian(&self, files: &mut Files) -> Result<BayesModel> {
        match self.build(files)? {
            UserModel::Bayesian(model) => Ok(model),
            UserModel::StateSpace(_) => Err(Error::setting(
                "model",
                "it is a state-space one, which `fit` takes",
            )),
        }
    }
}

impl Edit {
    fn of_state_space(
        &self,
        mut model: StateSpaceModel,
        files: &mut Files,
    ) -> Result<StateSpaceModel> {
        match self {
            Self::Set(name, value) => model.set(name, *value)?,
            Self::SetPrior(name, prior) => model.set_prior(name, prior.build()?)?,
            Self::RemovePrior(name) => model.remove_prior(name)?,
            Self::Hold(name) => model.hold(name)?,
            Self::AddParameter(name, value) => model.add_parameter(name, *value)?,
            Self::SetSearchBox(name, low, high) => model.set_search_box(name, *low, *high)?,
            Self::IgnoringData => model = model.ignoring_data(),
            Self::Parameters(table) => (read_parameters(table, &model, files)?.iter())
                .try_for_each(|(name, value)| model.set(name, *value))?,
            Self::CovariateTable(table) => model.set_covariate_table(
                &files.read(table, |reader| reader.read_covariate_table(&model))?,
            )?,
            Self::SearchBox(table) => {
                let read = files.reader(table)?.read_search_box(&model)?;
                files.remark(&table.name, read.notes(), read.warnings());
                (read.sides().iter())
                    .try_for_each(|(name, [low, high])| model.set_search_box(name, *low, *high))?;
            }
            Self::WithLevels(_) => {
                return Err(Error::setting(
                    "levels",
                    "only a Bayesian model has factors",
                ));
            }
        }
        Ok(model)
    }

    fn of_bayesian(&self, mut model: BayesModel, files: &mut Files) -> Result<BayesModel> {
        match self {
            Self::Set(name, value) => model.set(name, *value)?,
            Self::Parameters(table) => (read_parameters(table, &model, files)?.iter())
                .try_for_each(|(name, value)| model.set(name, *value))?,
            Self::WithLevels(levels) => model = model.with_levels(levels)?,
            Self::IgnoringData => model = model.ignoring_data(),
            _ => {
                return Err(Error::setting(
                    "model",
                    "of a Bayesian one, only the fixed parameters can be set",
                ));
            }
        }
        Ok(model)
    }
}

fn read_parameters(
    table: &Table,
    model: &impl Model,
    files: &mut Files,
) -> Result<Vec<(String, f64)>> {
    let read = files.reader(table)?.read_parameters(model)?;
    files.remark(&table.name, read.notes(), read.warnings());
    Ok(read.values().to_vec())
}

pub fn values(parameters: &[Parameter]) -> Value {
    Value::list(
        parameters
            .iter()
            .map(|parameter| Value::List(vec![parameter.name().into(), parameter.value().into()])),
    )
}

pub fn describe(model: &UserModel) -> Value {
    let (hidden, observed, covariates, interpolated, parameters) = match model {
        UserModel::StateSpace(m) => (
            m.state_names(),
            m.observation_names(),
            m.covariate_names(),
            m.interpolated_names(),
            m.parameters(),
        ),
        UserModel::Bayesian(m) => (
            m.unknown_names(),
            m.observation_names(),
            m.covariate_names(),
            &[][..],
            m.parameters(),
        ),
    };
    let parameter = |parameter: &Parameter| {
        record! {
            name: parameter.name(),
            value: parameter.value(),
            bounds: parameter.bounds().to_string(),
            prior: parameter.prior().map(ToString::to_string),
        }
    };
    record! {
        hidden: hidden,
        observed: observed,
        covariates: covariates,
        interpolated: interpolated,
        parameters: Value::list(parameters.iter().map(parameter)),
    }
}
