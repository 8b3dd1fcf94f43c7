//! What can go wrong in OpenCL.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, error_text,
};

/// Why an OpenCL operation failed.
///
/// It reaches callers inside [`smc_core::Error::Backend`]; [`ClError::find`] gets it back.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClError {
    /// The OpenCL loader is not installed.
    #[error(
        "the OpenCL library could not be loaded; install your GPU's driver and an OpenCL loader \
         (Debian: ocl-icd-libopencl1), or use the cpu backend"
    )]
    NoLibrary,

    /// A driver's threads and its hold on a device do not survive a fork.
    #[error(
        "this process was forked from one that had loaded OpenCL, which cannot be used in both; spawn workers instead, or use the cpu backend"
    )]
    Forked,

    /// The loader is installed, but no driver is.
    #[error(
        "the OpenCL library found no platform; install your GPU's OpenCL driver \
         (or PoCL, which runs on the CPU), or use the cpu backend"
    )]
    NoPlatform,

    /// Drivers are installed, but none offers a device.
    #[error(
        "no OpenCL platform offers a device (found: {}); check that the driver suits your \
         hardware and that you have permission to use it, or use the cpu backend",
        platforms.join("; ")
    )]
    #[non_exhaustive]
    NoDevice {
        /// Each platform's name, with its failure if it had one.
        platforms: Vec<String>,
    },

    /// There are devices, but none is what was asked for.
    #[error("no OpenCL device {wanted}; the devices are: {}", devices.join("; "))]
    #[non_exhaustive]
    NoMatch {
        /// What was asked for.
        wanted: String,
        /// The devices that there are.
        devices: Vec<String>,
    },

    /// Double precision was asked of a device without it.
    #[error(
        "{device} has no double precision; ask for precision f32, or use another device or the \
         cpu backend"
    )]
    #[non_exhaustive]
    NoDoublePrecision {
        /// The device's name.
        device: String,
    },

    /// The device falls short of what smc, or this model, needs.
    #[error("{device} cannot do this run: {reason}; use another device or the cpu backend")]
    #[non_exhaustive]
    Unsuitable {
        /// The device's name.
        device: String,
        /// What it lacks.
        reason: String,
    },

    /// A saved device is no longer on this machine.
    #[error(
        "the saved device {device} has gone; check its driver, or change the list with \
         `smc devices use` or `smc devices forget`"
    )]
    #[non_exhaustive]
    Gone {
        /// The device's name and platform.
        device: String,
    },

    /// The list of saved devices or the program cache could not be read or changed.
    #[error("{}: {reason}", path.display())]
    #[non_exhaustive]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong.
        reason: String,
    },

    /// The driver refused a call.
    #[error("{call} failed with {name} ({code}){}", advice(*code))]
    #[non_exhaustive]
    Call {
        /// The OpenCL function.
        call: &'static str,
        /// Its error code.
        code: i32,
        /// The code's name, such as `CL_OUT_OF_RESOURCES`.
        name: &'static str,
    },

    /// A program did not compile.
    #[error("clBuildProgram failed on {device} with {name} ({code}):\n{log}")]
    #[non_exhaustive]
    Build {
        /// The device's name.
        device: String,
        /// The error code.
        code: i32,
        /// The code's name, such as `CL_BUILD_PROGRAM_FAILURE`.
        name: &'static str,
        /// What the compiler said.
        log: String,
    },

    /// A kernel's arguments or launch sizes do not suit it.
    #[error("kernel `{kernel}`: {reason}")]
    #[non_exhaustive]
    Kernel {
        /// The kernel's name.
        kernel: String,
        /// What is wrong.
        reason: String,
    },
}

impl ClError {
    /// The OpenCL error inside `error`, if that is what it holds.
    pub fn find(error: &smc_core::Error) -> Option<&Self> {
        match error {
            smc_core::Error::Backend(inner) => inner.downcast_ref(),
            _ => None,
        }
    }

    pub(crate) fn file(path: &Path, reason: impl fmt::Display) -> Self {
        let (path, reason) = (path.to_owned(), reason.to_string());
        Self::File { path, reason }
    }

    pub(crate) fn unsuitable(device: &crate::Device, reason: String) -> Self {
        let device = device.name().to_owned();
        Self::Unsuitable { device, reason }
    }

    pub(crate) fn call(call: &'static str, code: i32) -> Self {
        let name = error_text(code);
        Self::Call { call, code, name }
    }
}

fn advice(code: i32) -> &'static str {
    match code {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => {
            "; memory ran out, so ask for less or stop other programs that use the device"
        }
        CL_OUT_OF_RESOURCES => {
            "; memory ran out, or a kernel overran a buffer or the driver's time limit, and the \
             device must be opened again"
        }
        _ => "",
    }
}

impl From<ClError> for smc_core::Error {
    fn from(error: ClError) -> Self {
        Self::Backend(Box::new(error))
    }
}

/// Names the call behind a bare error code.
pub(crate) trait During<T> {
    fn during(self, call: &'static str) -> Result<T, ClError>;
}

impl<T> During<T> for Result<T, i32> {
    fn during(self, call: &'static str) -> Result<T, ClError> {
        self.map_err(|code| ClError::call(call, code))
    }
}
