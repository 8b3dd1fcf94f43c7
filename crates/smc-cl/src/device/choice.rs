//! Choosing among the devices.

use std::{fmt, time::Duration};

use smc_core::{Error, Precision, Result};

use super::{Device, DeviceKind};
use crate::ClError;

/// Conditions that a device must all meet, and ways to pick from those that do.
///
/// Names match in part and in any letter case. A device that is unavailable or has no compiler
/// is never chosen.
///
/// ```no_run
/// use smc_cl::{DeviceChoice, DeviceKind};
///
/// let first_gpu = DeviceChoice::new().kind(DeviceKind::Gpu).first()?;
/// let best = DeviceChoice::new().ignore_vendor("intel").best()?;
/// # Ok::<(), smc_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DeviceChoice {
    conditions: Vec<DeviceCondition>,
    precision: Option<Precision>,
}

#[derive(Clone, Debug)]
enum DeviceCondition {
    Kind(DeviceKind),
    Index(String),
    Platform(String),
    Vendor(String),
    Name(String),
    AnyName(String),
    Not(Box<DeviceCondition>),
}

impl DeviceChoice {
    /// Any device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only devices of this kind.
    pub fn kind(self, kind: DeviceKind) -> Self {
        self.and(DeviceCondition::Kind(kind))
    }

    /// Only devices whose platform's name holds `part`.
    pub fn platform(self, part: &str) -> Self {
        self.and(DeviceCondition::Platform(part.to_owned()))
    }

    /// Only devices whose own or whose platform's vendor holds `part`.
    pub fn vendor(self, part: &str) -> Self {
        self.and(DeviceCondition::Vendor(part.to_owned()))
    }

    /// Only devices whose name holds `part`.
    pub fn name(self, part: &str) -> Self {
        self.and(DeviceCondition::Name(part.to_owned()))
    }

    /// None of the devices that [`Self::platform`] would keep.
    pub fn ignore_platform(self, part: &str) -> Self {
        self.and(DeviceCondition::Not(
            DeviceCondition::Platform(part.to_owned()).into(),
        ))
    }

    /// None of the devices that [`Self::vendor`] would keep.
    pub fn ignore_vendor(self, part: &str) -> Self {
        self.and(DeviceCondition::Not(
            DeviceCondition::Vendor(part.to_owned()).into(),
        ))
    }

    /// Only devices that match `gpu`, `cpu`, `accelerator`, an [index](Device::index) (all
    /// digits), or else part of a platform's, vendor's or device's name.
    pub fn selector(self, selector: &str) -> Self {
        let selector = selector.trim();
        self.and(match selector.to_lowercase().as_str() {
            "gpu" => DeviceCondition::Kind(DeviceKind::Gpu),
            "cpu" => DeviceCondition::Kind(DeviceKind::Cpu),
            "accelerator" => DeviceCondition::Kind(DeviceKind::Accelerator),
            text if text.bytes().all(|byte| byte.is_ascii_digit()) => {
                DeviceCondition::Index(text.into())
            }
            _ => DeviceCondition::AnyName(selector.to_owned()),
        })
    }

