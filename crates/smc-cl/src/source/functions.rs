//! Wraps a pass's programs in the functions that `pass.cl` calls.

use smc_core::backend::Pass;
use smc_core::graph::Op;

use super::program::{ProgramWriter, scratch};

pub(super) fn share<'a>(writers: impl Iterator<Item = &'a ProgramWriter<'a>>) -> String {
    let blocks: String = writers.map(ProgramWriter::share).collect();
    format!(
        "static inline void share(\n    \
         const __global fp_type *parameters, Row series, uint step,\n    \
         TABLE_SPACE const fp_type *tables, __global fp_type *shared)\n{{\n{blocks}}}\n"
    )
}

/// Moves and weighs one particle, and says whether it accepted.
fn map_particle(pass: &Pass, writer: Option<&ProgramWriter>, draws: &[(String, Op)]) -> String {
    let (mut code, mut accepted) = (String::new(), "false".to_owned());
    if let (Some(writer), Some(program)) = (writer, pass.map_program()) {
        let outputs = program.outputs();
        code = writer.body();
        if let Some(increment) = outputs.log_weight {
            code += &format!(
                "    if (weight_fails(log_weight, context.centre, {})) {{\n{}        *log_weight = fault({});\n    }}\n",
                writer.name(increment),
                writer.diagnosis(),
                writer.name(program.diagnosis()),
            );
        }
        for &(column, value) in &outputs.scratch {
            code += &format!("    {} = {};\n", scratch(column), writer.name(value));
        }
        if let Some(keep) = &outputs.keep {
            let page = writer.name(keep.page);
            for (field, &value) in keep.fields.iter().enumerate() {
                let value = writer.name(value);
                code += &format!(
                    "    keep(context, {field}u, index_from({page}), particle, {value});\n"
                );
            }
        }
        for &(column, value) in &outputs.columns {
            code += &format!("    state[{column}] = {};\n", writer.name(value));
        }
        if let Some(value) = outputs.accepted {
            accepted = format!("{} != 0", writer.name(value));
        }
    }
    let draws: String = draws
        .iter()
        .map(|(name, _)| format!(", fp_type {name}"))
        .collect();
    format!(
        "static inline bool map_particle(\n    \
         Context context, uint particle, fp_type *state, fp_type *log_weight{draws})\n\
         {{\n{code}    return {accepted};\n}}\n"
    )
}

/// The kind and the site of a draw outside loops.
fn kind_and_site(op: Op) -> Option<(&'static str, u32)> {
    match op {
        Op::Normal(site) => Some(("normal", site)),
        Op::Uniform(site) => Some(("uniform", site)),
        _ => None,
    }
}

/// Makes the calls that the neighbours from `first` share.
fn draw_neighbours(draws: &[(String, Op)]) -> String {
    let sites = draws.iter().filter_map(|&(_, op)| kind_and_site(op));
    let call = |(index, (kind, site))| {
        format!(
            "    smc_shared_{kind}s(draws[{index}], stream, {site}u, first / SMC_NUMBERS_PER_CALL);\n"
        )
    };
    format!(
        "static inline void draw_neighbours(\n    \
         smc_stream stream, uint first, fp_type draws[][SMC_NUMBERS_PER_CALL])\n{{\n{}}}\n",
        sites.enumerate().map(call).collect::<String>()
    )
}

/// Moves one particle. Its first draws, as many as are `posted`, come from local memory, where neighbours
/// have taken turns to make the calls that they share. For any others it makes the whole call.
pub(super) fn map_alone(pass: &Pass, writer: Option<&ProgramWriter>, posted: usize) -> String {
    let draws = writer.map(ProgramWriter::shared_draws).unwrap_or_default();
    let sites = Vec::from_iter(draws.iter().filter_map(|&(_, op)| kind_and_site(op)));
    let argument = |(index, &(kind, site))| match index < posted {
        true => format!(", posted[{index} * MAP_GROUP_SIZE]"),
        false => format!(", particle_{kind}(context.stream, {site}u, particle)"),
    };
    let entry =
        |&(kind, site): &(&str, u32)| format!("{}u, ", 2 * site + u32::from(kind == "normal"));
    format!(
        "__constant uint POSTED_SITES[] = {{{}0}};\n\n{}\nstatic inline bool map_alone(\n    \
         Context context, uint particle, fp_type *state, fp_type *log_weight, const __local fp_type *posted)\n\
         {{\n    return map_particle(context, particle, state, log_weight{});\n}}\n",
        sites[..posted].iter().map(entry).collect::<String>(),
        map_particle(pass, writer, &draws),
        sites.iter().enumerate().map(argument).collect::<String>(),
    )
}

/// Stores the terms of one iteration of the map's spread loop.
pub(super) fn store_terms(writer: Option<&ProgramWriter>) -> String {
    let Some((writer, spread)) = writer.and_then(|writer| Some((writer, writer.spread.as_ref()?)))
    else {
        return String::new();
    };
    let draw = |(name, op)| {
        let (kind, site) = kind_and_site(op)?;
        Some(format!(
            "    const fp_type {name} = particle_{kind}(context.stream, {site}u, particle);\n"
        ))
    };
    format!(
        "static inline void store_terms(\n    \
         Context context, uint particle, const fp_type *state, const fp_type *log_weight, uint iteration)\n{{\n{}{}}}\n",
        writer
            .shared_draws()
            .into_iter()
            .filter_map(draw)
            .collect::<String>(),
        writer.terms(spread)
    )
}

/// Moves the neighbours that share their Philox calls, and counts those that accepted.
pub(super) fn map_neighbours(
    pass: &Pass,
    writer: Option<&ProgramWriter>,
    columns: usize,
) -> String {
    let draws = writer.map(ProgramWriter::shared_draws).unwrap_or_default();
    let arguments: String = (0..draws.len())
        .map(|index| format!(", draws[{index}][k]"))
        .collect();
    format!(
        "{}\n{}\nstatic inline uint map_neighbours(\n    \
         Context context, uint first, uint particles, fp_type state[][{}], fp_type *log_weights,\n    \
         fp_type draws[][SMC_NUMBERS_PER_CALL])\n\
         {{\n    uint accepted = 0;\n    \
         UNROLL_PARTICLES for (int k = 0; k < SMC_NUMBERS_PER_CALL; ++k)\n        \
         accepted += map_particle(context, first + k, state[k], log_weights + k{arguments}) & (first + k < particles);\n    \
         return accepted;\n}}\n",
        draw_neighbours(&draws),
        map_particle(pass, writer, &draws),
        columns.max(1),
    )
}

pub(super) fn summarise(pass: &Pass, writer: Option<&ProgramWriter>) -> String {
    let (Some(writer), Some(program)) = (writer, &pass.reduce) else {
        return String::new();
    };
    let mut code = writer.body();
    for &(column, value) in &program.outputs().scratch {
        code += &format!("    {} = {};\n", scratch(column), writer.name(value));
    }
    for (index, &value) in program.outputs().summaries.iter().enumerate() {
        code += &format!("    values[{index}][k] = {};\n", writer.name(value));
    }
    format!(
        "static inline void summarise(\n    \
         Context context, uint particle, const fp_type *state, fp_type values[][PER_ITEM], int k)\n{{\n{code}}}\n"
    )
}
