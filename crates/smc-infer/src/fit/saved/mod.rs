//! A fit in a file, which any later release opens.

mod file;
mod model;
mod schema;

use std::path::Path;
use std::time::Duration;

use ndarray::{Array2, Array3, ArrayView2};
use smc_core::{BackendInfo, Error, Result};
use smc_model::{StateSpaceModel, TableRows, calendar::TimeUnit};

use super::basis::{self, Basis};
use super::maximum::{Maximum, SearchTrace};
use super::result::Fit;
use super::settings::FitSettings;
use crate::convergence::Convergence;
use crate::marginal::Marginal;
use crate::warning::Warning;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

impl Fit {
    /// Writes the fit, with its data and what identifies its model. Whenever this is cut short, the path
    /// holds what it did before or the whole of the new file.
    ///
    /// # Errors
    /// [`Error::SavedFit`] if it cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check_single("and only a fit of one series can be saved")?;
        let path = path.as_ref();
        file::write(path, &self.stored()?).map_err(|error| Error::saved_fit(path, error))
    }

    /// Reads a fit of this `model`. Whatever has not been set in the model is taken from the file: the values
    /// of held parameters, the priors and the covariate table.
    ///
    /// # Errors
    /// [`Error::SavedFit`] if it cannot be read, or is of another model. That names the first difference.
    /// Derived quantities and guidance may differ.
    pub fn load(path: impl AsRef<Path>, model: &StateSpaceModel) -> Result<Self> {
        let path = path.as_ref();
        let read = file::read(path).and_then(|stored| Self::from_stored(stored, model));
        read.map_err(|reason| Error::saved_fit(path, reason))
    }

    /// Keeps some text with the fit, and with its updates.
    #[doc(hidden)]
    pub fn set_note(&mut self, note: String) {
        self.basis.note = Some(note);
    }

    /// Keeps the header of the data's dates, and one for each row.
    #[doc(hidden)]
    pub fn set_labels(&mut self, labels: Option<(String, Vec<String>)>) {
        self.basis.labels = labels;
    }

    #[doc(hidden)]
    pub fn labels(&self) -> Option<(&str, &[String])> {
        let (name, labels) = self.basis.labels.as_ref()?;
        (labels.len() == self.basis.data.nrows()).then_some((name, labels))
    }

    /// The note of a saved fit, if it has any and can be read.
    #[doc(hidden)]
    pub fn saved_note(path: &Path) -> Option<String> {
        file::read(path).ok()?.note
    }

    /// What [`save`](Self::save) would write.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check_single("and only a fit of one series can be saved")?;
        file::encode(&self.stored()?).map_err(|error| Error::setting("fit", error.to_string()))
    }

    #[doc(hidden)]
    pub fn from_bytes(bytes: &[u8], model: &StateSpaceModel) -> Result<Self> {
        let read = file::decode(bytes).and_then(|stored| Self::from_stored(stored, model));
        read.map_err(|reason| Error::setting("fit", reason))
    }

    fn stored(&self) -> Result<schema::Fit> {
        let basis = &self.basis;
        let marginal = |(k, marginal): (usize, &Marginal)| schema::Marginal {
            mean: marginal.mean,
            sd: marginal.sd,
            quantiles: marginal.quantiles,
            effective_size: marginal.effective_size,
            convergence: (self.convergence.get(k)).map(|chains| schema::Convergence {
                r_hat: finite(chains.r_hat),
                ess_bulk: chains.ess_bulk,
                ess_tail: chains.ess_tail,
            }),
        };
        let text = |warning: Warning| match warning {
            Warning::OfFit { text } => Some(text),
            _ => None,
        };
        let chain = |draws: ArrayView2<f64>| draws.outer_iter().map(|draw| draw.to_vec()).collect();
        Ok(schema::Fit {
            release: basis.other_release.clone().unwrap_or(RELEASE.to_owned()),
            model: model::describe(&basis.model, &self.names, basis.other_release.is_none())?,
            data: rows_of(basis.data.view()),
            labels: basis.labels.clone(),
            covariate_table_has_dates: basis.model.layout().timing.table_unit
                == Some(TimeUnit::Dates),
            covariate_table: basis.table.as_ref().map(|table| rows_of(table.view())),
            settings: stored_settings(&basis.settings),
            seed: self.seed,
            backend: self.backend.name.clone(),
            precision: self.backend.precision.to_string(),
            bit_identical: self.backend.bit_identical,
            seconds: self.elapsed.as_secs_f64(),
            complete: self.is_complete,
            warnings: self.doubts().into_iter().filter_map(text).collect(),
            filter: self.filter.to_string(),
            filter_reason: self.filter_reason.clone(),
            particles: self.particles,
            log_likelihood_variance: self.log_likelihood_variance.and_then(finite),
            acceptance: self.acceptance,
            importance_draws: self.importance_draws,
            names: self.names.clone(),
            draws: self.draws.outer_iter().map(chain).collect(),
            marginals: self.marginals.iter().enumerate().map(marginal).collect(),
            log_evidence: self.log_evidence().and_then(finite),
            log_evidence_se: self.log_evidence_se.and_then(finite),
            log_evidence_by_step: self.log_evidences.clone(),
            maximum: self.maximum.as_ref().map(stored_maximum),
            note: basis.note.clone(),
        })
    }

    fn from_stored(stored: schema::Fit, model: &StateSpaceModel) -> Result<Self, String> {
        let invalid = |error: Error| error.to_string();
        let is_same_release = stored.release == RELEASE;
        let (mut model, is_verified) =
            model::restore(model, &stored.model, &stored.names, is_same_release)?;
        let table = stored
            .covariate_table
            .as_deref()
            .map(table_of)
            .transpose()?;
        if let (Some(table), None) = (&table, &model.layout().table) {
            let rows = TableRows {
                values: table.view(),
                unit: stored.covariate_table_has_dates.then_some(TimeUnit::Dates),
            };
            model.set_covariate_table(rows).map_err(invalid)?;
        }
        let (size, chains) = (stored.names.len(), stored.draws.len());
        let shape = (chains, stored.draws.first().map_or(0, Vec::len), size);
        let draws = Array3::from_shape_vec(shape, stored.draws.concat().concat()).ok();
        let is_summarised =
            stored.marginals.len() == if stored.maximum.is_some() { 0 } else { size };
        let marginal = |(name, stored): (&String, &schema::Marginal)| Marginal {
            name: name.clone(),
            mean: stored.mean,
            sd: stored.sd,
            quantiles: stored.quantiles,
            effective_size: stored.effective_size,
        };
        let convergence = |chains: &schema::Convergence| Convergence {
            r_hat: chains.r_hat.unwrap_or(f64::INFINITY),
            ess_bulk: chains.ess_bulk,
            ess_tail: chains.ess_tail,
        };
        let mut fit = Self {
            basis: Basis {
                panel: None,
                model,
                data: table_of(&stored.data)?,
                settings: settings_of(&stored.settings).map_err(invalid)?,
                other_release: (!is_verified).then_some(stored.release),
                note: stored.note,
                labels: stored.labels,
                table,
            },
            draws: draws
                .filter(|_| is_summarised && shape.1 > 0)
                .ok_or(file::DAMAGED)?,
            marginals: stored
                .names
                .iter()
                .zip(&stored.marginals)
                .map(marginal)
                .collect(),
            convergence: (stored.marginals.iter())
                .filter_map(|marginal| marginal.convergence.as_ref().map(convergence))
                .collect(),
            names: stored.names,
            acceptance: stored.acceptance,
            importance_draws: stored.importance_draws,
            log_likelihood_variance: stored.log_likelihood_variance,
            log_evidence: stored.log_evidence,
            log_evidences: stored.log_evidence_by_step,
            log_evidence_se: stored.log_evidence_se,
            states: None,
            derived: Default::default(),
            maximum: stored
                .maximum
                .map(|maximum| maximum_of(maximum, size))
                .transpose()?,
            particles: stored.particles,
            filter: stored.filter.parse().map_err(invalid)?,
            filter_reason: stored.filter_reason,
            warnings: stored
                .warnings
                .into_iter()
                .map(|text| Warning::OfFit { text })
                .collect(),
            is_complete: stored.complete,
            backend: BackendInfo::new(
                stored.backend,
                stored.precision.parse().map_err(invalid)?,
                stored.bit_identical,
            ),
            seed: stored.seed,
            elapsed: Duration::try_from_secs_f64(stored.seconds).unwrap_or_default(),
        };
        fit.derive().map_err(invalid)?;
        // A table that differs only after the data is the same to the fit, and is the one to keep.
        let revision = fit.revision(&fit.basis.data);
        if revision.is_ok_and(|revision| revision.is_none_or(|found| found.revised_rows.is_empty()))
        {
            fit.basis.table = basis::table_of(fit.model());
        }
        Ok(fit)
    }
}

