//! The OpenCL devices of this machine: finding, describing and choosing them.

mod capability;
mod choice;
mod discovery;
mod driver;
mod info;
mod saved;

use std::{fmt, sync::Arc};

use smc_core::{Precision, Result};

pub use capability::{
    CacheKind, DeviceKind, ExecutionSupport, FloatSupport, LocalMemoryKind, QueueSupport,
};
pub use choice::DeviceChoice;
use discovery::Facts;
pub use info::{DeviceInfo, PlatformInfo};
pub use saved::{SavedDevice, SavedDevices};

use crate::backend::GROUP_SIZE;
use crate::runtime::{ClError, Id, query::QuerySubject};

/// An OpenCL device. Open it with a [`Manager`](crate::Manager).
#[derive(Clone)]
pub struct Device(Arc<Facts>);

impl Device {
    /// Every device of every platform, in the drivers' order. The list is never empty.
    ///
    /// The first call in a process loads OpenCL, and later calls give the same answer.
    ///
    /// # Errors
    /// [`ClError::NoLibrary`], [`ClError::NoPlatform`] or [`ClError::NoDevice`]; or
    /// [`Memory`](smc_core::Error::Memory) if `ulimit` leaves the drivers no room.
    pub fn all() -> Result<Vec<Self>> {
        Ok(discovery::devices()?.to_vec())
    }

    /// The [best](DeviceChoice::ranked) device that matches a [selector](DeviceChoice::selector).
    pub fn select(selector: &str) -> Result<Self> {
        DeviceChoice::new().selector(selector).best()
    }

    /// The [best](DeviceChoice::ranked) device that has `precision`: a GPU, if any has it.
    pub fn best(precision: Precision) -> Result<Self> {
        DeviceChoice::new().precision(precision).best()
    }

    /// The best GPU that has `precision`, if there is OpenCL and such a GPU.
    pub fn best_gpu(precision: Precision) -> Option<Self> {
        let gpus = DeviceChoice::new().kind(DeviceKind::Gpu);
        gpus.precision(precision).best().ok()
    }

    /// Its position in [`Device::all`].
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its maker's name.
    pub fn vendor(&self) -> &str {
        &self.0.vendor
    }

    /// The name of the platform, or driver, that offers it.
    pub fn platform_name(&self) -> &str {
        &self.0.platform.name
    }

    /// What sort of processor it is.
    pub fn kind(&self) -> DeviceKind {
        self.0.kind
    }

    /// Whether it can compute in `precision`.
    pub fn supports(&self, precision: Precision) -> bool {
        precision == Precision::F32 || self.0.double.is_some()
    }

    /// Refuses a precision that the device lacks, with [`ClError::NoDoublePrecision`].
    pub fn require(&self, precision: Precision) -> Result<()> {
        if self.supports(precision) {
            return Ok(());
        }
        let device = self.name().to_owned();
        Err(ClError::NoDoublePrecision { device }.into())
    }

    /// Refuses a device that cannot run smc's own kernels, with [`ClError::Unsuitable`].
    pub(crate) fn require_kernels(&self) -> Result<()> {
        let reason = match (self.0.language, self.max_work_items()) {
            (Some((major, minor)), _) if (major, minor) < (1, 2) => {
                format!("it has OpenCL C {major}.{minor}, but smc needs 1.2")
            }
            (_, items @ ..GROUP_SIZE) => {
                format!("its work-groups hold {items} items, but smc needs {GROUP_SIZE}")
            }
            _ => return Ok(()),
        };
        Err(ClError::unsuitable(self, reason).into())
    }

    /// Whether its arithmetic in `precision` can give the same bits as the CPU's.
    ///
    /// That takes IEEE fma, denormals, infinities and NaN, rounding to nearest, and correctly
    /// rounded division and square root. In f32 the last needs the build option
    /// `-cl-fp32-correctly-rounded-divide-sqrt`, which only such a device accepts. Nor may the
    /// environment give the driver a build option that could change a result.
    pub fn is_exact(&self, precision: Precision) -> bool {
        let is_ieee = match precision {
            Precision::F32 => {
                self.0.single.is_ieee() && self.0.single.correctly_rounded_divide_sqrt
            }
            // OpenCL demands correct rounding of doubles, so drivers need not set that flag.
            Precision::F64 => self.0.double.is_some_and(FloatSupport::is_ieee),
        };
        is_ieee && self.has_exact_environment()
    }

    /// Its memory, in bytes.
    pub fn global_memory(&self) -> u64 {
        self.0.global_memory
    }

    /// The size limit of one buffer, in bytes.
    pub fn largest_allocation(&self) -> u64 {
        self.0.largest_allocation
    }

    /// The size limit of `__constant` data, in bytes.
    pub fn constant_memory(&self) -> u64 {
        self.0.constant_memory
    }

    /// The `__local` memory of one work-group, in bytes.
    pub fn local_memory(&self) -> u64 {
        self.0.local_memory
    }

    /// The number of its cores or multiprocessors.
    pub fn compute_units(&self) -> usize {
        self.0.compute_units as usize
    }

    /// A rough peak of f32 operations a second: 2 × compute units × lanes × clock.
    ///
    /// OpenCL does not report a GPU's lanes, so they are taken from its vendor's usual design.
    pub fn estimated_flops(&self) -> f64 {
        const NVIDIA: u32 = 0x10de;
        const AMD: u32 = 0x1002;
        const INTEL: u32 = 0x8086;
        let lanes = match (self.kind(), self.0.vendor_id) {
            (DeviceKind::Gpu, NVIDIA) => 128,
            (DeviceKind::Gpu, AMD) => 64,
            (DeviceKind::Gpu, INTEL) => 8,
            (DeviceKind::Gpu, _) => 16,
            _ => self.0.float_lanes.max(1),
        };
        let hertz = f64::from(self.0.megahertz) * 1e6;
        2.0 * f64::from(self.0.compute_units) * f64::from(lanes) * hertz
    }

    /// Everything that the driver says of it.
    pub fn info(&self) -> Result<DeviceInfo> {
        Ok(DeviceInfo::query(QuerySubject::Device(self.id()))?)
    }

    /// What the driver says of its platform.
    pub fn platform_info(&self) -> Result<PlatformInfo> {
        Ok(PlatformInfo::query(QuerySubject::Platform(
            self.platform_id(),
        ))?)
    }

    pub(crate) fn id(&self) -> Id {
        self.0.id
    }

    pub(crate) fn platform_id(&self) -> Id {
        self.0.platform.id
    }

    /// The largest one-dimensional work-group.
    pub(crate) fn max_work_items(&self) -> usize {
        self.0.max_work_items
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.index() == other.index()
    }
}

impl Eq for Device {}

/// As in `1: NVIDIA H100 (gpu, NVIDIA CUDA)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (index, name, kind) = (self.index(), self.name(), self.kind());
        write!(f, "{index}: {name} ({kind}, {})", self.platform_name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device {self}")
    }
}
