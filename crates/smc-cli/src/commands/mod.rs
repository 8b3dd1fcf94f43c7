//! The subcommands, one in each file.

mod check;
mod devices;
mod filter;
mod fit;
mod fitting;
mod forecast;
mod models;
mod profile;
mod sample;
mod simulate;
mod smooth;

use std::io::Write;

use crate::failure::Result;
use crate::subject::Subject;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Estimates a model's likelihood and states from data
    Filter(filter::FilterCommand),
    /// Estimates each step's state from later data too
    Smooth(smooth::SmoothCommand),
    /// Forecasts the states and the data, with the parameters' uncertainty if --from names a posterior
    Forecast(forecast::ForecastCommand),
    /// Infers a state-space model's parameters from data
    Fit(fit::FitCommand),
    /// Profiles the likelihood in one parameter, and gives its 95% interval
    Profile(profile::ProfileCommand),
    /// Draws from a Bayesian model's posterior, and estimates its evidence
    Sample(sample::SampleCommand),
    /// Draws a series from a model, as CSV that `filter` reads
    Simulate(simulate::Simulate),
    /// Runs a filter on the CPU and on an OpenCL device, and fails unless they agree
    Check(check::CheckCommand),
    /// Lists the models, with their parameters, defaults and priors
    Models(models::Models),
    /// Lists the OpenCL devices, and manages the saved ones and the program cache
    Devices(devices::Devices),
}

impl Command {
    /// Whether MPI ranks share its work. The first runs any other command alone.
    pub fn is_shared(&self) -> bool {
        matches!(
            self,
            Self::Filter(_)
                | Self::Smooth(_)
                | Self::Forecast(_)
                | Self::Fit(_)
                | Self::Profile(_)
                | Self::Sample(_)
        )
    }

    /// Whether a table or a picture takes standard output, so that the summary cannot.
    pub fn sends_file_to_output(&self) -> bool {
        match self {
            Self::Filter(command) => command.job.delivery.takes_output(),
            Self::Smooth(command) => command.job.delivery.takes_output(),
            Self::Forecast(command) => command.job.delivery.takes_output(),
            Self::Fit(command) => command.fitting.delivery.takes_output(),
            Self::Profile(command) => command.fitting.delivery.takes_output(),
            Self::Sample(command) => command.delivery.takes_output(),
            _ => false,
        }
    }

    /// The arguments leave this to be filled in.
    pub fn subject(&mut self) -> &mut Subject {
        match self {
            Self::Filter(command) => &mut command.job.model.subject,
            Self::Smooth(command) => &mut command.job.model.subject,
            Self::Forecast(command) => &mut command.job.model.subject,
            Self::Fit(command) => &mut command.fitting.model.subject,
            Self::Profile(command) => &mut command.fitting.model.subject,
            Self::Sample(command) => &mut command.model.subject,
            Self::Simulate(command) => &mut command.model.subject,
            Self::Check(command) => &mut command.model.subject,
            Self::Models(command) => &mut command.subject,
            Self::Devices(command) => &mut command.subject,
        }
    }

    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Filter(command) => command.run(out),
            Self::Smooth(command) => command.run(out),
            Self::Forecast(command) => command.run(out),
            Self::Fit(command) => command.run(out),
            Self::Profile(command) => command.run(out),
            Self::Sample(command) => command.run(out),
            Self::Simulate(command) => command.run(out),
            Self::Check(command) => command.run(out),
            Self::Models(command) => command.run(out),
            Self::Devices(command) => command.run(out),
        }
    }
}
