//! The ordered list of devices that a user has chosen to keep.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};
use smc_core::Result;

use super::Device;
use crate::runtime::{ClError, folders};

const VERSION: u32 = 1;

/// The part of the file that every version has.
#[derive(Deserialize)]
struct DeviceListHeader {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    devices: Vec<SavedDevice>,
}

/// A device as the list remembers it: by name, since indices change as drivers come and go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SavedDevice {
    /// Its platform's name.
    pub platform: String,
    /// Its name.
    pub name: String,
    /// Its position, from 0, among devices with the same two names.
    pub ordinal: usize,
}

impl SavedDevice {
    fn of(device: &Device) -> Result<Self> {
        let mut saved = Self {
            platform: device.platform_name().to_owned(),
            name: device.name().to_owned(),
            ordinal: 0,
        };
        let earlier = Device::all()?.into_iter().take(device.index());
        saved.ordinal = earlier.filter(|other| saved.names(other)).count();
        Ok(saved)
    }

    /// The device itself.
    ///
    /// # Errors
    /// [`ClError::Gone`] if it is not here, also when OpenCL is not.
    pub fn find(&self) -> Result<Device> {
        let devices = match Device::all() {
            Err(error @ smc_core::Error::Memory { .. }) => return Err(error),
            found => found.unwrap_or_default(),
        };
        let mut namesakes = devices.into_iter().filter(|device| self.names(device));
        let device = self.to_string();
        Ok(namesakes
            .nth(self.ordinal)
            .ok_or(ClError::Gone { device })?)
    }

    fn names(&self, device: &Device) -> bool {
        self.platform == device.platform_name() && self.name == device.name()
    }
}

impl fmt::Display for SavedDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if self.ordinal > 0 {
            write!(f, " #{}", self.ordinal.saturating_add(1))?;
        }
        write!(f, " ({})", self.platform)
    }
}

/// The file that holds a list of devices, in order of preference. Reading it loads no OpenCL.
#[derive(Clone, Debug)]
pub struct SavedDevices {
    path: PathBuf,
}

impl SavedDevices {
    /// The list in the user's configuration folder: `$XDG_CONFIG_HOME/smc/devices.json` on Linux.
    pub fn user() -> Result<Self> {
        Ok(Self::at(folders::configuration()?.join("devices.json")))
    }

    /// The list in the file at `path`.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The list, which is empty if there is no file.
    pub fn load(&self) -> Result<Vec<SavedDevice>> {
        use io::ErrorKind::{NotADirectory, NotFound};
        let bytes = match fs::read(&self.path) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(Vec::new()),
            other => other.map_err(|error| self.error(error))?,
        };
        let damaged = |error| {
            self.error(format_args!(
                "this is no list of devices ({error}); remove it with `smc devices forget`"
            ))
        };
        let DeviceListHeader { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if version != VERSION {
            return Err(self
                .error(format_args!(
                    "the list has version {version}, but this smc reads version {VERSION}; \
                 update smc, or remove the list with `smc devices forget`"
                ))
                .into());
        }
        Ok(serde_json::from_slice::<Contents>(&bytes)
            .map_err(damaged)?
            .devices)
    }

    /// Replaces the list. A device given twice keeps its first place.
    pub fn save(&self, devices: &[Device]) -> Result<()> {
        let mut contents = Contents {
            version: VERSION,
            devices: Vec::new(),
        };
        for device in devices {
            let saved = SavedDevice::of(device)?;
            if !contents.devices.contains(&saved) {
                contents.devices.push(saved);
            }
        }
        let text = serde_json::to_string_pretty(&contents).map_err(|error| self.error(error))?;
        let written = folders::replace_file(&self.path, (text + "\n").as_bytes());
        Ok(written.map_err(|error| self.error(error))?)
    }

    /// Removes the file, and returns whether there was one.
    pub fn forget(&self) -> Result<bool> {
        Ok(folders::remove_file(&self.path).map_err(|error| self.error(error))?)
    }

    fn error(&self, reason: impl fmt::Display) -> ClError {
        ClError::file(&self.path, reason)
    }
}
