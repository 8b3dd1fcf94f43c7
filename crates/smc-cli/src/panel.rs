//! `filter`, `smooth` and `forecast` with `--unit`: a report for each unit, and their total.

use std::io::{self, Write};
use std::iter;
use std::path::Path;

use serde_json::{Value, json};
use smc::data::Dataset;
use smc::{FilterSettings, PanelResult, StateSpaceModel};

use crate::backend::Chosen;
use crate::data::{Observations, Units};
use crate::failure::{Failure, Result};
use crate::job::{JobOptions, check_future, check_report_size, quantities};
use crate::picture::series::TimeAxis;
use crate::picture::{self, units};
use crate::ranks::remark;
use crate::report::{Report, log_likelihood};
use crate::shown::Shown;
use crate::{model, output};

/// The summary lists this many units, and the estimates of as many as fit in this many lines.
const MOST_LINES: usize = 40;

/// A panel whose inputs have been read.
pub struct PanelJob<'a> {
    options: &'a JobOptions,
    settings: &'a FilterSettings,
    pub chosen: Chosen,
    pub model: StateSpaceModel,
    pub units: Units,
    /// Each unit's steps of any forecast.
    futures: Vec<Dataset>,
}

impl JobOptions {
    pub fn is_panel(&self) -> bool {
        self.model.files.units.column.is_some()
    }

    /// `ahead` has the number of steps to forecast and the table of their covariates, if either is given.
    pub fn prepare_panel<'a>(
        &'a self,
        settings: &'a FilterSettings,
        ahead: (Option<usize>, Option<&Path>),
    ) -> Result<PanelJob<'a>> {
        refuse_with_units(&[("--from", self.from.path().is_some())])?;
        let model = self
            .model
            .build_shared(&self.data.reading, Some(&self.data.data))?;
        self.view.check(&quantities(&model))?;
        check_future(ahead.1, &model)?;
        let chosen = self.backend.choose()?;
        self.delivery.check_backend(&chosen)?;
        let mut units = self
            .model
            .read_units(&model, &self.data, |reader, model| reader.read_for(model))?;
        let rows = units
            .data
            .iter()
            .map(|data| data.values.nrows() as u128 + ahead.0.unwrap_or(0) as u128);
        check_report_size(
            rows.sum(),
            &model,
            settings,
            self.delivery.json && settings.moments,
        )?;
        let futures = match ahead {
            (None, None) => Vec::new(),
            _ => units.look_ahead(&model, ahead, &self.data)?,
        };
        Ok(PanelJob {
            options: self,
            settings,
            chosen,
            model,
            units,
            futures,
        })
    }
}

/// Refuses the first of these options that is given.
pub fn refuse_with_units(options: &[(&str, bool)]) -> Result<()> {
    let given = options.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(option, _)| {
        Err(Failure::usage(format_args!(
            "only one series takes {option}, so choose a unit with --where in place of --unit"
        )))
    })
}

