//! Where a command runs: from its options, the environment or the saved devices.

use std::{env, num::NonZeroUsize, str::FromStr};

use smc::cl::{Device, DeviceChoice, MathOptions, OpenCl, SavedDevices};
use smc::{Cpu, Engine, Precision};

use crate::failure::{Failure, Result};
use crate::output::remark;

const VARIABLE: &str = "SMC_BACKEND";

#[derive(clap::Args)]
pub struct BackendOptions {
    /// auto, cpu, opencl or opencl:SELECTOR, where a selector is gpu, cpu, accelerator, an index from
    /// `smc devices` or part of a name [default: SMC_BACKEND, then the saved devices, then auto]
    #[arg(long)]
    backend: Option<Backend>,
    /// f64 or f32
    #[arg(long, default_value_t)]
    pub precision: Precision,
    /// Threads of the cpu backend [default: all cores]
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
    OpenCl(DeviceChoice),
    Saved(Device),
}

/// An engine, and how it came to be chosen.
pub struct Chosen {
    pub engine: Engine,
    /// The same as the engine, if that is one device.
    pub device: Option<OpenCl>,
    /// Who chose, unless the call itself did.
    pub by: Option<&'static str>,
    pub warnings: Vec<String>,
}

impl BackendOptions {
    /// Reports its warnings at once, since they may explain a failure of the run.
    pub fn choose(&self) -> Result<Chosen> {
        let mut warnings = Vec::new();
        let (backend, by) = self.wanted(&mut warnings)?;
        let (engine, device, by) = match backend {
            Backend::Auto => {
                let engine = Engine::auto_with(self.cpu()?).with_math(self.math());
                (engine, None, Some("auto"))
            }
            Backend::Cpu => (self.cpu()?.into(), None, by),
            _ => {
                let device = self.open(backend)?;
                (device.clone().into(), Some(device), by)
            }
        };
        Ok(Chosen {
            engine,
            device,
            by,
            warnings,
        })
    }

    /// For a command that needs a device: `auto` is the best one. It also gives the warnings.
    pub fn choose_device(&self) -> Result<(OpenCl, Vec<String>)> {
        let mut warnings = Vec::new();
        let (backend, _) = self.wanted(&mut warnings)?;
        Ok((self.open(backend)?, warnings))
    }

    /// A warning if the run had no use for `--math`.
    pub fn unused_math(&self, ran_on: &smc::BackendInfo) -> Option<String> {
        (ran_on.bit_identical && !self.math().is_exact())
            .then(|| "--math had no effect, since the cpu backend is always exact".to_owned())
    }

    pub fn cpu(&self) -> smc::Result<Cpu> {
        let cpu = Cpu::new().with_precision(self.precision);
        match self.threads {
            Some(threads) => cpu.with_threads(threads.get()),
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

    fn open(&self, backend: Backend) -> Result<OpenCl> {
        let device = match backend {
            Backend::Cpu => {
                return Err(Failure::usage(
                    "this needs an OpenCL device, such as `--backend opencl`, and not the cpu backend",
                ));
            }
            Backend::Auto => Device::best(self.precision)?,
            Backend::OpenCl(choice) => choice.precision(self.precision).best()?,
            Backend::Saved(device) => device,
        };
        Ok(open_device(&device, self.precision)?.with_math(self.math()))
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
            ("opencl", None) => Ok(Self::OpenCl(DeviceChoice::new())),
            ("opencl", Some(selector)) if selector.contains(',') => {
                Err("a run uses one device, so give one selector, without a comma".to_owned())
            }
            ("opencl", Some(selector)) if !selector.trim().is_empty() => {
                Ok(Self::OpenCl(DeviceChoice::new().selector(selector)))
            }
            _ => Err(format!(
                "`{text}` is not auto, cpu, opencl or opencl:SELECTOR"
            )),
        }
    }
}
