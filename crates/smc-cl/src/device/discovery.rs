//! The one enumeration of platforms and devices that a process makes.

use std::sync::{Arc, Once, OnceLock};

use opencl3::device::*;
use opencl3::error_codes::{
    CL_PLATFORM_NOT_FOUND_KHR, DLOPEN_FUNCTION_NOT_AVAILABLE, DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::platform::platform::{CL_PLATFORM_NAME, CL_PLATFORM_VENDOR, get_platform_ids};

use super::{Device, DeviceKind, FloatSupport};
use crate::runtime::signals::keeping_signal_handlers;
use crate::runtime::{ClError, During, Id, query::QuerySubject, room};

#[derive(Clone)]
pub(super) struct Platform {
    pub id: Id,
    pub name: String,
    pub vendor: String,
}

/// What choosing and using a device needs to know. Only a device that cannot say is left out.
pub(super) struct Facts {
    pub id: Id,
    pub index: usize,
    pub platform: Platform,
    pub name: String,
    pub vendor: String,
    pub vendor_id: u32,
    pub kind: DeviceKind,
    /// Whether it is available and has a compiler.
    pub is_usable: bool,
    pub single: FloatSupport,
    pub double: Option<FloatSupport>,
    pub global_memory: u64,
    pub largest_allocation: u64,
    pub constant_memory: u64,
    pub local_memory: u64,
    pub max_work_items: usize,
    pub compute_units: u32,
    pub megahertz: u32,
    pub float_lanes: u32,
    /// The major and minor version of OpenCL C, if the driver gives them in the standard form.
    pub language: Option<(u32, u32)>,
    /// Done once the driver's compiler has run.
    pub first_compilation: Once,
}

pub(super) fn devices() -> smc_core::Result<&'static [Device]> {
    static LOADED_BY: OnceLock<u32> = OnceLock::new();
    // Threads that enumerate PoCL for the first time together get half-made devices.
    static DEVICES: OnceLock<Result<Vec<Device>, ClError>> = OnceLock::new();
    if DEVICES.get().is_none() {
        room::check_for_drivers()?;
    }
    let loader = *LOADED_BY.get_or_init(std::process::id);
    let devices = DEVICES
        .get_or_init(enumerate)
        .as_deref()
        .map_err(Clone::clone)?;
    Ok((loader == std::process::id())
        .then_some(devices)
        .ok_or(ClError::Forked)?)
}

fn enumerate() -> Result<Vec<Device>, ClError> {
    let ids = match keeping_signal_handlers(get_platform_ids) {
        Err(DLOPEN_RUNTIME_LOAD_FAILED | DLOPEN_FUNCTION_NOT_AVAILABLE) => {
            return Err(ClError::NoLibrary);
        }
        Err(CL_PLATFORM_NOT_FOUND_KHR) => Vec::new(),
        other => other.during("clGetPlatformIDs")?,
    };
    if ids.is_empty() {
        return Err(ClError::NoPlatform);
    }
    let mut devices = Vec::new();
    let mut platforms = Vec::new();
    // One broken driver must not hide the devices of the others.
    for id in ids {
        platforms.push(match Platform::query(Id(id)) {
            Ok(platform) => match platform.add_devices(&mut devices) {
                Ok(()) => platform.name,
                Err(error) => format!("{}, where {error}", platform.name),
            },
            Err(error) => format!("a platform where {error}"),
        });
    }
    if devices.is_empty() {
        return Err(ClError::NoDevice { platforms });
    }
    Ok(devices)
}

impl Platform {
    fn query(id: Id) -> Result<Self, ClError> {
        Ok(Self {
            id,
            name: QuerySubject::Platform(id).ask(CL_PLATFORM_NAME)?,
            vendor: QuerySubject::Platform(id).ask(CL_PLATFORM_VENDOR)?,
        })
    }

    /// Adds every device that answers, and returns the failure of the last that does not.
    fn add_devices(&self, devices: &mut Vec<Device>) -> Result<(), ClError> {
        let mut outcome = Ok(());
        let ids = keeping_signal_handlers(|| get_device_ids(self.id.0, CL_DEVICE_TYPE_ALL));
        for id in ids.during("clGetDeviceIDs")? {
            match Facts::query(Id(id), devices.len(), self) {
                Ok(facts) => devices.push(Device(Arc::new(facts))),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }
}

impl Facts {
    fn query(id: Id, index: usize, platform: &Platform) -> Result<Self, ClError> {
        let device = QuerySubject::Device(id);
        let extensions: Vec<String> = device.ask(CL_DEVICE_EXTENSIONS)?;
        let has_fp64 = extensions.iter().any(|name| name == "cl_khr_fp64");
        let double = device.ask(CL_DEVICE_DOUBLE_FP_CONFIG).ok();
        let work_items: Vec<usize> = device.ask(CL_DEVICE_MAX_WORK_ITEM_SIZES)?;
        Ok(Self {
            id,
            index,
            platform: platform.clone(),
            name: device.ask(CL_DEVICE_NAME)?,
            vendor: device.ask(CL_DEVICE_VENDOR)?,
            vendor_id: device.ask(CL_DEVICE_VENDOR_ID)?,
            kind: device.ask(CL_DEVICE_TYPE)?,
            is_usable: device.ask(CL_DEVICE_AVAILABLE)?
                && device.ask(CL_DEVICE_COMPILER_AVAILABLE)?,
            single: device.ask(CL_DEVICE_SINGLE_FP_CONFIG)?,
            double: double.filter(|flags| has_fp64 && *flags != FloatSupport::default()),
            global_memory: device.ask(CL_DEVICE_GLOBAL_MEM_SIZE)?,
            largest_allocation: device.ask(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            constant_memory: device.ask(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?,
            local_memory: device.ask(CL_DEVICE_LOCAL_MEM_SIZE)?,
            max_work_items: (work_items.first().copied().unwrap_or(1))
                .min(device.ask(CL_DEVICE_MAX_WORK_GROUP_SIZE)?),
            compute_units: device.ask(CL_DEVICE_MAX_COMPUTE_UNITS)?,
            megahertz: device.ask(CL_DEVICE_MAX_CLOCK_FREQUENCY)?,
            float_lanes: device.ask(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)?,
            language: (device.ask::<String>(CL_DEVICE_OPENCL_C_VERSION).ok())
                .and_then(|text| language_version(&text)),
            first_compilation: Once::new(),
        })
    }
}

/// From `OpenCL C 1.2` and whatever the vendor adds.
fn language_version(text: &str) -> Option<(u32, u32)> {
    let number = text.strip_prefix("OpenCL C ")?.split_whitespace().next()?;
    let (major, minor) = number.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
