//! What `fit` and `profile` share: a model with its priors or its box, its data, and how results go out.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use smc::{Fit, FitSettings, Fitter, Parameter, Prior, StateSpaceModel, Warning};

use crate::backend::{BackendOptions, Chosen};
use crate::checkpoint::{CheckpointOptions, Saving};
use crate::data::{DataOptions, FilesRead, Observations, Units};
use crate::delivery::DeliveryOptions;
use crate::failure::{Failure, Result};
use crate::model::{self, ModelOptions, prior};
use crate::output::{self, exact};
use crate::panel::refuse_with_units;
use crate::picture::{self, Picture};
use crate::ranks::remark;
use crate::saved;
use crate::settings::given;

#[derive(clap::Args)]
pub struct FittingOptions {
    #[command(flatten)]
    pub model: ModelOptions,
    #[command(flatten)]
    data: DataOptions,
    /// Infers a parameter, as in obs_sd=lognormal(5,1) or a=normal(mu,tau); repeatable. The other
    /// parameters keep the model's priors, but for any that is --set
    #[arg(long = "prior", value_name = "NAME=DIST", value_parser = prior)]
    priors: Vec<(String, Prior)>,
    /// Where searches for the maximum start: the columns name, low and high, or an earlier search's --out
    #[arg(long = "box", value_name = "FILE.csv")]
    search_box: Option<PathBuf>,
    #[command(flatten)]
    pub settings: FitSettings,
    #[command(flatten)]
    backend: BackendOptions,
    #[command(flatten)]
    pub delivery: DeliveryOptions,
    #[command(flatten)]
    checkpoint: CheckpointOptions,
}

/// What a command does with the model's parameters.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim<'a> {
    Posterior,
    Maximum,
    Profile(&'a str),
    /// Whatever the fit in this file did.
    Update(&'a Path),
}

/// A run whose inputs have been read.
pub struct Fitting<'a> {
    options: &'a FittingOptions,
    pub chosen: Chosen,
    pub model: StateSpaceModel,
    pub data: Data,
    /// The fit that is to be updated.
    pub saved: Option<Fit>,
    warnings: Vec<String>,
}

/// What is fitted.
#[expect(clippy::large_enum_variant, reason = "a run has one")]
pub enum Data {
    Series(Observations),
    Panel(Units),
}

impl Data {
    /// The series, or that of the first unit.
    pub fn first(&self) -> &Observations {
        match self {
            Self::Series(data) => data,
            Self::Panel(units) => &units.data[0],
        }
    }

    pub fn units(&self) -> Option<&Units> {
        match self {
            Self::Series(_) => None,
            Self::Panel(units) => Some(units),
        }
    }
}

/// A finished run, as its command describes it.
pub trait Report {
    fn fit(&self) -> &Fit;

    /// The JSON's keys, but for those that every fit has.
    fn keys(&self) -> Value;

    /// The start of the summary.
    fn headline(&self, out: &mut dyn Write) -> Result<()>;

    /// Such as `pmmh, 4 chains × 2500 draws`.
    fn method_and_size(&self) -> String;

    /// The file of `--out`. The parameters that were `held` come with their values, and a panel with the column that
    /// names its units.
    fn table(
        &self,
        file: &mut dyn Write,
        held: &[(String, f64)],
        unit: Option<&str>,
    ) -> io::Result<()>;

    /// Calls `draw` with the picture and the key to it.
    fn plot(&self, data: &Observations, draw: &dyn Fn(&Picture, &str) -> Result<()>) -> Result<()>;
}

impl FittingOptions {
    /// Refuses an output that would overwrite the fit `from` which it starts, and a file to `save` to that
    /// would overwrite any other.
    pub fn check_saving(&self, from: Option<&Path>, save: Option<&Path>) -> Result<()> {
        let inputs = [
            ("the data", Some(&*self.data.data)),
            ("the box", self.search_box.as_deref()),
        ];
        let checkpoint = self.checkpoint.path();
        if self.model.files.units.column.is_some() {
            refuse_with_units(&[("--from", from.is_some()), ("--save", save.is_some())])?;
        }
        self.model.files.check_kept("--save", save)?;
        self.delivery
            .check_further(&[("the saved fit", from)], checkpoint, ("--save", None))?;
        self.delivery
            .check_further(&inputs, checkpoint, ("--save", save))?;
        match from.and(checkpoint) {
            Some(_) => Err(Failure::usage(
                "an update of a saved fit keeps no --checkpoint",
            )),
            None => Ok(()),
        }
    }

    /// Checks the files, reads them, and hands the run to `command`.
    pub fn run(
        &self,
        aim: Aim,
        command: impl FnOnce(&Fitting, &Saving) -> Result<()>,
    ) -> Result<()> {
        if self.search_box.is_some() && matches!(aim, Aim::Posterior | Aim::Update(_)) {
            return Err(Failure::usage(
                "--box is where searches for a maximum start, so it needs --method if2 and no --from",
            ));
        }
        let search_box = [("the box", self.search_box.as_deref())];
        self.delivery
            .check_further(&search_box, self.checkpoint.path(), ("", None))?;
        (self.checkpoint).around(
            &self.data.data,
            &self.model.files,
            &self.delivery,
            |saving| command(&self.prepare(aim)?, saving),
        )
    }