    /// Only devices that have this precision.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = Some(precision);
        self
    }

    /// The devices that meet the conditions, in the drivers' order. The list is never empty.
    ///
    /// # Errors
    /// [`ClError::NoMatch`], [`ClError::NoDoublePrecision`] if the precision is all that is
    /// lacking, or those of [`Device::all`].
    pub fn all(&self) -> Result<Vec<Device>> {
        self.among(&Device::all()?)
    }

    /// The first of [`Self::all`].
    pub fn first(&self) -> Result<Device> {
        Ok(self.all()?.swap_remove(0))
    }

    /// [`Self::all`], best first: GPUs before the rest, each by [`Device::estimated_flops`].
    pub fn ranked(&self) -> Result<Vec<Device>> {
        Ok(rank(self.all()?))
    }

    /// The first of [`Self::ranked`].
    pub fn best(&self) -> Result<Device> {
        Ok(self.ranked()?.swap_remove(0))
    }

    /// Each device with what `workload` returned for it: fastest first, failures last.
    ///
    /// The workload times itself, so that it can leave out opening the device and compiling.
    pub fn timed(
        &self,
        mut workload: impl FnMut(&Device) -> Result<Duration>,
    ) -> Result<Vec<(Device, Result<Duration>)>> {
        let time = |device| {
            let time = workload(&device);
            (device, time)
        };
        let mut times: Vec<_> = self.ranked()?.into_iter().map(time).collect();
        times.sort_by_key(|(_, time)| (time.is_err(), time.as_ref().ok().copied()));
        Ok(times)
    }

    /// The first of [`Self::timed`], or its error if the workload fails on every device.
    pub fn fastest(&self, workload: impl FnMut(&Device) -> Result<Duration>) -> Result<Device> {
        let (device, time) = self.timed(workload)?.swap_remove(0);
        time.map(|_| device)
    }

    fn and(mut self, condition: DeviceCondition) -> Self {
        self.conditions.push(condition);
        self
    }

    fn among(&self, devices: &[Device]) -> Result<Vec<Device>> {
        if self.conditions.iter().any(DeviceCondition::is_blank) {
            return Err(Error::setting("device selector", "it is empty"));
        }
        let mut matches = devices.to_vec();
        matches.retain(|device| {
            device.0.is_usable
                && self
                    .conditions
                    .iter()
                    .all(|condition| condition.holds(device))
        });
        let Some(first) = matches.first().cloned() else {
            return Err(self.no_match(devices).into());
        };
        if let Some(precision) = self.precision {
            matches.retain(|device| device.supports(precision));
            if matches.is_empty() {
                first.require(precision)?;
            }
        }
        Ok(matches)
    }

    fn no_match(&self, devices: &[Device]) -> ClError {
        let mut wanted: Vec<_> = self.conditions.iter().map(ToString::to_string).collect();
        if devices.iter().any(|device| !device.0.is_usable) {
            wanted.push("is available with a compiler".to_owned());
        }
        ClError::NoMatch {
            wanted: wanted.join(" and "),
            devices: devices.iter().map(ToString::to_string).collect(),
        }
    }
}

fn rank(mut devices: Vec<Device>) -> Vec<Device> {
    let is_gpu = |device: &Device| device.kind() == DeviceKind::Gpu;
    devices.sort_by(|a, b| {
        (is_gpu(b).cmp(&is_gpu(a)))
            .then(b.estimated_flops().total_cmp(&a.estimated_flops()))
            // Where PoCL offers a card too, the vendor's own driver comes first.
            .then(a.is_pocl().cmp(&b.is_pocl()))
    });
    devices
}

impl DeviceCondition {
    fn holds(&self, device: &Device) -> bool {
        let any_holds = |names: &[&str], part: &str| {
            let part = part.to_lowercase();
            names.iter().any(|name| name.to_lowercase().contains(&part))
        };
        let (platform, name) = (device.platform_name(), device.name());
        let (vendor, platform_vendor) = (device.vendor(), &device.0.platform.vendor);
        match self {
            Self::Kind(kind) => device.kind() == *kind,
            Self::Index(digits) => digits.parse() == Ok(device.index()),
            Self::Platform(part) => any_holds(&[platform], part),
            Self::Vendor(part) => any_holds(&[vendor, platform_vendor], part),
            Self::Name(part) => any_holds(&[name], part),
            Self::AnyName(part) => any_holds(&[platform, vendor, platform_vendor, name], part),
            Self::Not(condition) => !condition.holds(device),
        }
    }

    fn is_blank(&self) -> bool {
        match self {
            Self::Kind(_) => false,
            Self::Index(text)
            | Self::Platform(text)
            | Self::Vendor(text)
            | Self::Name(text)
            | Self::AnyName(text) => text.trim().is_empty(),
            Self::Not(condition) => condition.is_blank(),
        }
    }
}

impl fmt::Display for DeviceCondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kind(kind) => write!(f, "is of type {kind}"),
            Self::Index(digits) => write!(f, "has index {digits}"),
            Self::Platform(part) => write!(f, "has `{part}` in its platform's name"),
            Self::Vendor(part) => write!(f, "has `{part}` in its vendor's name"),
            Self::Name(part) => write!(f, "has `{part}` in its name"),
            Self::AnyName(part) => write!(f, "has `{part}` in its platform, vendor or name"),
            Self::Not(condition) => write!(f, "is left after ignoring each that {condition}"),
        }
    }
}