fn stored_settings(settings: &FitSettings) -> schema::Settings {
    schema::Settings {
        method: settings.method.to_string(),
        filter: settings.filter.map(|filter| filter.to_string()),
        particles: settings.particles,
        parameter_particles: settings.parameter_particles,
        chains: settings.chains,
        iterations: settings.iterations,
        rounds: settings.rounds,
        warmup: settings.warmup,
        resampling: settings.resampling.map(|scheme| scheme.to_string()),
        ess_threshold: settings.ess_threshold,
    }
}

fn settings_of(stored: &schema::Settings) -> Result<FitSettings> {
    Ok(FitSettings {
        method: stored.method.parse()?,
        filter: stored.filter.as_deref().map(str::parse).transpose()?,
        particles: stored.particles,
        parameter_particles: stored.parameter_particles,
        chains: stored.chains,
        iterations: stored.iterations,
        rounds: stored.rounds,
        warmup: stored.warmup,
        resampling: stored.resampling.as_deref().map(str::parse).transpose()?,
        ess_threshold: stored.ess_threshold,
        ..FitSettings::default()
    })
}

fn stored_maximum(maximum: &Maximum) -> schema::Maximum {
    let all_finite = |values: &[f64]| values.iter().copied().map(finite).collect();
    let trace = |trace: &SearchTrace| schema::Trace {
        first_pass: trace.first_pass,
        values: rows_of(trace.values.view()),
        log_likelihoods: all_finite(&trace.log_likelihoods),
    };
    schema::Maximum {
        estimate: maximum.estimate.clone(),
        on_bound: maximum.on_bound.clone(),
        on_ridge: maximum.on_ridge.clone(),
        acts_only_at_start: maximum.acts_only_at_start.clone(),
        log_likelihood: finite(maximum.log_likelihood),
        log_likelihood_se: finite(maximum.log_likelihood_se),
        log_likelihoods: all_finite(&maximum.log_likelihoods),
        agreeing: maximum.agreeing,
        traces: maximum.traces.iter().map(trace).collect(),
    }
}

