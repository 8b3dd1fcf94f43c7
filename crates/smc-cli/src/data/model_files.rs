//! `--parameters` and `--covariate-table`: the files that complete a model.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use smc::StateSpaceModel;
use smc::data::{DataWarning, Model, Reader};

use super::{ReadingOptions, UnitOptions, no_file_has, with_advice};
use crate::delivery::{self, DeliveryOptions};
use crate::failure::{Failure, Result};
use crate::ranks::remark;

#[derive(clap::Args)]
pub struct ModelFiles {
    /// Reads parameter values: a column for each, or the columns name and value; --set wins
    #[arg(long = "parameters", value_name = "FILE.csv")]
    pub parameter_file: Option<PathBuf>,
    /// Covariates with times of their own, which the model interpolates
    #[arg(long, value_name = "FILE.csv")]
    covariate_table: Option<PathBuf>,
    #[command(flatten)]
    pub units: UnitOptions,
}

/// What reading those files has shown.
#[derive(Default)]
pub struct FilesRead {
    /// The columns of `--where` that one of them had.
    pub(super) chosen_by: Vec<String>,
    pub(super) notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl ModelFiles {
    /// Refuses a column of `--where` that neither these files nor the `data` have. Otherwise they would
    /// fail first for the rows that it did not choose.
    pub fn check_chosen(&self, reading: &ReadingOptions, data: Option<&Path>) -> Result<()> {
        let files = [&self.parameter_file, &self.covariate_table].map(Option::as_deref);
        if files == [None, None] {
            return Ok(());
        }
        let mut unseen = Vec::from_iter(reading.chosen.iter().map(|(column, _)| column.clone()));
        for path in files.into_iter().chain([data]).flatten() {
            // A pipe cannot be read twice, and a faulty file is reported when it is read.
            let reader = (!unseen.is_empty() && path.is_file()).then(|| Reader::from_path(path));
            let Some(Ok(headers)) = reader.map(|reader| reader.read_headers(&unseen)) else {
                return Ok(());
            };
            let folded = |name: &String| name.trim().to_lowercase();
            unseen.retain(|column| {
                !headers
                    .iter()
                    .any(|header| folded(header) == folded(column))
            });
        }
        unseen
            .first()
            .map_or(Ok(()), |column| Err(no_file_has(column)))
    }

    /// The values in `--parameters`, but for those that the `settings` override.
    pub fn read_parameters(
        &self,
        model: &impl Model,
        settings: &[(String, f64)],
        reading: &ReadingOptions,
        files: &mut FilesRead,
    ) -> Result<Vec<(String, f64)>> {
        let Some(path) = &self.parameter_file else {
            return Ok(Vec::new());
        };
        let reader = reading.apply(Reader::from_path(path), |_| true);
        let overridden = Vec::from_iter(settings.iter().map(|(name, _)| name.as_str()));
        let read = reader.read_parameters_except(model, &overridden);
        let read = read.map_err(|error| with_advice(error, false))?;
        files.add(
            path,
            reading,
            read.chosen_by(),
            read.notes(),
            read.warnings(),
        );
        Ok(read.values().to_vec())
    }

    pub fn read_table(
        &self,
        model: &mut StateSpaceModel,
        reading: &ReadingOptions,
        files: &mut FilesRead,
    ) -> Result<()> {
        let Some(path) = self.table_for(model)? else {
            return Ok(());
        };
        let reader = reading.apply(Reader::from_path(path), |_| true);
        let table = reader.read_covariate_table(model);
        let table = table.map_err(|error| with_advice(error, false))?;
        files.add(
            path,
            reading,
            table.chosen_by(),
            table.notes(),
            table.warnings(),
        );
        (model.set_covariate_table(&table)).map_err(|error| Failure::file(path.display(), error))
    }

    /// The file of `--covariate-table`, which is given if and only if the model needs one.
    pub(super) fn table_for(&self, model: &StateSpaceModel) -> Result<Option<&Path>> {
        match (&self.covariate_table, model.interpolated_names()) {
            (_, []) => self.refuse_table().map(|()| None),
            (Some(path), _) => Ok(Some(path)),
            (None, names) => Err(Failure::usage(format_args!(
                "the model interpolates {}; name a file of their times and values with --covariate-table",
                names.join(", ")
            ))),
        }
    }

    pub fn has_table(&self) -> bool {
        self.covariate_table.is_some()
    }

    pub fn refuse_table(&self) -> Result<()> {
        let reason = "the model interpolates no covariate, so it takes no --covariate-table";
        (self.covariate_table.as_ref()).map_or(Ok(()), |_| Err(Failure::usage(reason)))
    }

    /// Refuses, before the run, results that cannot be written or would overwrite another file.
    pub fn check_delivery(
        &self,
        data: &Path,
        delivery: &DeliveryOptions,
        checkpoint: Option<&Path>,
    ) -> Result<()> {
        delivery.check_files(data, checkpoint)?;
        self.check_kept("--checkpoint", checkpoint)?;
        self.check_kept("--out", delivery.out.as_deref())?;
        self.check_kept("--plot", delivery.plot.as_deref())
    }

    /// Refuses an `option` that would write over one of the files.
    pub fn check_kept(&self, option: &str, output: Option<&Path>) -> Result<()> {
        let inputs = [
            ("the parameters", self.parameter_file.as_deref()),
            ("the covariate table", self.covariate_table.as_deref()),
            ("the coupling", self.units.coupling.as_deref()),
        ];
        delivery::check_kept(option, output, &inputs)
    }
}

impl FilesRead {
    /// As if another file had had each column of `--where`, so that the next need have none.
    pub(super) fn everywhere(reading: &ReadingOptions) -> Self {
        Self {
            chosen_by: reading
                .chosen
                .iter()
                .map(|(column, _)| column.clone())
                .collect(),
            ..Self::default()
        }
    }

