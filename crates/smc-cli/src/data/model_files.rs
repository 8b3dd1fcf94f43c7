//! `--parameters` and `--covariate-table`: the files that complete a model.

use std::path::{Path, PathBuf};

use smc::StateSpaceModel;
use smc::data::{DataWarning, Model, Reader};

use super::{ReadingOptions, with_advice};
use crate::delivery::is_same_place;
use crate::failure::{Failure, Result};
use crate::ranks::remark;

#[derive(clap::Args)]
pub struct ModelFiles {
    /// Reads parameter values: a column for each, or the columns name and value; --set wins
    #[arg(long = "parameters", value_name = "FILE.csv")]
    parameter_file: Option<PathBuf>,
    /// Covariates with times of their own, which the model interpolates
    #[arg(long, value_name = "FILE.csv")]
    covariate_table: Option<PathBuf>,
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
        files.add(path, read.chosen_by(), read.notes(), read.warnings());
        Ok(read.values().to_vec())
    }

    pub fn read_table(
        &self,
        model: &mut StateSpaceModel,
        reading: &ReadingOptions,
        files: &mut FilesRead,
    ) -> Result<()> {
        let path = match (&self.covariate_table, model.interpolated_names()) {
            (_, []) => return self.refuse_table(),
            (Some(path), _) => path,
            (None, names) => {
                return Err(Failure::usage(format_args!(
                    "the model interpolates {}; name a file of their times and values with --covariate-table",
                    names.join(", ")
                )));
            }
        };
        let reader = reading.apply(Reader::from_path(path), |_| true);
        let table = reader.read_covariate_table(model);
        let table = table.map_err(|error| with_advice(error, false))?;
        files.add(path, table.chosen_by(), table.notes(), table.warnings());
        (model.set_covariate_table(table.values()))
            .map_err(|error| Failure::file(path.display(), error))
    }

    pub fn refuse_table(&self) -> Result<()> {
        let reason = "the model interpolates no covariate, so it takes no --covariate-table";
        (self.covariate_table.as_ref()).map_or(Ok(()), |_| Err(Failure::usage(reason)))
    }

    /// Refuses an `option` that would write over one of the files.
    pub fn check_kept(&self, option: &str, output: Option<&Path>) -> Result<()> {
        let inputs = [
            ("parameters", &self.parameter_file),
            ("covariate table", &self.covariate_table),
        ];
        for (name, input) in inputs {
            if input
                .as_deref()
                .zip(output)
                .is_some_and(|(a, b)| is_same_place(a, b))
            {
                return Err(Failure::usage(format_args!(
                    "{option} would overwrite the {name}"
                )));
            }
        }
        Ok(())
    }
}

impl FilesRead {
    /// For a command without data, whose remarks would otherwise include these.
    pub fn remark(&self) {
        self.notes.iter().for_each(|note| remark("note", note));
        (self.warnings.iter()).for_each(|warning| remark("warning", warning));
    }

    fn add(
        &mut self,
        path: &Path,
        chosen_by: &[String],
        notes: &[String],
        warnings: &[DataWarning],
    ) {
        let file = path.display().to_string();
        self.chosen_by.extend_from_slice(chosen_by);
        (self.notes).extend(notes.iter().map(|note| format!("{file}: {note}")));
        self.warnings.extend(located(&file, warnings));
    }
}

/// Each warning with its file, and any option that would settle it.
pub(super) fn located(file: &str, warnings: &[DataWarning]) -> Vec<String> {
    let locate = |warning: &DataWarning| {
        let advice = match warning {
            DataWarning::RowNames { .. } => "; list it in --covariates if it is",
            _ => "",
        };
        let joint = if warning.line().is_some() { ',' } else { ':' };
        format!("{file}{joint} {warning}{advice}")
    };
    warnings.iter().map(locate).collect()
}
