//! The settings that a checkpoint was saved with, for a run that resumes without giving them.

use ndarray::ArrayView2;
use smc_core::{Backend, Result};
use smc_model::{BayesModel, Parameter, Prior, StateSpaceModel};

use super::items::CheckpointReader;
use super::schema::{Header, Record};
use super::{Checkpoint, file, identity};

/// A checkpoint's facts and notes, by name and as text.
#[doc(hidden)]
pub struct SavedRun(Record);

#[doc(hidden)]
impl Checkpoint {
    /// None if there is no file yet, or one that the run will refuse. All ranks must call it.
    pub fn saved(&self, backend: &dyn Backend) -> Result<Option<SavedRun>> {
        let communicator = backend.communicator();
        let opened = communicator
            .is_first()
            .then(|| file::open(&self.path).ok()?)
            .flatten();
        let header = CheckpointReader::of(opened, &self.path, &communicator)?
            .and_then(|mut r| r.item().ok());
        Ok(header.map(|header: Header| SavedRun(header.record)))
    }

    /// Text that is saved with the run, and never compared.
    pub fn note(mut self, name: &str, text: String) -> Self {
        self.notes.push((name.to_owned(), text));
        self
    }
}

impl SavedRun {
    /// The fact of a filter or smoother that makes some choice.
    pub const CHOICES: &str = "list of methods to choose from";

    /// The model with its defaults from the checkpoint, or else from the data; and the checkpoint's
    /// settings.
    pub fn model_for(
        model: &StateSpaceModel,
        checkpoint: &Option<Checkpoint>,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
    ) -> Result<(StateSpaceModel, Option<Self>)> {
        let saved = checkpoint
            .as_ref()
            .map(|checkpoint| checkpoint.saved(backend));
        let (mut model, saved) = (model.clone(), saved.transpose()?.flatten());
        saved
            .iter()
            .try_for_each(|saved| saved.settle(&mut model))?;
        Ok((model.for_data(data)?, saved))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)
    }

    /// Whether it is no filter or smoother that chose its method or its particles.
    pub fn is_as_named(&self) -> bool {
        self.get(Self::CHOICES).is_none()
    }

    /// The text of a setting, by the name of its field.
    pub fn setting(&self, field: &str) -> Option<&str> {
        self.get(identity::setting_fact(field))
    }

    /// Whether it is a fit that held this parameter at its value.
    pub fn holds(&self, parameter: &str) -> bool {
        self.get("kind of run") == Some("fit")
            && self.get(&identity::prior_fact(parameter)).is_none()
    }

    /// Gives the saved values and priors to a model that would otherwise take them from the data.
    pub fn settle(&self, model: &mut StateSpaceModel) -> Result<()> {
        if !model.follows_data() {
            return Ok(());
        }
        for parameter in model.parameters().to_vec() {
            let name = parameter.name();
            // Another model's value may be out of range. The run then names the difference.
            let _ = model.set(name, self.value(&parameter));
            if parameter.is_prior_set() {
                continue;
            } else if self.holds(name) {
                model.remove_prior(name)?;
            } else if let Some(prior) = self.get(&identity::prior_fact(name)) {
                // As a prior from the data is written.
                let prior = prior.to_lowercase().replace(' ', "");
                let _ = (prior.parse::<Prior>()).and_then(|prior| model.set_prior(name, prior));
            }
        }
        Ok(())
    }

    /// As [`settle`](Self::settle).
    pub fn settle_bayesian(&self, model: &mut BayesModel) {
        if model.follows_data() {
            for parameter in model.parameters().to_vec() {
                let _ = model.set(parameter.name(), self.value(&parameter));
            }
        }
    }

    /// A parameter that the saved model lacked keeps its declared value.
    fn value(&self, parameter: &Parameter) -> f64 {
        let saved = self.get(&identity::value_fact(parameter.name()));
        let saved = saved.filter(|_| !parameter.is_set());
        (saved.and_then(|text| text.parse().ok())).unwrap_or(parameter.value())
    }
}