    fn prepare(&self, aim: Aim) -> Result<Fitting<'_>> {
        let (reading, is_panel) = (&self.data.reading, self.model.files.units.column.is_some());
        let (mut model, mut files) = match is_panel {
            true => (
                self.model.build_shared(reading, Some(&self.data.data))?,
                FilesRead::default(),
            ),
            false => self.model.build(reading, Some(&self.data.data))?,
        };
        let sides = match &self.search_box {
            Some(path) => files.read_search_box(path, &model, &self.data.reading)?,
            None => Vec::new(),
        };
        for (name, [low, high]) in sides
            .into_iter()
            .filter(|(name, _)| !self.model.is_set(name))
        {
            model.set_search_box(&name, low, high)?;
        }
        let profiled = match aim {
            Aim::Profile(name) if is_panel && model.parameter_index(name).is_err() => {
                name.split('[').next()
            }
            Aim::Profile(name) => Some(name),
            _ => None,
        };
        let (model, mut warnings) = self.model.with_priors(model, &self.priors, profiled)?;
        if aim == Aim::Posterior && model.parameters().iter().all(|p| p.prior().is_none()) {
            return Err(Failure::usage(
                "every parameter is held at its value; give one a --prior, or use --method if2",
            ));
        }
        let saved = match aim {
            Aim::Update(path) => Some(saved::load(path, &self.model, &model)?),
            _ => None,
        };
        let model = saved.as_ref().map_or(model, |fit| fit.model().clone());
        let chosen = self.backend.choose()?;
        self.delivery.check_backend(&chosen)?;
        warnings
            .iter()
            .for_each(|warning| remark("warning", warning));
        let (model, data) = if is_panel {
            files.remark();
            let units = self
                .model
                .read_units(&model, &self.data, |reader, model| reader.read_for(model))?;
            warnings.extend(
                files
                    .warnings
                    .into_iter()
                    .chain(units.warnings.iter().cloned()),
            );
            (model, Data::Panel(units))
        } else {
            let data = self.data.read(&model, &files)?;
            data.remark();
            warnings.extend_from_slice(&data.warnings);
            (self.model.for_data(model, &data)?, Data::Series(data))
        };
        Ok(Fitting {
            options: self,
            model,
            chosen,
            data,
            saved,
            warnings,
        })
    }
}

