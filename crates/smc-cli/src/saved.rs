//! `--from`: a saved fit, and bringing it up to date with the data.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use smc::{Engine, Fit, Parameter, Revision, StateSpaceModel};

use crate::data::Observations;
use crate::failure::{Failure, Result};
use crate::model::ModelOptions;
use crate::progress;
use crate::ranks::remark;

#[derive(clap::Args)]
pub struct FromOptions {
    /// Takes the parameters from a fit that `fit --save` wrote: its posterior, or its maximum
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Leaves that posterior as it is though the data differ, as for data that were held out
    #[arg(long, requires = "from")]
    no_update: bool,
}

pub struct Saved {
    pub fit: Fit,
    path: PathBuf,
    may_update: bool,
    /// How the data differ from the fit's, and whether the fit has been updated to them.
    revision: Option<Revision>,
    is_updated: bool,
}

/// For the `model` that these options have built.
pub fn load(path: &Path, options: &ModelOptions, model: &StateSpaceModel) -> Result<Fit> {
    let fit = Fit::load(path, model)?;
    if let Some(name) = fit.names().iter().find(|name| options.is_set(name)) {
        return Err(Failure::usage(format_args!(
            "`{name}` comes from the saved fit, so it takes no --set; a --scenario can change it"
        )));
    }
    let given = model
        .parameters()
        .iter()
        .filter(|parameter| parameter.is_set());
    let fitted = given
        .map(Parameter::name)
        .filter(|name| fit.names().iter().any(|fitted| fitted == name));
    if let names @ [_, ..] = &Vec::from_iter(fitted)[..] {
        remark(
            "note",
            format_args!(
                "the saved fit gives {}, in place of any values in --parameters",
                names.join(", ")
            ),
        );
    }
    Ok(fit)
}

impl FromOptions {
    pub fn path(&self) -> Option<&Path> {
        self.from.as_deref()
    }

    pub fn load(&self, options: &ModelOptions, model: &StateSpaceModel) -> Result<Option<Saved>> {
        let Some(path) = &self.from else {
            return Ok(None);
        };
        let fit = load(path, options, model)?;
        Ok(Some(Saved {
            path: path.clone(),
            may_update: !self.no_update,
            revision: None,
            is_updated: false,
            fit,
        }))
    }
}

impl Saved {
    pub fn is_posterior(&self) -> bool {
        self.fit.maximum().is_none()
    }

    /// Updates a posterior if the data differ from its own. The file stays as it is.
    pub fn update(
        &mut self,
        engine: &Engine,
        data: &Observations,
        seed: Option<u64>,
    ) -> Result<()> {
        self.revision = self
            .fit
            .revision(&data.values)
            .map_err(|error| data.locate(error))?;
        let Some(revision) = &self.revision else {
            return Ok(());
        };
        self.is_updated = self.may_update && self.is_posterior();
        let outcome = match self.is_updated {
            true => "the posterior is updated first; `fit --from --save` would keep the update",
            false => "the parameters are as they were fitted",
        };
        remark(
            "note",
            format_args!(
                "since {} was fitted, {revision}; {outcome}",
                self.path.display()
            ),
        );
        if self.is_updated {
            let updated = self
                .fit
                .update_with(engine, &data.values, seed, progress::shown());
            self.fit = updated.map_err(|error| data.locate(error))?;
        }
        Ok(())
    }

    /// Those of a maximum. A posterior's come with the paths that are drawn from it.
    pub fn warnings(&self) -> Vec<String> {
        let doubts = self
            .fit
            .doubts()
            .into_iter()
            .filter(|_| !self.is_posterior());
        doubts.map(|warning| warning.to_string()).collect()
    }

    pub fn as_json(&self) -> Value {
        json!({
            "file": self.path.display().to_string(),
            "kind": if self.is_posterior() { "posterior" } else { "maximum" },
            "parameters": self.fit.names(),
            "revision": self.revision.as_ref().map(revision_as_json),
            "updated": self.is_updated,
        })
    }
}

pub fn revision_as_json(revision: &Revision) -> Value {
    json!({
        "new_rows": revision.new_rows,
        "removed_rows": revision.removed_rows,
        "revised_steps": Vec::from_iter(revision.revised_rows.iter().map(|row| row + 1)),
    })
}

impl fmt::Display for Saved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_posterior() {
            "posterior"
        } else {
            "maximum"
        };
        let (names, path) = (self.fit.names().join(", "), self.path.display());
        write!(f, "the {kind} of {names} in {path}")?;
        f.write_str(if self.is_updated {
            ", updated to these data"
        } else {
            ""
        })
    }
}