/// Of this many parameters.
fn maximum_of(stored: schema::Maximum, size: usize) -> Result<Maximum, &'static str> {
    let log = |value: Option<f64>| value.unwrap_or(f64::NEG_INFINITY);
    let trace = |trace: schema::Trace| {
        let values =
            table_of(&trace.values)?.into_shape_with_order((trace.log_likelihoods.len(), size));
        Ok(SearchTrace {
            first_pass: trace.first_pass,
            values: values.map_err(|_| file::DAMAGED)?,
            log_likelihoods: trace.log_likelihoods.into_iter().map(log).collect(),
        })
    };
    Ok(Maximum {
        estimate: stored.estimate,
        derived: Vec::new(),
        on_bound: stored.on_bound,
        on_ridge: stored.on_ridge,
        acts_only_at_start: stored.acts_only_at_start,
        log_likelihood: log(stored.log_likelihood),
        log_likelihood_se: stored.log_likelihood_se.unwrap_or(f64::INFINITY),
        log_likelihoods: stored.log_likelihoods.into_iter().map(log).collect(),
        agreeing: stored.agreeing,
        traces: stored
            .traces
            .into_iter()
            .map(trace)
            .collect::<Result<_, &str>>()?,
    })
}

fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

fn rows_of(table: ArrayView2<f64>) -> schema::Rows {
    Vec::from_iter(
        table
            .outer_iter()
            .map(|row| row.iter().copied().map(finite).collect()),
    )
}

fn table_of(rows: &[Vec<Option<f64>>]) -> Result<Array2<f64>, &'static str> {
    let values = rows.iter().flatten().map(|value| value.unwrap_or(f64::NAN));
    let shape = (rows.len(), rows.first().map_or(0, Vec::len));
    Array2::from_shape_vec(shape, values.collect()).map_err(|_| file::DAMAGED)
}