impl Fitting<'_> {
    /// From now on a signal waits for a save.
    pub fn fitter(&self, saving: &Saving) -> Result<Fitter> {
        let fitter = Fitter::new(&self.model).settings(self.options.settings.clone());
        let checkpoint = saving.begin(&self.options.model.subject)?;
        Ok(given(fitter, checkpoint, Fitter::checkpoint))
    }

    /// Prints and saves a result. Whichever of the files and the printing fails, the others still deliver it.
    pub fn deliver(&self, out: &mut dyn Write, result: smc::Result<impl Report>) -> Result<()> {
        let (options, data, units) = (self.options, self.data.first(), self.data.units());
        let dumped = options.delivery.dump_source(&self.chosen);
        let report = result.map_err(|error| match error {
            smc::Error::Setting {
                name: "settings",
                reason,
                ..
            } => Failure::usage(reason),
            _ if let Some(units) = units => units.locate(error),
            _ => data.locate(error),
        })?;
        let (fit, delivery) = (report.fit(), &options.delivery);
        let run_warnings = fit
            .warnings()
            .into_iter()
            .map(|warning| data.locate_warning(&warning));
        let run_warnings =
            Vec::from_iter(run_warnings.chain(options.backend.warnings(fit.backend())));
        run_warnings
            .iter()
            .for_each(|warning| remark("warning", warning));
        let warnings = [&self.chosen.warnings[..], &self.warnings, &run_warnings].concat();

        let saved = (delivery.out.as_ref()).map(|path| {
            output::to_file(path, |file| {
                report.table(
                    file,
                    &self.held(fit),
                    units.map(|units| units.column.as_str()),
                )
            })
        });
        let draw = |picture: &Picture, key: &str| {
            let caption = format!("{}; seed {}; {key}", report.method_and_size(), fit.seed());
            let title = picture::title(options.model.name(), &options.data.data);
            delivery.plot(picture, [&title, &caption], warnings.len())
        };
        let drawn = delivery.wants_picture().then(|| report.plot(data, &draw));
        let printed = match delivery.json {
            true => output::json(out, &self.json(&report, warnings)),
            false => self.summary(out, &report),
        };
        let ending = fit.is_complete().then_some(()).ok_or(Failure::Interrupted);
        Failure::first_of([saved, drawn, Some(dumped), Some(printed)]).and(ending)
    }

    fn json(&self, report: &impl Report, warnings: Vec<String>) -> Value {
        let fit = report.fit();
        let mut json = output::run_keys(fit.backend(), fit.particles(), fit.seed(), warnings);
        let keys = json!({
            "seconds": fit.elapsed().as_secs_f64(),
            "model": self.options.model.name(),
            "filter": fit.filter().to_string(),
            "filter_reason": fit.filter_reason(),
            "parameters": model::as_json(self.held(fit)),
            "priors": model::as_json(self.priors(fit)),
            "complete": fit.is_complete(),
            "approximate": fit.warnings().iter().any(Warning::is_approximation),
            "acceptance": fit.acceptance(),
            "log_likelihood_variance": fit.log_likelihood_variance(),
        });
        let of_data = self
            .data
            .units()
            .map_or_else(|| self.data.first().series_keys(), Units::keys);
        for keys in [of_data, keys, report.keys()] {
            output::add_keys(&mut json, &keys);
        }
        json
    }

    fn summary(&self, out: &mut dyn Write, report: &impl Report) -> Result<()> {
        let fit = report.fit();
        report.headline(out)?;
        let mut line = |name: &str, text: String| output::line(out, name, text);
        for (name, text) in [
            ("priors", model::as_line(self.priors(fit))),
            ("not estimated", model::as_line(self.held(fit))),
        ] {
            if !text.is_empty() {
                line(name, text)?;
            }
        }
        let accepted = (fit.acceptance()).map(|rate| format!("; {:.0}% accepted", 100.0 * rate));
        line(
            "method",
            report.method_and_size() + &accepted.unwrap_or_default(),
        )?;
        line(
            "filter",
            format!("{}: {}", fit.filter(), fit.filter_reason()),
        )?;
        line(
            "data",
            self.data
                .units()
                .map_or_else(|| self.data.first().to_string(), Units::to_string),
        )?;
        let noise = (fit.log_likelihood_variance())
            .map(|noise| format!(" (log-likelihood variance {noise:.2})"));
        line(
            "particles",
            format!("{}{}", fit.particles(), noise.unwrap_or_default()),
        )?;
        output::closing_lines(
            out,
            fit.backend(),
            fit.seed(),
            self.chosen.by,
            fit.elapsed(),
        )
    }

    /// Those that the fit used. For a maximum, a box takes a prior's place.
    fn priors(&self, fit: &Fit) -> Vec<(String, String)> {
        let is_used = |p: &&Parameter| fit.maximum().is_none() || p.search_box().is_none();
        let described = |p: &Parameter| Some((p.name().to_owned(), p.prior()?.to_string()));
        let model = if fit.panel().is_some() {
            fit.model()
        } else {
            &self.model
        };
        model
            .parameters()
            .iter()
            .filter(is_used)
            .filter_map(described)
            .collect()
    }

    /// Of a panel, those that all the units have alike.
    fn held(&self, fit: &Fit) -> Vec<(String, f64)> {
        let Some(panel) = fit.panel() else {
            let is_held = |p: &&Parameter| !fit.names().iter().any(|name| name == p.name());
            return model::values(self.model.parameters().iter().filter(is_held));
        };
        let (fitted, units) = (fit.places_of_unit(0).0, panel.units());
        let is_held = |held: &&(String, f64)| {
            !fitted.contains(&held.0.as_str())
                && units.iter().all(|unit| unit.values().contains(held))
        };
        units[0].values().iter().filter(is_held).cloned().collect()
    }
}

/// The table of some points of a panel's fit, with a row for each unit at each. A point comes with its `labels`' cells.
/// A row has every parameter, so that `--parameters` gets the whole model from it.
pub fn table_by_unit(
    file: &mut dyn Write,
    fit: &Fit,
    (labels, column): (&[&str], &str),
    points: impl Iterator<Item = (Vec<f64>, Vec<f64>)>,
) -> io::Result<()> {
    let units = fit.panel().map_or(&[][..], |panel| panel.units());
    let names = Vec::from_iter(fit.model().parameters().iter().map(Parameter::name));
    let header = labels
        .iter()
        .chain([&column])
        .chain(&names)
        .map(|name| name.to_string());
    let rows = points.flat_map(|(cells, estimate)| {
        let (names, start) = (&names, Vec::from_iter(cells.into_iter().map(exact)));
        units.iter().enumerate().map(move |(place, unit)| {
            let (fitted, places) = fit.places_of_unit(place);
            let value = |name: &&str| match fitted.iter().position(|fitted| fitted == name) {
                Some(k) => estimate[places[k]],
                None => unit
                    .values()
                    .iter()
                    .find(|held| held.0 == *name)
                    .map_or(f64::NAN, |held| held.1),
            };
            start
                .iter()
                .cloned()
                .chain([unit.name().to_owned()])
                .chain(names.iter().map(value).map(exact))
                .collect()
        })
    });
    output::csv(file, std::iter::once(header.collect()).chain(rows))
}

/// `{"name": value}`
pub fn by_name<'a, T: Into<Value>>(
    names: impl IntoIterator<Item = &'a String>,
    values: impl IntoIterator<Item = T>,
) -> Value {
    names.into_iter().cloned().zip(values).collect()
}

/// The name of what climbed the likelihood.
pub fn optimiser(fit: &Fit) -> &'static str {
    match fit.filter() {
        smc::FilterMethod::Kalman => "bfgs",
        _ => "if2",
    }
}
