//! `smc devices`

use std::{io::Write, time::Duration};

use serde_json::{Value, json};
use smc::cl::{Device, DeviceChoice, OpenCl, ProgramCache, SavedDevices};
use smc::{Engine, FilterMethod, ParticleFilter, Precision, models};

use crate::backend::open_device;
use crate::failure::{Failure, Result};
use crate::output;
use crate::ranks::remark;
use crate::subject::{Subject, UserModel};

const PRECISIONS: [Precision; 2] = [Precision::F64, Precision::F32];
/// The workload of `fastest`: enough particles to occupy a large GPU.
const TIMED_PARTICLES: usize = 1 << 20;
const TIMED_STEPS: usize = 20;
/// Small and large filters have kernels of their own.
const WARMED_PARTICLES: [usize; 2] = [1000, ParticleFilter::DEFAULT_PARTICLES];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Devices {
    /// Shows everything that the drivers say
    #[arg(long)]
    all: bool,
    /// Prints one JSON list
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    action: Option<DevicesAction>,
    #[arg(skip)]
    pub(super) subject: Subject,
}

#[derive(clap::Subcommand)]
enum DevicesAction {
    /// Saves devices, in order of preference, for runs that name no backend
    Use {
        /// gpu, cpu, accelerator, an index, or part of a platform's, vendor's or device's name
        #[arg(required = true, value_name = "SELECTOR", value_delimiter = ',')]
        selectors: Vec<String>,
    },
    /// Forgets the saved devices
    Forget,
    /// Times a volatility filter on each device
    Fastest {
        /// f64 or f32
        #[arg(long, default_value_t)]
        precision: Precision,
        /// Prints one JSON list, fastest first
        #[arg(long)]
        json: bool,
    },
    /// Compiles each model's default filter for every device, in both precisions
    WarmCache,
    /// Removes the compiled programs
    ClearCache,
}

impl Devices {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        match &self.action {
            None => self.list(out),
            Some(DevicesAction::Use { selectors }) => save(out, selectors),
            Some(DevicesAction::Forget) => {
                let had_any = SavedDevices::user()?.forget()?;
                let text = if had_any {
                    "forgot the saved devices"
                } else {
                    "no devices were saved"
                };
                Ok(writeln!(out, "{text}")?)
            }
            Some(DevicesAction::Fastest { precision, json }) => fastest(out, *precision, *json),
            Some(DevicesAction::WarmCache) => warm_cache(out, &self.subject),
            Some(DevicesAction::ClearCache) => {
                let cache = ProgramCache::user()?;
                let count = cache.clear()?;
                Ok(writeln!(
                    out,
                    "removed {count} programs from {}",
                    cache.folder().display()
                )?)
            }
        }
    }

    /// A machine without OpenCL has an empty list, which is no failure.
    fn list(&self, out: &mut dyn Write) -> Result<()> {
        let devices = Device::all()
            .inspect_err(|reason| remark("no devices", reason))
            .unwrap_or_default();
        let saved = saved_devices();
        let place = |device: &Device| {
            saved
                .iter()
                .position(|saved| saved == device)
                .map(|index| index + 1)
        };
        if self.json {
            let entries = devices
                .iter()
                .map(|device| self.entry(device, place(device)));
            return output::json(out, &entries.collect::<Result<_>>()?);
        }
        for device in &devices {
            let saved = place(device).map(|place| format!("; saved, choice {place}"));
            writeln!(
                out,
                "{device}\n   {}{}",
                abilities(device),
                saved.unwrap_or_default()
            )?;
            if self.all {
                let platform = device.platform_info()?;
                writeln!(out, "\nplatform\n{platform}\ndevice\n{}", device.info()?)?;
            }
        }
        Ok(())
    }

    fn entry(&self, device: &Device, saved: Option<usize>) -> Result<Value> {
        let mut entry = identity(device);
        let exact = PRECISIONS.map(|precision| (precision.to_string(), device.is_exact(precision)));
        entry["bit_identical"] = exact.into_iter().collect();
        entry["memory"] = device.global_memory().into();
        entry["estimated_flops"] = device.estimated_flops().into();
        entry["saved"] = saved.into();
        if self.all {
            entry["platform_info"] = json!(device.platform_info()?);
            entry["info"] = json!(device.info()?);
        }
        Ok(entry)
    }
}

fn identity(device: &Device) -> Value {
    json!({
        "index": device.index(),
        "platform": device.platform_name(),
        "name": device.name(),
        "vendor": device.vendor(),
        "type": device.kind(),
        "fp64": device.supports(Precision::F64),
    })
}

