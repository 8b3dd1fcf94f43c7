//! Where a command runs: from its options, the environment or the saved devices.

use std::{env, num::NonZeroUsize, str::FromStr, thread};

use smc::cl::{Device, DeviceChoice, MathOptions, OpenCl, SavedDevices};
use smc::{Cpu, Engine, Precision};

use crate::failure::{Failure, Result};
use crate::output::remark;
use crate::ranks::{self, Place};

const VARIABLE: &str = "SMC_BACKEND";

#[derive(clap::Args)]
#[command(next_help_heading = "Where it runs")]
pub struct BackendOptions {
    /// auto, cpu, opencl or opencl:SELECTOR, where a selector is gpu, cpu, accelerator, an index from
    /// the `devices` list or part of a name; several, with commas between, share the work
    /// [default: SMC_BACKEND, then the saved devices, then auto]
    #[arg(long)]
    backend: Option<Backend>,
    /// f64 or f32
    #[arg(long, default_value_t)]
    pub precision: Precision,
    /// Threads of the cpu backend [default: all cores, shared among any MPI ranks]
    #[arg(long, value_name = "K")]
    threads: Option<NonZeroUsize>,
    /// Lets an OpenCL device give up the same bits for speed: any of mad, no-signed-zeros, unsafe,
    /// finite, fast-relaxed and native
    #[arg(long, value_name = "OPTION,..")]
    math: Option<MathOptions>,
}

#[derive(Clone)]
enum Backend {
    Auto,
    Cpu,
    OpenCl(Vec<DeviceChoice>),
    Saved(Device),
}

/// An engine, and how it came to be chosen.
pub struct Chosen {
    pub engine: Engine,
    /// The engine's first device.
    pub device: Option<OpenCl>,
    /// Who chose, unless the call itself did.
    pub by: Option<&'static str>,
    pub warnings: Vec<String>,
}

impl BackendOptions {
    /// Reports its warnings at once, since they may explain a failure of the run.
    pub fn choose(&self) -> Result<Chosen> {
        let mut chosen = self.choose_at(ranks::place())?;
        chosen.engine = ranks::share(chosen.engine);
        Ok(chosen)
    }

    /// The same, for a command that the first rank runs alone.
    pub fn choose_alone(&self) -> Result<Chosen> {
        self.choose_at(None)
    }

    /// For a command that needs one device: `auto` is the best. It also gives the warnings.
    pub fn choose_device(&self) -> Result<(OpenCl, Vec<String>)> {
        let mut warnings = Vec::new();
        let (backend, _) = self.wanted(&mut warnings)?;
        match &self.devices(backend)?[..] {
            [only] => Ok((self.open(only)?, warnings)),
            _ => Err(Failure::usage(
                "this takes one device, so give one selector",
            )),
        }
    }

    fn choose_at(&self, place: Option<Place>) -> Result<Chosen> {
        let mut warnings = Vec::new();
        let (backend, by) = self.wanted(&mut warnings)?;
        let (engine, device, by) = match backend {
            Backend::Auto => {
                let engine = Engine::auto_with(self.cpu_at(place)?).with_math(self.math());
                (engine, None, Some("auto"))
            }
            Backend::Cpu => (self.cpu_at(place)?.into(), None, by),
            _ => {
                let mut devices = self.devices(backend)?;
                if let Some(place) = place {
                    devices = vec![devices.swap_remove(place.on_node % devices.len())];
                }
                let opened: Vec<_> = devices
                    .iter()
                    .map(|one| self.open(one))
                    .collect::<Result<_>>()?;
                let engine = match &opened[..] {
                    [only] => only.clone().into(),
                    several => Engine::split(several.iter().cloned().map(Engine::from))?,
                };
                (engine, opened.into_iter().next(), by)
            }
        };
        Ok(Chosen {
            engine,
            device,
            by,
            warnings,
        })
    }

    /// A warning if the run had no use for `--math`.
    pub fn unused_math(&self, ran_on: &smc::BackendInfo) -> Option<String> {
        (ran_on.bit_identical && !self.math().is_exact())
            .then(|| "--math had no effect, since the cpu backend is always exact".to_owned())
    }

