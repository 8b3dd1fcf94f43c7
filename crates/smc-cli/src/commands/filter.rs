//! `smc filter`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter, num::NonZeroUsize};

use serde_json::{Value, json};
use smc::{FilterResult, Warning, cl::OpenCl};

use crate::backend::BackendOptions;
use crate::data::{DataOptions, Observations};
use crate::failure::{Failure, Result};
use crate::model::ModelOptions;
use crate::output::{self, columns_by_name, exact, remark, rounded};
use crate::settings::FilterOptions;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Filter {
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    settings: FilterOptions,
    /// Runs this many independent filters, which gives a standard error
    #[arg(long, value_name = "R")]
    replicates: Option<NonZeroUsize>,
    #[command(flatten)]
    backend: BackendOptions,
    /// Prints one JSON object
    #[arg(long)]
    json: bool,
    /// Writes each step's ESS, means and standard deviations
    #[arg(long, value_name = "FILE.csv")]
    out: Option<PathBuf>,
    /// Writes the OpenCL C that was built for the run, a file for each program
    #[arg(long, value_name = "FOLDER")]
    dump_source: Option<PathBuf>,
}

/// A finished run, with what is needed to describe it.
struct Report<'a> {
    options: &'a Filter,
    data: &'a Observations,
    result: &'a FilterResult,
    /// The states that have moments.
    states: &'a [String],
}

impl Filter {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let model = self.model.build()?;
        if let Some(path) = &self.out
            && path.is_file()
            && same_file::is_same_file(path, &self.data.data).unwrap_or(false)
        {
            return Err(Failure::usage("--out would overwrite the data"));
        }
        let chosen = self.backend.choose()?;
        if self.dump_source.is_some() && chosen.device.is_none() {
            return Err(Failure::usage("--dump-source needs `--backend opencl`"));
        }
        let data = self.data.read(&model)?;
        data.warnings
            .iter()
            .for_each(|warning| remark("warning", warning));

        let replicates = self.replicates.map_or(1, NonZeroUsize::get);
        let filter = self.settings.filter(&model).replicates(replicates);
        let result = filter.run(&chosen.engine, &data.values);
        // The source matters most when the run has failed.
        let dumped = (self.dump_source.as_ref().zip(chosen.device.as_ref()))
            .map(|(folder, device)| dump_source(folder, device));
        let result = result.map_err(|error| data.locate(error))?;
        let doubts: Vec<_> = result
            .warnings()
            .iter()
            .map(|warning| located(warning, &data))
            .chain(self.backend.unused_math(result.backend()))
            .collect();
        doubts.iter().for_each(|warning| remark("warning", warning));

        let states = if self.settings.has_moments() {
            model.state_names()
        } else {
            &[]
        };
        let report = Report {
            options: self,
            data: &data,
            result: &result,
            states,
        };
        // Whichever of the file and the printing fails, the other still delivers the result.
        let saved = self
            .out
            .as_ref()
            .map(|path| output::to_file(path, |file| report.table(file)));
        let printed = if self.json {
            output::json(
                out,
                &report.json([chosen.warnings, data.warnings.clone(), doubts].concat()),
            )
        } else {
            report.summary(out, chosen.by)
        };
        saved.transpose().and(dumped.transpose()).and(printed)
    }
}

fn dump_source(folder: &Path, device: &OpenCl) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| Failure::file(folder.display(), error))?;
    for (number, source) in (1..).zip(device.manager().sources()) {
        let path = folder.join(format!("smc-program-{number}.cl"));
        output::to_file(&path, |file| file.write_all(source.as_bytes()))?;
    }
    Ok(())
}

impl Report<'_> {
    fn json(&self, warnings: Vec<String>) -> Value {
        let (result, particles) = (self.result, self.options.settings.particles.get());
        let mut json = output::run_keys(result.backend(), particles, result.seed(), warnings);
        json["seconds"] = result.elapsed().as_secs_f64().into();
        json["model"] = self.options.model.model.as_str().into();
        json["columns"] = json!(self.data.names());
        json["steps"] = self.data.values.nrows().into();
        json["log_likelihood"] = result.log_likelihood().into();
        if self.options.replicates.is_some() {
            json["log_likelihood_se"] = result.log_likelihood_se().into();
            json["log_likelihoods"] = result.log_likelihoods().to_vec().into();
        }
        json["ess"] = result.ess().to_vec().into();
        if !self.states.is_empty() {
            json["mean"] = columns_by_name(self.states, result.mean());
            json["sd"] = columns_by_name(self.states, result.sd());
        }
        json
    }

    fn summary(&self, out: &mut dyn Write, chosen_by: Option<&str>) -> Result<()> {
        let (options, result, backend) = (self.options, self.result, self.result.backend());
        let mut line = |name: &str, text: String| writeln!(out, "{name:<15} {text}");

        let error = result
            .log_likelihood_se()
            .map(|error| format!(" (standard error {error:.4})"));
        line(
            "log-likelihood",
            format!(
                "{:.4}{}",
                result.log_likelihood(),
                error.unwrap_or_default()
            ),
        )?;
        let last = self.data.values.nrows() - 1;
        for (state, name) in self.states.iter().enumerate() {
            let [mean, sd] =
                [result.mean(), result.sd()].map(|table| rounded(table[[last, state]]));
            line(&format!("last {name}"), format!("mean {mean}, sd {sd}"))?;
        }
        let ess = result.ess().into_iter().enumerate();
        if let Some((step, ess)) = ess.min_by(|a, b| a.1.total_cmp(b.1)) {
            line("lowest ESS", format!("{ess:.1} at step {}", step + 1))?;
        }
        line("data", self.data.to_string())?;
        let replicates = options
            .replicates
            .map(|count| format!(" × {count} replicates"));
        line(
            "particles",
            format!(
                "{}{}",
                options.settings.particles,
                replicates.unwrap_or_default()
            ),
        )?;
        let caveat = if backend.bit_identical {
            ""
        } else {
            " (other backends will give other digits)"
        };
        line("seed", format!("{}{caveat}", result.seed()))?;
        let chosen_by = chosen_by
            .map(|by| format!(", chosen by {by}"))
            .unwrap_or_default();
        line(
            "backend",
            format!("{}, {}{chosen_by}", backend.name, backend.precision),
        )?;
        Ok(line(
            "seconds",
            format!("{:.3}", result.elapsed().as_secs_f64()),
        )?)
    }

    fn table(&self, file: &mut dyn Write) -> io::Result<()> {
        let (data, result) = (self.data, self.result);
        let mut header = vec!["step".to_owned()];
        header.extend(data.label_name().map(|name| match name {
            "" | "step" => "label".to_owned(),
            _ => name.to_owned(),
        }));
        header.push("ess".to_owned());
        header.extend(
            self.states
                .iter()
                .flat_map(|name| [format!("{name}_mean"), format!("{name}_sd")]),
        );

        let rows = (0..data.values.nrows()).map(|step| {
            let mut row = vec![(step + 1).to_string()];
            row.extend(data.label(step).map(str::to_owned));
            row.push(exact(result.ess()[step]));
            for state in 0..self.states.len() {
                row.extend([result.mean(), result.sd()].map(|table| exact(table[[step, state]])));
            }
            row
        });
        output::csv(file, iter::once(header).chain(rows))
    }
}

fn located(warning: &Warning, data: &Observations) -> String {
    match warning {
        Warning::Degenerate { step, .. } => format!("{}: {warning}", data.place(*step)),
        _ => warning.to_string(),
    }
}
