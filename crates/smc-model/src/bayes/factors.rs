//! A model whose unknowns depend on the labels in its data.

use std::sync::Arc;

use smc_core::{Error, Result};

use super::BayesModel;
use crate::BayesBuilder;
use crate::builder::Levels;

pub(super) type Define = Arc<dyn Fn(&BayesBuilder) + Send + Sync>;

impl BayesModel {
    /// As [`build`](Self::build), for a model that has [factors](BayesBuilder::factor). `define` runs now with one level in
    /// each, and again once the data have given the levels.
    ///
    /// ```
    /// use smc_model::{BayesModel, HalfNormal, Normal};
    ///
    /// let model = BayesModel::build_grouped(|m| {
    ///     let spread = m.unknown("spread", HalfNormal::new(1.0));
    ///     let county = m.factor("county");
    ///     m.observe("y", Normal::new(m.effects("mean", &county, Normal::new(0.0, spread)), 1.0));
    /// })?;
    /// let model = model.with_levels(&[vec!["Anoka".into(), "Cook".into()]])?;
    /// assert_eq!(model.unknown_names(), ["spread", "mean[Anoka]", "mean[Cook]"]);
    /// # Ok::<(), smc_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_grouped(define: impl Fn(&BayesBuilder) + Send + Sync + 'static) -> Result<Self> {
        let mut model = Self::record(&define, Levels::Pending)?;
        model.define = (!model.layout().factors.is_empty()).then(|| Arc::new(define) as Define);
        Ok(model)
    }

    /// The model with these levels in its factors, in the order declared. A sampler takes them from its data, so call this
    /// only to add levels that the data lack, or to name those of an array.
    ///
    /// # Errors
    /// If it has other levels already, a factor has none or has one twice, or the unknowns are then too many.
    pub fn with_levels(&self, levels: &[Vec<String>]) -> Result<Self> {
        let factors = &self.layout().factors;
        let reason = match &self.define {
            _ if levels.len() != factors.len() => format!(
                "they are given for {} factors, but the model has {}",
                levels.len(),
                factors.len()
            ),
            None if factors.iter().map(|factor| &factor.levels).eq(levels) => {
                return Ok(self.clone());
            }
            None => "the model has others already".to_owned(),
            Some(_)
                if levels
                    .iter()
                    .any(|levels| !(1..=Self::MAX_UNKNOWNS).contains(&levels.len())) =>
            {
                let counts = Vec::from_iter(levels.iter().map(Vec::len));
                format!(
                    "a factor needs from 1 to {}, but the model's have {counts:?}",
                    Self::MAX_UNKNOWNS
                )
            }
            Some(define) => {
                let mut model = Self::record(&**define, Levels::Given(levels.to_vec()))?;
                let mut given = self
                    .parameters
                    .iter()
                    .filter(|parameter| parameter.is_set());
                return given
                    .try_for_each(|parameter| model.set(parameter.name(), parameter.value()))
                    .map(|()| model);
            }
        };
        Err(Error::setting("levels", reason))
    }

    /// Whether it has factors whose levels are still to be given.
    pub fn lacks_levels(&self) -> bool {
        self.define.is_some()
    }
}
