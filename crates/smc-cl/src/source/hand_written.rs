//! Puts our library before a user's kernels.

use smc_core::graph::Function;

use super::Dialect;
use super::program::Writer;

/// `definitions` are for the library, and `ending` follows the user's source.
pub(crate) fn hand_written_source(
    dialect: Dialect,
    definitions: &str,
    functions: &[Function],
    source: &str,
    ending: &str,
) -> String {
    let (prelude, particle) = (dialect.prelude(), smc_kernels::PARTICLE);
    let functions: String = functions.iter().map(|f| define(f, dialect)).collect();
    let contraction = if dialect.math.allows_fusing() {
        "ON"
    } else {
        "OFF"
    };
    format!(
        "{prelude}{definitions}{particle}\n{functions}\
         #pragma OPENCL FP_CONTRACT {contraction}\n\
         #line 1 \"kernels\"\n{source}\n\n\
         #line 1 \"smc\"\n{ending}"
    )
}

fn define(function: &Function, dialect: Dialect) -> String {
    let Function {
        name,
        parameters,
        program,
    } = function;
    let writer = Writer::for_library(program, dialect);
    let stream = if writer.draws() {
        "smc_particle *particle, "
    } else {
        ""
    };
    let result = program
        .roots()
        .map(|root| writer.name(root))
        .collect::<String>();
    format!(
        "static inline fp_type smc_{name}({stream}fp_type {})\n{{\n    \
         const fp_type state[] = {{{}}};\n{}    return {result};\n}}\n\n",
        parameters.join(", fp_type "),
        parameters.join(", "),
        writer.whole_body(),
    )
}