    pub fn cpu(&self) -> smc::Result<Cpu> {
        self.cpu_at(None)
    }

    fn cpu_at(&self, place: Option<Place>) -> smc::Result<Cpu> {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let own_cores = place.map(|place| (cores / place.count_on_node).max(1));
        let cpu = Cpu::new().with_precision(self.precision);
        match self.threads.map(NonZeroUsize::get).or(own_cores) {
            Some(threads) => cpu.with_threads(threads),
            None => Ok(cpu),
        }
    }

    fn math(&self) -> MathOptions {
        self.math.unwrap_or_default()
    }

    fn wanted(&self, warnings: &mut Vec<String>) -> Result<(Backend, Option<&'static str>)> {
        Ok(if let Some(backend) = &self.backend {
            (backend.clone(), None)
        } else if let Some(backend) = from_environment()? {
            (backend, Some(VARIABLE))
        } else if let Some(device) = self.saved_device(warnings)? {
            (Backend::Saved(device), Some("the saved devices"))
        } else {
            (Backend::Auto, None)
        })
    }

    /// Each selector takes the best device that an earlier one has not, if there is one.
    fn devices(&self, backend: Backend) -> Result<Vec<Device>> {
        let choices = match backend {
            Backend::Cpu => {
                return Err(Failure::usage(
                    "this needs an OpenCL device, such as `--backend opencl`, and not the cpu backend",
                ));
            }
            Backend::Auto => vec![DeviceChoice::new()],
            Backend::OpenCl(choices) => choices,
            Backend::Saved(device) => return Ok(vec![device]),
        };
        let mut taken = Vec::<Device>::new();
        for choice in choices.into_iter().map(|own| own.precision(self.precision)) {
            let best = choice.best()?;
            let is_free = |one: &Device| taken.iter().all(|other| other.index() != one.index());
            taken.push(choice.ranked()?.into_iter().find(is_free).unwrap_or(best));
        }
        Ok(taken)
    }

    fn open(&self, device: &Device) -> Result<OpenCl> {
        Ok(open_device(device, self.precision)?.with_math(self.math()))
    }

    /// The first that is here and has the precision; failing that, the first that is here.
    fn saved_device(&self, warnings: &mut Vec<String>) -> Result<Option<Device>> {
        // Without a home folder, nothing can have been saved.
        let Ok(list) = SavedDevices::user() else {
            return Ok(None);
        };
        let mut unsuitable = None;
        for saved in list.load()? {
            match saved.find() {
                Ok(device) if device.supports(self.precision) => return Ok(Some(device)),
                Ok(device) => unsuitable = unsuitable.or(Some(device)),
                Err(gone) => {
                    remark("warning", &gone);
                    warnings.push(gone.to_string());
                }
            }
        }
        Ok(unsuitable)
    }
}

pub fn open_device(device: &Device, precision: Precision) -> smc::Result<OpenCl> {
    device.require(precision)?;
    Ok(OpenCl::new(device)?.with_precision(precision))
}

fn from_environment() -> Result<Option<Backend>> {
    let text = env::var_os(VARIABLE).filter(|text| !text.is_empty());
    let backend = text.map(|text| text.to_string_lossy().parse()).transpose();
    backend.map_err(|reason| Failure::usage(format_args!("{VARIABLE}: {reason}")))
}

impl FromStr for Backend {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, selector) = text
            .split_once(':')
            .map_or((text, None), |(name, selector)| (name, Some(selector)));
        match (name.to_lowercase().as_str(), selector) {
            ("auto", None) => Ok(Self::Auto),
            ("cpu", None) => Ok(Self::Cpu),
            ("opencl", None) => Ok(Self::OpenCl(vec![DeviceChoice::new()])),
            ("opencl", Some(list)) if list.split(',').all(|one| !one.trim().is_empty()) => {
                let choices = list.split(',').map(|one| DeviceChoice::new().selector(one));
                Ok(Self::OpenCl(choices.collect()))
            }
            _ => Err(format!(
                "`{text}` is not auto, cpu, opencl or opencl:SELECTOR"
            )),
        }
    }
}