fn abilities(device: &Device) -> String {
    let precisions = PRECISIONS.map(|precision| {
        match (device.supports(precision), device.is_exact(precision)) {
            (false, _) => format!("no {precision}"),
            (true, false) => format!("{precision} inexact"),
            (true, true) => format!("{precision} exact"),
        }
    });
    let gibibytes = device.global_memory() as f64 / f64::from(1 << 30);
    format!(
        "{}; {gibibytes:.1} GiB; {} compute units",
        precisions.join(", "),
        device.compute_units()
    )
}

/// Those that are here, with a warning for the rest and for a list that cannot be read.
fn saved_devices() -> Vec<Device> {
    let warn = |error| remark("warning", error);
    let saved = SavedDevices::user()
        .and_then(|list| list.load())
        .map_err(warn)
        .unwrap_or_default();
    saved
        .iter()
        .filter_map(|saved| saved.find().map_err(warn).ok())
        .collect()
}

fn save(out: &mut dyn Write, selectors: &[String]) -> Result<()> {
    let devices = selectors.iter().map(|selector| Device::select(selector));
    let list = SavedDevices::user()?;
    list.save(&devices.collect::<smc::Result<Vec<_>>>()?)?;
    writeln!(out, "saved in {}:", list.path().display())?;
    for saved in list.load()? {
        writeln!(out, "  {saved}")?;
    }
    Ok(())
}

fn fastest(out: &mut dyn Write, precision: Precision, as_json: bool) -> Result<()> {
    let devices = DeviceChoice::new().precision(precision);
    let mut times = devices.timed(|device| time_filter(&open_device(device, precision)?))?;
    if times[0].1.is_err() {
        times.swap_remove(0).1?;
    }
    let mut entries = Vec::new();
    for (device, time) in times {
        let seconds = time.map(|time| time.as_secs_f64());
        match seconds {
            Ok(seconds) if as_json => {
                let mut entry = identity(&device);
                entry["seconds"] = seconds.into();
                entries.push(entry);
            }
            Ok(seconds) => {
                let rate = (TIMED_PARTICLES * TIMED_STEPS) as f64 / seconds;
                writeln!(out, "{rate:.2e} particle-steps a second on {device}")?;
            }
            Err(error) => remark("warning", format_args!("device {device} failed: {error}")),
        }
    }
    if as_json {
        output::json(out, &entries.into())
    } else {
        Ok(())
    }
}

fn time_filter(engine: &OpenCl) -> smc::Result<Duration> {
    let model = models::volatility()?.ignoring_data();
    let simulation = smc::simulate(&model, &Engine::cpu(), TIMED_STEPS, 1)?;
    let filter = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(TIMED_PARTICLES)
        .seed(1);
    // Some drivers finish compiling at the first launch.
    let time = || {
        filter
            .run(engine, &simulation.observations())
            .map(|result| result.elapsed())
    };
    Ok(time()?.min(time()?))
}

fn warm_cache(out: &mut dyn Write, subject: &Subject) -> Result<()> {
    let all = match &subject.user_model {
        None => (models::NAMES.iter().copied().map(models::by_name)).collect::<smc::Result<_>>()?,
        Some(UserModel::StateSpace(model)) => vec![model.clone()],
        Some(UserModel::Bayesian(_)) => {
            let reason = "only filters can be compiled ahead; a first `sample` fills the cache";
            return Err(Failure::usage(reason));
        }
    };
    for device in DeviceChoice::new().all()? {
        for precision in PRECISIONS
            .into_iter()
            .filter(|&precision| device.supports(precision))
        {
            let engine = open_device(&device, precision)?;
            for model in &all {
                let unobserved =
                    ndarray::Array2::from_elem((3, model.observation_names().len()), f64::NAN);
                for particles in WARMED_PARTICLES {
                    let filter = ParticleFilter::new(&model.clone().ignoring_data())
                        .method(FilterMethod::Bootstrap)
                        .particles(particles);
                    // Made-up covariates could fail the run, so such a model is only compiled.
                    match model.covariate_names() {
                        [] => drop(filter.run(&engine, &unobserved)?),
                        _ => drop(filter.online(&engine)?),
                    }
                }
            }
            writeln!(out, "compiled {precision} for {device}")?;
            out.flush()?;
        }
    }
    let cache = ProgramCache::user()?;
    let mebibytes = cache.size()? as f64 / f64::from(1 << 20);
    Ok(writeln!(
        out,
        "{} holds {mebibytes:.1} MiB",
        cache.folder().display()
    )?)
}
