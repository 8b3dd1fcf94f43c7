//! Typed values from the bytes that the `clGet*Info` calls return.

use opencl3::error_codes::CL_INVALID_VALUE;
use opencl3::{context::context, device, kernel, platform::platform, program};

use super::{ClError, During, Id};

/// A value that the driver can report.
pub(crate) trait Decode: Sized {
    /// The value to take if the driver does not answer, where that is no error.
    const UNANSWERED: Option<Self> = None;

    fn decode(bytes: &[u8]) -> Option<Self>;
}

impl<T: Decode> Decode for Option<T> {
    const UNANSWERED: Option<Self> = Some(None);

    fn decode(bytes: &[u8]) -> Option<Self> {
        T::decode(bytes).map(Some)
    }
}

macro_rules! decode_numbers {
    ($($number:ty),*) => {$(
        impl Decode for $number {
            fn decode(bytes: &[u8]) -> Option<Self> {
                bytes.try_into().ok().map(Self::from_ne_bytes)
            }
        }
    )*};
}
decode_numbers!(u32, u64, usize);

impl Decode for bool {
    fn decode(bytes: &[u8]) -> Option<Self> {
        u32::decode(bytes).map(|flag| flag != 0)
    }
}

impl Decode for String {
    fn decode(bytes: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(bytes);
        Some(text.trim_end_matches('\0').trim().to_owned())
    }
}

/// Extensions are separated by spaces, kernel names by semicolons.
impl Decode for Vec<String> {
    fn decode(bytes: &[u8]) -> Option<Self> {
        let text = String::decode(bytes)?;
        let words = text.split([' ', ';']).filter(|word| !word.is_empty());
        Some(words.map(str::to_owned).collect())
    }
}

impl Decode for Vec<usize> {
    fn decode(bytes: &[u8]) -> Option<Self> {
        bytes
            .chunks(size_of::<usize>())
            .map(usize::decode)
            .collect()
    }
}

/// What a question is about. Each `Id` must name a live object of its kind.
#[derive(Clone, Copy)]
pub(crate) enum QuerySubject {
    Platform(Id),
    Device(Id),
    Context(Id),
    Program(Id),
    Build { program: Id, device: Id },
    Kernel(Id),
    Argument { kernel: Id, index: u32 },
    WorkGroup { kernel: Id, device: Id },
}

impl QuerySubject {
    pub fn ask<T: Decode>(self, name: u32) -> Result<T, ClError> {
        let (call, bytes) = match self {
            Self::Platform(id) => ("clGetPlatformInfo", platform::get_platform_data(id.0, name)),
            Self::Device(id) => ("clGetDeviceInfo", device::get_device_data(id.0, name)),
            Self::Context(id) => ("clGetContextInfo", context::get_context_data(id.0, name)),
            Self::Program(id) => ("clGetProgramInfo", program::get_program_data(id.0, name)),
            Self::Build { program, device } => (
                "clGetProgramBuildInfo",
                program::get_program_build_data(program.0, device.0, name),
            ),
            Self::Kernel(id) => ("clGetKernelInfo", kernel::get_kernel_data(id.0, name)),
            Self::Argument { kernel, index } => (
                "clGetKernelArgInfo",
                kernel::get_kernel_arg_data(kernel.0, index, name),
            ),
            Self::WorkGroup { kernel, device } => (
                "clGetKernelWorkGroupInfo",
                kernel::get_kernel_work_group_data(kernel.0, device.0, name),
            ),
        };
        bytes
            .and_then(|bytes| T::decode(&bytes).ok_or(CL_INVALID_VALUE))
            .or_else(|code| T::UNANSWERED.ok_or(code))
            .during(call)
    }
}
