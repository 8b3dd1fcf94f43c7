//! Where a command runs: from its options, the environment or the saved devices.

use std::{env, num::NonZeroUsize, str::FromStr};

use smc::cl::{Device, DeviceChoice, MathOptions, OpenCl, SavedDevices};
use smc::{Cpu, Engine, Precision};

use crate::failure::{Failure, Result};
use crate::ranks::remark;
use crate::ranks::{self, NodeShare};

const VARIABLE: &str = "SMC_BACKEND";

#[derive(clap::Args)]
#[command(next_help_heading = "Where it runs")]
pub struct BackendOptions {
    /// auto, cpu, opencl or opencl:SELECTOR, where a selector is gpu, cpu, accelerator, an index from
    /// the `devices` list or part of a name; several, with commas between, share the work
    /// (default: SMC_BACKEND, then the saved devices, then auto)
    #[arg(long)]
    backend: Option<Backend>,
    /// f64 or f32
    #[arg(long, default_value_t)]
    pub precision: Precision,
    /// Threads of the cpu backend (default: all cores, shared among any MPI ranks)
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
    /// In order of preference.
    Saved(Vec<Device>),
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
        ranks::check_launcher()?;
        let mut chosen = self.choose_at(ranks::place())?;
        chosen.engine = ranks::share(chosen.engine);
        Ok(chosen)
    }

    /// The same, for a command that the first rank runs alone.
    pub fn choose_alone(&self) -> Result<Chosen> {
        ranks::check_launcher()?;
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

    fn choose_at(&self, place: Option<NodeShare>) -> Result<Chosen> {
        let mut warnings = Vec::new();
        let (backend, by) = self.wanted(&mut warnings)?;
        let (engine, device, by) = match backend {
            Backend::Auto => {
                let engine = Engine::auto_with(self.cpu_at(place)?).with_math(self.math());
                (engine, None, Some("auto"))
            }
            Backend::Cpu => (self.cpu_at(place)?.into(), None, by),
            _ => {
                let devices = match place {
                    Some(place) => vec![self.device_at(backend, place)?],
                    None => self.devices(backend)?,
                };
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

    /// Warnings if the GPU could not do the run, or the run had no use for `--math`.
    pub fn warnings(&self, ran_on: &smc::BackendInfo) -> Vec<String> {
        let fallback = (ran_on.fallback_reason.as_ref())
            .map(|reason| format!("auto took the CPU in place of the GPU: {reason}"));
        let unused_math = (ran_on.bit_identical && !self.math().is_exact())
            .then(|| "--math had no effect, since the cpu backend is always exact".to_owned());
        fallback.into_iter().chain(unused_math).collect()
    }

    pub fn cpu(&self) -> smc::Result<Cpu> {
        self.cpu_at(None)
    }

    fn cpu_at(&self, place: Option<NodeShare>) -> smc::Result<Cpu> {
        let share = place.map(|place| place.threads);
        let cpu = Cpu::new().with_precision(self.precision);
        match self.threads.map(NonZeroUsize::get).or(share) {
            Some(threads) => cpu.with_threads(threads),
            // The threads take address space, which every check of memory must see.
            None => cpu.start_threads().map(|()| cpu),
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
        } else if let devices @ [_, ..] = &self.saved_devices(warnings)?[..] {
            (Backend::Saved(devices.to_vec()), Some("the saved devices"))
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
            Backend::Saved(devices) => return Ok(devices[..1].to_vec()),
        };
        let mut taken = Vec::<Device>::new();
        for choice in choices
            .into_iter()
            .map(|choice| choice.precision(self.precision))
        {
            let best = choice.best()?;
            let is_free = |one: &Device| taken.iter().all(|other| other.index() != one.index());
            taken.push(choice.ranked()?.into_iter().find(is_free).unwrap_or(best));
        }
        Ok(taken)
    }

    /// A machine's ranks take in turn the devices that several selectors name, or else the first
    /// choice and its peers: those of its kind on its platform.
    fn device_at(&self, backend: Backend, place: NodeShare) -> Result<Device> {
        let peers = |mut devices: Vec<Device>| {
            let first = devices[0].clone();
            devices.retain(|device| {
                (device.kind(), device.platform_name()) == (first.kind(), first.platform_name())
            });
            devices
        };
        let mut devices = match backend {
            Backend::OpenCl(choices) if choices.len() == 1 => {
                peers(choices[0].clone().precision(self.precision).ranked()?)
            }
            Backend::Saved(devices) => peers(devices),
            several => self.devices(several)?,
        };
        Ok(devices.swap_remove(place.on_node % devices.len()))
    }

    fn open(&self, device: &Device) -> Result<OpenCl> {
        Ok(open_device(device, self.precision)?.with_math(self.math()))
    }

    /// Those that are here and have the precision; failing that, the first that is here.
    fn saved_devices(&self, warnings: &mut Vec<String>) -> Result<Vec<Device>> {
        // Without a home folder, nothing can have been saved.
        let Ok(list) = SavedDevices::user() else {
            return Ok(Vec::new());
        };
        let (mut suitable, mut unsuitable) = (Vec::new(), None);
        for saved in list.load()? {
            match saved.find() {
                Ok(device) if device.supports(self.precision) => suitable.push(device),
                Ok(device) => unsuitable = unsuitable.or(Some(device)),
                Err(gone) if suitable.is_empty() => {
                    remark("warning", &gone);
                    warnings.push(gone.to_string());
                }
                Err(_) => {}
            }
        }
        if suitable.is_empty() {
            suitable.extend(unsuitable);
        }
        Ok(suitable)
    }
}

/// The engine that `--backend`, `--precision` and `--math` would give, for a caller that runs in a thread pool of its own.
pub fn engine_named(
    backend: Option<&str>,
    precision: Precision,
    math: Option<MathOptions>,
) -> smc::Result<Engine> {
    let invalid = |reason: String| smc::Error::setting("backend", reason);
    let options = BackendOptions {
        backend: backend.map(str::parse).transpose().map_err(invalid)?,
        threads: None,
        precision,
        math,
    };
    match options.choose_at(None) {
        Ok(chosen) => Ok(chosen.engine),
        Err(Failure::Run(error)) => Err(error),
        Err(failure) => Err(invalid(failure.to_string())),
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
