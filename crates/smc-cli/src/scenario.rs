//! `--scenario`, and what is reported of simulated paths with it or without.

use serde_json::{Value, json};
use smc::{Engine, Error, Paths, Scenario, StateSpaceModel};

use crate::data::Steps;
use crate::failure::{Failure, Result};
use crate::paths::{PathOptions, Summaries};
use crate::report::Table;

/// The quantiles of paths, unless others are asked for: a median, and a fan of two bands.
pub const FAN: [f64; 5] = [0.025, 0.25, 0.5, 0.75, 0.975];

#[derive(clap::Args)]
#[command(next_help_heading = "Paths")]
pub struct ScenarioOptions {
    /// Runs the paths again with a parameter or covariate set (beta=0.5), scaled (beta*=0.7) or shifted
    /// (beta+=0.1), from the first step or from a date on (beta*=0.7@2026-03-02); repeatable
    #[arg(long = "scenario", value_name = "CHANGE", value_parser = change)]
    changes: Vec<Change>,
}

#[derive(Clone)]
struct Change {
    name: String,
    apply: fn(Scenario, &str, f64) -> Scenario,
    value: f64,
    date: Option<String>,
}

/// Simulated paths, those of any scenario, and all that is said of them.
pub struct Outlook {
    /// The baseline and then any scenario, from the step of `--since`.
    pub variants: Vec<(&'static str, Paths)>,
    /// Of those, and then of their difference.
    tables: Vec<Table>,
    summaries: Vec<Summaries>,
}

impl ScenarioOptions {
    pub fn is_given(&self) -> bool {
        !self.changes.is_empty()
    }

    /// For paths that start at the step `first`.
    pub fn read(
        &self,
        model: &StateSpaceModel,
        steps: Steps,
        first: usize,
    ) -> Result<Option<Scenario>> {
        let parameters = model.parameters().iter().map(|parameter| parameter.name());
        let covariates = model
            .covariate_names()
            .iter()
            .chain(model.interpolated_names());
        let known = Vec::from_iter(parameters.chain(covariates.map(String::as_str)));
        let mut scenario = Scenario::default();
        for Change {
            name,
            apply,
            value,
            date,
        } in &self.changes
        {
            if !known.contains(&name.as_str()) {
                return Err(Failure::usage(Error::unknown(
                    "parameter or covariate",
                    name,
                    known,
                )));
            }
            let step = date
                .as_ref()
                .map_or(Ok(first), |date| steps.at(date, "--scenario"))?;
            let step = step.checked_sub(first).ok_or_else(|| {
                Failure::usage(format_args!(
                    "--scenario changes `{name}` within the data, but a forecast starts after them; \
                     `simulate` can change the past"
                ))
            })?;
            scenario = apply(scenario.then_from_step(step), name, *value);
        }
        Ok(self.is_given().then_some(scenario))
    }
}

impl Outlook {
    /// `kind` is what the `baseline` is called. `window` cuts or extends paths to the steps that are
    /// summarised.
    pub fn new(
        engine: &Engine,
        (kind, baseline): (&'static str, Paths),
        scenario: Option<&Scenario>,
        (options, quantiles): (&PathOptions, &[f64]),
        window: impl Fn(Paths) -> smc::Result<Paths>,
    ) -> smc::Result<Self> {
        let table = |kind, label: &str, paths: &Paths| -> smc::Result<_> {
            Ok(
                Table::new(kind, paths.first_step(), paths.estimates(quantiles)?)
                    .printing_last(label),
            )
        };
        let label = match baseline.first_step() {
            0 => "last".to_owned(),
            _ => format!("{} ahead", baseline.steps()),
        };
        let mut tables = vec![table(kind, &label, &baseline)?];
        let changed = scenario
            .map(|scenario| baseline.scenario(engine, scenario))
            .transpose()?;
        if let Some(changed) = &changed {
            tables.push(table("scenario", &format!("scenario, {label}"), changed)?);
            tables.push(table(
                "difference",
                &format!("difference, {label}"),
                &changed.minus(&baseline)?,
            )?);
        }
        let mut variants = vec![("baseline", window(baseline)?)];
        variants.extend(
            changed
                .map(window)
                .transpose()?
                .map(|paths| ("scenario", paths)),
        );
        let mut summaries =
            Vec::from_iter(variants.iter().map(|(_, paths)| options.summarise(paths)));
        if let [usual, changed] = &summaries[..] {
            summaries.push(changed.minus(usual));
        }
        Ok(Self {
            variants,
            tables,
            summaries,
        })
    }

    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    pub fn paths(&self) -> Vec<(&'static str, &Paths)> {
        self.variants
            .iter()
            .map(|(label, paths)| (*label, paths))
            .collect()
    }

    /// Why any summary is withheld.
    pub fn warnings(&self) -> Vec<String> {
        self.summaries[0].warnings().collect()
    }

    /// Each table's summaries, under its key.
    pub fn keys(&self, steps: Steps) -> Value {
        let mut keys = json!({});
        for (table, summaries) in self.tables.iter().zip(&self.summaries) {
            keys[table.kind] = json!({});
            summaries.add_key(&mut keys[table.kind], steps);
        }
        keys
    }

    pub fn lines(&self, steps: Steps) -> Vec<(String, String)> {
        let all = self
            .summaries
            .iter()
            .zip(["", "scenario, ", "difference, "]);
        all.flat_map(|(summaries, prefix)| summaries.lines(prefix, steps))
            .collect()
    }
}

fn change(text: &str) -> Result<Change, String> {
    let (change, date) = text
        .split_once('@')
        .map_or((text, None), |(change, date)| (change, Some(date)));
    let (start, value) =
        (change.split_once('=')).ok_or("it must look like beta=0.5 or beta*=0.7@2026-03-02")?;
    let number = value
        .trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite());
    let number = number.ok_or_else(|| format!("`{value}` is not a number"))?;
    let start = start.trim();
    let (apply, value): (fn(_, &str, _) -> _, _) = match start.chars().next_back() {
        Some('*') => (Scenario::scale, number),
        Some('+') => (Scenario::shift, number),
        Some('-') => (Scenario::shift, -number),
        _ => (Scenario::set, number),
    };
    Ok(Change {
        name: start
            .strip_suffix(['*', '+', '-'])
            .unwrap_or(start)
            .trim()
            .to_owned(),
        date: date.map(|date| date.trim().to_owned()),
        apply,
        value,
    })
}