    /// For a command without data, whose remarks would otherwise include these.
    pub fn remark(&self) {
        self.notes.iter().for_each(|note| remark("note", note));
        (self.warnings.iter()).for_each(|warning| remark("warning", warning));
    }

    /// The sides of the box in the file of `--box`.
    pub fn read_search_box(
        &mut self,
        path: &Path,
        model: &StateSpaceModel,
        reading: &ReadingOptions,
    ) -> Result<Vec<(String, [f64; 2])>> {
        let read = reading
            .apply(Reader::from_path(path), |_| true)
            .read_search_box(model);
        let read = read.map_err(|error| with_advice(error, false))?;
        self.add(
            path,
            reading,
            read.chosen_by(),
            read.notes(),
            read.warnings(),
        );
        Ok(read.sides().to_vec())
    }

    fn add(
        &mut self,
        path: &Path,
        reading: &ReadingOptions,
        chosen_by: &[String],
        notes: &[String],
        warnings: &[DataWarning],
    ) {
        let file = path.display().to_string();
        self.chosen_by.extend_from_slice(chosen_by);
        let columns = reading.chosen.iter().map(|(column, _)| column);
        for column in BTreeSet::from_iter(columns.filter(|column| !chosen_by.contains(column))) {
            (self.notes).push(format!(
                "{file}: it has no column `{column}`, so that --where does not apply to it"
            ));
        }
        (self.notes).extend(notes.iter().map(|note| format!("{file}: {note}")));
        self.warnings.extend(located(&file, warnings));
    }
}

/// Each warning with its file, and any option that would settle it.
pub(super) fn located(file: &str, warnings: &[DataWarning]) -> Vec<String> {
    let locate = |warning: &DataWarning| {
        let advice = match warning {
            DataWarning::RowNames { .. } => "; list it in --covariates if it is",
            DataWarning::HeldParameters { .. } => "; give the fit's --set again",
            _ => "",
        };
        let joint = if warning.line().is_some() { ',' } else { ':' };
        format!("{file}{joint} {warning}{advice}")
    };
    warnings.iter().map(locate).collect()
}
