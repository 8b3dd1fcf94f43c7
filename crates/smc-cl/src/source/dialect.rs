//! What generated source depends on besides the model: the precision and the maths options.

use smc_core::Precision;

use crate::{Device, MathOptions};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub precision: Precision,
    pub math: MathOptions,
}

impl Dialect {
    /// The options for our own kernels. They hold none that could disturb the weights.
    pub fn strict_flags(self, device: &Device) -> String {
        let rounds = device.is_exact(Precision::F32) && !self.math.allows_rearranging();
        let rounding = if rounds {
            " -cl-fp32-correctly-rounded-divide-sqrt"
        } else {
            ""
        };
        format!("-cl-std=CL1.2{rounding}")
    }

    /// The options for hand-written kernels.
    pub fn flags_with_math(self, device: &Device) -> String {
        format!(
            "{} {}",
            self.strict_flags(device),
            self.math.compiler_flags()
        )
    }

    /// The types, the maths and the random numbers.
    pub fn prelude(self) -> String {
        let (number, bits, rank, extension) = match self.precision {
            Precision::F32 => ("float", "uint", "int", ""),
            Precision::F64 => (
                "double",
                "ulong",
                "long",
                "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
            ),
        };
        let is_double = u8::from(self.precision == Precision::F64);
        let fraction_bits = self.precision.fraction_bits();
        let minus_infinity = super::trace::literal(f64::NEG_INFINITY, self.precision);
        let (library, random) = (super::library::functions(self), smc_kernels::RANDOM);
        format!(
            "#pragma OPENCL FP_CONTRACT OFF\n{extension}\
             #define SMC_FP64 {is_double}\n\
             #define SMC_FRACTION_BITS {fraction_bits}\n\
             #define SMC_MINUS_INFINITY {minus_infinity}\n\
             #define smc_as_bits as_{bits}\n\
             #define smc_as_fp as_{number}\n\
             typedef {number} fp_type;\n\
             typedef {number}4 fp_type4;\n\
             typedef {number}8 fp_type8;\n\
             typedef {bits} fp_bits;\n\
             typedef {rank} fp_rank;\n\n\
             {library}{random}\n"
        )
    }
}
