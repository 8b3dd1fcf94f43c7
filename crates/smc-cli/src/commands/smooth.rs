//! `smc smooth`

use std::io::Write;
use std::num::NonZeroUsize;

use clap::ValueEnum;
use serde_json::json;
use smc::{FilterMethod, ParticleFilter, Smoother, SmootherMethod, SmootherResult};

use crate::failure::{Failure, Result};
use crate::job::{JobOptions, Report};
use crate::settings::given;
use crate::{estimates, progress};

const DEFAULT_LAG: usize = 30;
/// The history of this many fits in memory for series of thousands of steps.
const DEFAULT_PARTICLES: &str = "10000";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("particles", |option| option.default_value(DEFAULT_PARTICLES)))]
pub struct Smooth {
    /// backward, which needs a transition density; fixed-lag, which uses only the next few rows, in
    /// memory that does not grow; or genealogy, which follows the last particles' few ancestors
    #[arg(long, value_enum, hide_possible_values = true, default_value_t = Method::Backward)]
    method: Method,
    /// Paths drawn by backward and genealogy [default: as many as particles]
    #[arg(long, value_name = "M")]
    paths: Option<NonZeroUsize>,
    /// The later rows that fixed-lag uses [default: 30]
    #[arg(long, value_name = "L")]
    lag: Option<usize>,
    /// The filter that comes first: bootstrap, guided or auxiliary [default: as for `filter`]
    #[arg(long, value_name = "METHOD")]
    filter: Option<FilterMethod>,
    #[command(flatten)]
    pub(super) job: JobOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    Backward,
    FixedLag,
    Genealogy,
}

impl Smooth {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let method = match (self.method, self.paths, self.lag) {
            (Method::FixedLag, Some(_), _) => {
                return Err(Failure::usage("--method fixed-lag draws no --paths"));
            }
            (Method::FixedLag, None, lag) => SmootherMethod::FixedLag(lag.unwrap_or(DEFAULT_LAG)),
            (_, _, Some(_)) => return Err(Failure::usage("--lag needs --method fixed-lag")),
            (Method::Backward, ..) => SmootherMethod::Backward,
            (Method::Genealogy, ..) => SmootherMethod::Genealogy,
        };
        (self.job.delivery).check_files(&self.job.data.data, None)?;
        let job = self.job.prepare()?;
        job.check_report_size(0)?;
        let filter = given(job.filter.clone(), self.filter, ParticleFilter::method).moments(false);
        let mut smoother = Smoother::new(&filter).method(method);
        if let Some(paths) = self.paths {
            smoother = smoother.paths(paths.get());
        }
        job.run(
            out,
            |engine, data| match progress::on_terminal() {
                Some(show) => smoother.run_with(engine, data, show),
                None => smoother.run(engine, data),
            },
            |result| self.describe(method, result),
        )
    }

    fn describe<'a>(&self, method: SmootherMethod, result: &'a SmootherResult) -> Report<'a> {
        let name = self.method.to_possible_value().unwrap_or_else(|| "".into());
        let (mut text, smoothed) = (name.get_name().to_owned(), result.smoothed());
        let mut keys = json!({ "method": text, "filter": result.filter().method().to_string() });
        if let SmootherMethod::FixedLag(lag) = method {
            keys["lag"] = lag.into();
            text += &format!(", with a lag of {lag}");
        }
        estimates::add_keys(&mut keys, smoothed);
        let mut lines = estimates::lines(smoothed, "first", 0);
        lines.extend(estimates::lines(smoothed, "last", smoothed.steps() - 1));
        lines.push(("method".to_owned(), text));
        Report {
            filter: result.filter(),
            states: smoothed,
            tense: "smoothed",
            method: format!("{} smoother", name.get_name()),
            warnings: result.warnings(),
            elapsed: result.elapsed(),
            keys,
            lines,
            columns: estimates::columns(smoothed, "", 0),
        }
    }
}
