//! What is particular to one vendor's driver.

use std::env;

use opencl3::device::{CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV};

use super::{Device, DeviceKind};
use crate::runtime::query::QuerySubject;
use crate::runtime::signals::keeping_signal_handlers;

const POCL: &str = "Portable Computing Language";
const NVIDIA: &str = "NVIDIA CUDA";

/// How a platform's name starts, and the variables whose options its driver adds to every build.
const OPTION_VARIABLES: [(&str, &[&str]); 5] = [
    (POCL, &["POCL_EXTRA_BUILD_FLAGS"]),
    (
        "AMD",
        &[
            "AMD_OCL_BUILD_OPTIONS",
            "AMD_OCL_BUILD_OPTIONS_APPEND",
            "AMD_OCL_LINK_OPTIONS",
            "AMD_OCL_LINK_OPTIONS_APPEND",
        ],
    ),
    (
        "Clover",
        &[
            "CLOVER_EXTRA_BUILD_OPTIONS",
            "CLOVER_EXTRA_COMPILE_OPTIONS",
            "CLOVER_EXTRA_LINK_OPTIONS",
        ],
    ),
    (
        "Intel",
        &["InjectApiBuildOptions", "InjectInternalBuildOptions"],
    ),
    ("Oclgrind", &["OCLGRIND_BUILD_OPTIONS"]),
];

/// Options that are known to change no result. Any other might.
const EXACT_OPTIONS: [&str; 6] = [
    "-cl-opt-disable",
    "-cl-kernel-arg-info",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-g",
    "-w",
    "-Werror",
];

impl Device {
    pub(crate) fn is_pocl(&self) -> bool {
        self.platform_name() == POCL
    }

    /// Whether its compiler takes the instructions of `warps.cl`, and a cap on registers. PoCL's
    /// CUDA backend gives a compute capability too, but has another compiler.
    pub(crate) fn has_warp_reductions(&self) -> bool {
        let major =
            || QuerySubject::Device(self.id()).ask::<u32>(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
        self.platform_name() == NVIDIA && major().is_ok_and(|major| major >= 8)
    }

    /// Whether the driver may end a long launch. Only NVIDIA's says, so any other GPU's may.
    pub(crate) fn may_have_watchdog(&self) -> bool {
        let answer = QuerySubject::Device(self.id()).ask(CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV);
        answer.unwrap_or(self.kind() == DeviceKind::Gpu)
    }

    /// The build options that its driver takes from the environment, with spaces between.
    pub(crate) fn environment_options(&self) -> String {
        let variables = (OPTION_VARIABLES.iter())
            .filter(|(platform, _)| self.platform_name().starts_with(platform))
            .flat_map(|(_, variables)| *variables);
        let values = variables.filter_map(env::var_os);
        Vec::from_iter(values.map(|value| value.to_string_lossy().into_owned())).join(" ")
    }

    pub(super) fn has_exact_environment(&self) -> bool {
        (self.environment_options().split_whitespace())
            .all(|option| EXACT_OPTIONS.contains(&option))
    }

    /// Runs the driver's compiler on source. Only its first run installs signal handlers.
    pub(crate) fn compiling<T>(&self, compile: impl Fn() -> T) -> T {
        let mut first = None;
        (self.0.first_compilation).call_once(|| first = Some(keeping_signal_handlers(&compile)));
        first.unwrap_or_else(compile)
    }
}
