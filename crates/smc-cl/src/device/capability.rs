//! The enumerations and bit sets that describe a device, as Rust types.

use std::fmt;

use opencl3::device::{
    CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, CL_FP_DENORM, CL_FP_FMA, CL_FP_INF_NAN,
    CL_FP_ROUND_TO_INF, CL_FP_ROUND_TO_NEAREST, CL_FP_ROUND_TO_ZERO, CL_FP_SOFT_FLOAT,
};
use serde::Serialize;

use crate::runtime::query::Decode;

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's processor.
    Cpu,
    /// A dedicated accelerator.
    Accelerator,
    /// Anything else.
    Other,
}

impl Decode for DeviceKind {
    fn decode(bytes: &[u8]) -> Option<Self> {
        Some(match u64::decode(bytes)? {
            bits if bits & CL_DEVICE_TYPE_GPU != 0 => Self::Gpu,
            bits if bits & CL_DEVICE_TYPE_CPU != 0 => Self::Cpu,
            bits if bits & CL_DEVICE_TYPE_ACCELERATOR != 0 => Self::Accelerator,
            _ => Self::Other,
        })
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Accelerator => "accelerator",
            Self::Other => "other",
        })
    }
}

/// Declares a struct with one `bool` for each bit of an OpenCL bit field.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident { $($(#[$flag_doc:meta])* $flag:ident = $bit:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$flag_doc])* pub $flag: bool,)*
        }

        impl Decode for $name {
            fn decode(bytes: &[u8]) -> Option<Self> {
                let bits = u64::decode(bytes)?;
                Some(Self { $($flag: bits & $bit != 0,)* })
            }
        }
    };
}

flags! {
    /// What a device's arithmetic offers in one floating-point format.
    FloatSupport {
        /// Denormal numbers.
        denorm = CL_FP_DENORM,
        /// Infinities and NaN.
        inf_nan = CL_FP_INF_NAN,
        /// Rounding to the nearest, ties to even.
        round_to_nearest = CL_FP_ROUND_TO_NEAREST,
        /// Rounding towards zero.
        round_to_zero = CL_FP_ROUND_TO_ZERO,
        /// Rounding up and down.
        round_to_inf = CL_FP_ROUND_TO_INF,
        /// IEEE fused multiply-add.
        fma = CL_FP_FMA,
        /// The basic operations are done in software.
        soft_float = CL_FP_SOFT_FLOAT,
        /// Correctly rounded division and square root. Doubles have them whatever this says.
        correctly_rounded_divide_sqrt = CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
    }
}

impl FloatSupport {
    pub(super) fn is_ieee(self) -> bool {
        self.denorm && self.inf_nan && self.round_to_nearest && self.fma
    }
}
