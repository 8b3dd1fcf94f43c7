//! Where a command runs: from its options, the environment or the saved devices.

use std::{env, num::NonZeroUsize, str::FromStr};

use smc::cl::{Device, DeviceChoice, SavedDevices};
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
}

#[derive(Clone)]
enum Backend {
    Auto,
    Cpu,
    OpenCl(DeviceChoice),
}

/// An engine, and how it came to be chosen.
pub struct Chosen {
    pub engine: Engine,
    /// Who chose, unless the call itself did.
    pub by: Option<&'static str>,
    pub warnings: Vec<String>,
}

impl BackendOptions {
    /// Reports its warnings at once, since they may explain a failure of the run.
    pub fn choose(&self) -> Result<Chosen> {
        let mut warnings = Vec::new();
        let (engine, by) = if let Some(backend) = &self.backend {
            self.open(backend, None)?
        } else if let Some(backend) = from_environment()? {
            self.open(&backend, Some(VARIABLE))?
        } else if let Some(device) = self.saved_device(&mut warnings)? {
            (
                open_device(&device, self.precision)?,
                Some("the saved devices"),
            )
        } else {
            self.open(&Backend::Auto, None)?
        };
        Ok(Chosen {
            engine,
            by,
            warnings,
        })
    }

    fn open(
        &self,
        backend: &Backend,
        by: Option<&'static str>,
    ) -> Result<(Engine, Option<&'static str>)> {
        Ok(match backend {
            Backend::Auto => (Engine::auto_with(self.cpu()?), Some("auto")),
            Backend::Cpu => (self.cpu()?.into(), by),
            Backend::OpenCl(choice) => {
                let device = choice.clone().precision(self.precision).best()?;
                (open_device(&device, self.precision)?, by)
            }
        })
    }

    fn cpu(&self) -> smc::Result<Cpu> {
        let cpu = Cpu::new().with_precision(self.precision);
        match self.threads {
            Some(threads) => cpu.with_threads(threads.get()),
            None => Ok(cpu),
        }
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

pub fn open_device(device: &Device, precision: Precision) -> smc::Result<Engine> {
    device.require(precision)?;
    Ok(Engine::opencl(device)?.with_precision(precision))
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
