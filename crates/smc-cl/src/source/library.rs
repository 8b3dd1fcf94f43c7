//! smc-core's maths as OpenCL C functions, named `smc_exp` and so on.

use smc_core::math::{self, Binary, Count, Unary};
use smc_core::{Precision, random};

use super::Dialect;
use super::trace::{Traced, TracedNumber, function, long_function};

/// Our functions that OpenCL C also has, each with that name and whether it has a `native_` form.
const BUILT_INS: [(&str, &str, bool); 12] = [
    ("exp", "exp", true),
    ("ln", "log", true),
    ("sin", "sin", true),
    ("cos", "cos", true),
    ("sqrt", "sqrt", true),
    ("exp_m1", "expm1", false),
    ("ln_1p", "log1p", false),
    ("atan", "atan", false),
    ("tanh", "tanh", false),
    ("ln_gamma", "lgamma", false),
    ("pow", "pow", false),
    ("copysign", "copysign", false),
];

pub(super) fn functions(dialect: Dialect) -> String {
    match dialect.precision {
        Precision::F32 => functions_in::<false>(dialect),
        Precision::F64 => functions_in::<true>(dialect),
    }
}

impl Dialect {
    /// Native functions exist for `float` alone.
    fn uses_native(self) -> bool {
        self.math.is_native() && self.precision == Precision::F32
    }

    /// The device's function that the options put in the place of ours.
    fn built_in(self, name: &str) -> Option<String> {
        let &(_, built_in, has_native) = BUILT_INS.iter().find(|entry| entry.0 == name)?;
        if has_native && self.uses_native() {
            return Some(format!("native_{built_in}"));
        }
        (self.math.is_native() || self.math.allows_rearranging()).then(|| built_in.to_owned())
    }
}

fn functions_in<const DOUBLE: bool>(dialect: Dialect) -> String {
    let number = Traced::<TracedNumber<DOUBLE>>::named;
    let mut source = String::new();
    let mut define =
        |name: &str, parameters: &[&str], body: &dyn Fn() -> Traced<TracedNumber<DOUBLE>>| {
            let signature = format!(
                "fp_type smc_{name}(fp_type {})",
                parameters.join(", fp_type ")
            );
            source += &function(&signature, || match dialect.built_in(name) {
                Some(built_in) => format!("return {built_in}({});", parameters.join(", ")),
                None => format!("return {};", body()),
            });
        };
    for unary in Unary::ALL {
        define(unary.name(), &["x"], &|| unary.apply(number("x")));
    }
    for binary in Binary::ALL {
        define(binary.name(), &["x", "y"], &|| {
            binary.apply(number("x"), number("y"))
        });
    }
    define("ln_normal", &["x"], &|| math::ln_normal(number("x")));

    for count in Count::ALL {
        let signature = format!(
            "fp_type smc_{}(fp_type u, fp_type size, fp_type p)",
            count.name()
        );
        source += &long_function(&signature, || {
            format!(
                "return {};",
                count.quantile(number("u"), number("size"), number("p"))
            )
        });
    }
    source += &function("fp_type smc_uniform_from(fp_bits bits)", || {
        format!(
            "return {};",
            random::uniform::<Traced<TracedNumber<DOUBLE>>>(Traced::named("bits"))
        )
    });
    source += &function("float smc_single_exponential_from(uint bits)", || {
        format!(
            "return {};",
            random::exponential::<Traced<TracedNumber<false>>>(Traced::named("bits"))
        )
    });
    source += &function(
        "void smc_normals_from(fp_bits radial, fp_bits angular, fp_type *pair)",
        || {
            if dialect.math.is_native() || dialect.math.allows_rearranging() {
                return INEXACT_NORMALS.to_owned();
            }
            let (first, second) = random::normal_pair::<Traced<TracedNumber<DOUBLE>>>(
                Traced::named("radial"),
                Traced::named("angular"),
            );
            format!("pair[0] = {first}, pair[1] = {second};")
        },
    );
    source
}

/// Box-Muller on the device's functions. A native logarithm can be a hair above zero near 1.
const INEXACT_NORMALS: &str =
    "const fp_type radius = smc_sqrt(2 * fabs(smc_ln(smc_uniform_from(radial))));
    const fp_type angle = (smc_uniform_from(angular) - 0.5f) * 6.28318530718f;
    pair[0] = -radius * smc_cos(angle), pair[1] = -radius * smc_sin(angle);";
