//! Puts our library before a user's kernels.

use smc_core::graph::Function;

use super::Dialect;
use super::program::ProgramWriter;

const USERS_FIRST_LINE: &str = "#line 1 \"kernels\"";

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
         {USERS_FIRST_LINE}\n{source}\n\n\
         #line 1 \"smc\"\n{ending}"
    )
}

fn define(function: &Function, dialect: Dialect) -> String {
    let Function {
        name,
        parameters,
        program,
    } = function;
    let writer = ProgramWriter::for_library(program, dialect);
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

/// NVIDIA's compiler ignores `#line`, so its `<kernel>:LINE:` counts our library too.
pub(crate) fn renumber_log(log: &str, whole_source: &str) -> String {
    let ours = 1 + whole_source
        .lines()
        .take_while(|line| *line != USERS_FIRST_LINE)
        .count();
    let renumber = |message: &str| {
        let (line, rest) = message.strip_prefix("<kernel>:")?.split_once(':')?;
        let line = line.parse::<usize>().ok()?.checked_sub(ours)?;
        Some(format!("kernels:{line}:{rest}"))
    };
    let messages = log
        .lines()
        .map(|message| renumber(message).unwrap_or(message.to_owned()));
    messages.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_lines_are_renumbered() {
        let source = format!("ours\nours\n{USERS_FIRST_LINE}\ntheirs\ntheirs");
        let log = "<kernel>:5:7: error\n  ^\n<kernel>:1:2: note";
        assert_eq!(
            renumber_log(log, &source),
            "kernels:2:7: error\n  ^\n<kernel>:1:2: note"
        );
    }
}