impl PanelJob<'_> {
    /// Prints and saves a result. `describe` gives the report on one unit.
    pub fn deliver<R>(
        &self,
        out: &mut dyn Write,
        outcome: smc::Result<PanelResult<R>>,
        describe: impl for<'r> Fn(&'r R, &Observations) -> Report<'r>,
    ) -> Result<()> {
        let (options, units) = (self.options, &self.units);
        let dumped = options.delivery.dump_source(&self.chosen);
        let result = outcome.map_err(|error| units.locate(error))?;
        let reports = Vec::from_iter(
            result
                .units()
                .iter()
                .zip(&units.data)
                .map(|(own, data)| describe(own, data)),
        );
        let shown = |(unit, report)| Shown {
            report,
            model: &self.model,
            data: &units.data[unit],
            future: self.futures.get(unit),
        };
        let each = Vec::from_iter(reports.iter().enumerate().map(shown));
        let mut warnings = Vec::from_iter(
            result
                .warnings()
                .iter()
                .map(|warning| units.locate_warning(warning)),
        );
        warnings.extend(options.backend.warnings(result.backend()));
        warnings
            .iter()
            .for_each(|warning| remark("warning", warning));
        let warnings = [&self.chosen.warnings[..], &units.warnings, &warnings].concat();

        // Whichever of the files and the printing fails, the others still deliver the result.
        let saved = (options.delivery.out.as_ref())
            .map(|path| output::to_file(path, |file| self.table(file, &each)));
        let drawn =
            (options.delivery.wants_picture()).then(|| self.plot(&result, &each, warnings.len()));
        let models = units.panel.models(&self.model)?;
        let printed = match options.delivery.json {
            true => output::json(out, &self.json(&result, &each, &models, warnings)),
            false => self.summary(out, &result, &each, &models),
        };
        Failure::first_of([saved, drawn, Some(dumped), Some(printed)])
    }

    /// The units' tables one below another, under the first one's header.
    fn table(&self, file: &mut dyn Write, each: &[Shown]) -> io::Result<()> {
        let mut common = Vec::new();
        for (name, shown) in self.units.names().zip(each) {
            shown.table(self.options.view.long, &mut |rows| {
                let header = rows.next().unwrap_or_default();
                if common.is_empty() {
                    common.clone_from(&header);
                    // A second column of one name could not be told from the first.
                    let clashes = header
                        .iter()
                        .any(|other| other.eq_ignore_ascii_case(&self.units.column));
                    let first = if clashes { ".unit" } else { &self.units.column };
                    output::csv(
                        file,
                        iter::once([&[first.to_owned()], &header[..]].concat()),
                    )?;
                }
                let places = Vec::from_iter(
                    common
                        .iter()
                        .map(|column| header.iter().position(|own| own == column)),
                );
                let cells = |row: Vec<String>| {
                    let own = places
                        .iter()
                        .map(|place| place.map_or_else(String::new, |place| row[place].clone()));
                    iter::once(name.to_owned()).chain(own).collect()
                };
                output::csv(file, rows.map(cells))
            })?;
        }
        Ok(())
    }

    fn plot<R>(&self, result: &PanelResult<R>, each: &[Shown], warnings: usize) -> Result<()> {
        let (options, drawn) = (self.options, &each[..each.len().min(units::MOST_UNITS)]);
        let ahead = Vec::from_iter(drawn.iter().map(|shown| shown.labels_ahead()));
        let timelines = Vec::from_iter(
            drawn
                .iter()
                .zip(&ahead)
                .map(|(shown, ahead)| TimeAxis::of(shown.data, ahead)),
        );
        let shows = |name: &str| options.view.shows(name);
        let pictures = drawn
            .iter()
            .zip(&timelines)
            .map(|(shown, timeline)| shown.plot(timeline, &shows).picture());
        let caption = format!(
            "{}; seed {}; log-likelihood {}{}",
            each[0].report.method,
            result.seed(),
            log_likelihood(result.log_likelihood(), 2),
            kind(result)
        );
        let title = picture::title(options.model.name(), &options.data.data);
        (options.delivery).plot(
            &units::small_multiples(self.units.names().zip(pictures), each.len()),
            [&title, &caption],
            warnings,
        )
    }

    fn json<R>(
        &self,
        result: &PanelResult<R>,
        each: &[Shown],
        models: &[StateSpaceModel],
        warnings: Vec<String>,
    ) -> Value {
        let most = each
            .iter()
            .map(|shown| shown.report.source.particles())
            .max()
            .unwrap_or(0);
        let mut json = output::run_keys(result.backend(), most, result.seed(), warnings);
        let by_name = |values: &mut dyn Iterator<Item = Value>| {
            Value::from_iter(self.units.names().map(str::to_owned).zip(values))
        };
        let own = |(shown, model): (&Shown, &StateSpaceModel)| {
            let (mut json, report) = (shown.data.series_keys(), shown.report);
            json["particles"] = report.source.particles().into();
            json["parameters"] = model::as_json(model::values(model.parameters()));
            json["warnings"] = report
                .warnings
                .iter()
                .map(|warning| shown.data.locate_warning(warning))
                .collect();
            report.add_keys(
                &mut json,
                self.settings.replicates.is_some(),
                &json!(shown.steps().future_labels()),
            );
            json
        };
        let keys = json!({
            "seconds": result.elapsed().as_secs_f64(),
            "model": self.options.model.name(),
            "parameters": model::as_json(model::shared_values(models)),
            "log_likelihood": result.log_likelihood(),
            "log_likelihood_se": result.log_likelihood_se(),
            "log_likelihood_interval": result.log_likelihood_interval(),
            "log_likelihood_by_unit": by_name(&mut result.log_likelihood_by_unit().iter().map(|&value| value.into())),
            "approximate": result.is_approximate(),
        });
        [keys, self.units.keys()]
            .iter()
            .for_each(|keys| output::add_keys(&mut json, keys));
        json["by_unit"] = by_name(&mut each.iter().zip(models).map(own));
        json
    }

    fn summary<R>(
        &self,
        out: &mut dyn Write,
        result: &PanelResult<R>,
        each: &[Shown],
        models: &[StateSpaceModel],
    ) -> Result<()> {
        let kind = kind(result);
        let error = match (result.log_likelihood_se(), result.log_likelihood_interval()) {
            (Some(0.0), _) if !result.is_approximate() => " (exact)".to_owned(),
            (Some(error), Some([low, high])) => {
                format!(" (standard error {error:.4}; 95% interval {low:.4} to {high:.4})")
            }
            _ => String::new(),
        };
        output::line(
            out,
            "log-likelihood",
            format_args!(
                "{}{error}{kind}",
                log_likelihood(result.log_likelihood(), 4)
            ),
        )?;
        let named = || self.units.names().zip(each);
        for ((name, shown), &term) in named()
            .zip(result.log_likelihood_by_unit())
            .take(MOST_LINES)
        {
            let size = shown
                .report
                .source
                .size(false)
                .map(|(_, size)| format!("; {size}"));
            output::line(
                out,
                &format!("  {name}"),
                format_args!(
                    "{} ({}{})",
                    log_likelihood(term, 4),
                    shown.report.method,
                    size.unwrap_or_default()
                ),
            )?;
        }
        let lines = |shown: &Shown| {
            Vec::from_iter(
                shown
                    .report
                    .tables
                    .iter()
                    .flat_map(|table| table.lines(&self.options.view)),
            )
        };
        let detailed = MOST_LINES / lines(&each[0]).len().max(1);
        for (name, shown) in named().take(detailed) {
            (lines(shown).into_iter()).try_for_each(|(label, text)| {
                output::line(out, &format!("{name}: {label}"), text)
            })?;
        }
        if each.len() > detailed {
            output::line(
                out,
                "the rest",
                format_args!("--out and --json have all {} units", each.len()),
            )?;
        }
        let shared = model::shared_values(models);
        if !shared.is_empty() {
            output::line(out, "shared", model::as_line(shared))?;
        }
        output::line(out, "data", &self.units)?;
        output::closing_lines(
            out,
            result.backend(),
            result.seed(),
            self.chosen.by,
            result.elapsed(),
        )
    }
}

/// What follows its log-likelihood.
fn kind<R>(result: &PanelResult<R>) -> &'static str {
    match result.is_approximate() {
        true => ", an approximation",
        false => "",
    }
}
