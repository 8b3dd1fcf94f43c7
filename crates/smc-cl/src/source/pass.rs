//! Assembles the source of one pass: our kernels around the functions written from its programs.

use smc_core::backend::Pass;
use smc_core::graph::Op;

use super::Dialect;
use super::program::{Offsets, Writer, scratch};

/// Unrolling keeps a light model's particles in registers, and only swells a heavy one's code.
const LIGHT_MODEL: usize = 150;
/// A map that costs more than this outweighs a second trip through memory.
const HEAVY_MAP: usize = 1000;
const FEW_COLUMNS: usize = 16;

/// How a pass finds each particle's parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Parents {
    Own,
    Placed {
        is_stratified: bool,
    },
    /// Earlier kernels leave them in the ancestors.
    Merged,
}

impl Parents {
    pub fn of(pass: &Pass) -> Self {
        match pass.resample.map(|resample| resample.scheme) {
            None => Self::Own,
            Some(scheme) if scheme.is_merged() => Self::Merged,
            Some(scheme) => Self::Placed {
                is_stratified: scheme.is_stratified(),
            },
        }
    }
}

/// What the source depends on besides the pass.
#[derive(Clone, Copy)]
pub(crate) struct Variant {
    pub dialect: Dialect,
    pub columns: usize,
    pub keeps_ancestors: bool,
    /// Whether a filter is a single tile.
    pub is_whole: bool,
    /// The bytes of `__constant` memory that tables may take.
    pub constant_memory: u64,
}

pub(crate) struct PassSource {
    pub text: String,
    /// How many values `share_values` stores for each filter and step.
    pub shared: usize,
    pub tables: Vec<f64>,
    /// A rough count of the operations for one particle.
    pub cost: usize,
    /// Whether the map has a kernel of its own.
    pub maps_apart: bool,
}

/// More at once take fewer barriers, but more registers and local memory.
fn summaries_at_once(summaries: usize) -> usize {
    if summaries > FEW_COLUMNS {
        4
    } else {
        summaries.clamp(1, 2)
    }
}

fn foundations(dialect: Dialect, summaries_at_once: usize) -> String {
    let ours = [
        smc_kernels::GROUP,
        smc_kernels::TREE,
        smc_kernels::PLACEMENT,
    ]
    .join("\n");
    format!(
        "{}#define PER_ITEM 8\n#define SUMMARIES_AT_ONCE {summaries_at_once}\n{ours}\n",
        dialect.prelude()
    )
}

/// The source of kernels that do not depend on any model.
pub(crate) fn with_foundations(dialect: Dialect, kernels: &str) -> String {
    foundations(dialect, 1) + kernels
}

impl PassSource {
    pub fn new(pass: &Pass, variant: Variant) -> Self {
        let dialect = variant.dialect;
        let map = pass
            .map_program()
            .map(|program| Writer::new(program, dialect, Offsets::default()));
        let after_map = map.as_ref().map(Writer::end).unwrap_or_default();
        let reduce = pass
            .reduce
            .as_ref()
            .map(|program| Writer::new(program, dialect, after_map));
        let shared = reduce.as_ref().map_or(after_map, Writer::end).shared;
        let cost = map
            .iter()
            .chain(&reduce)
            .map(Writer::cost)
            .fold(0, usize::saturating_add);
        let maps_apart =
            pass.resample.is_none() && map.as_ref().is_some_and(|map| map.cost() > HEAVY_MAP);
        let tables: Vec<f64> = pass
            .programs()
            .flat_map(|program| program.tables())
            .copied()
            .collect();

        let table_bytes = (tables.len() * dialect.precision.bytes()) as u64;
        let is_constant = !tables.is_empty() && table_bytes <= variant.constant_memory;
        let unroll = |is_wanted: bool| {
            if is_wanted {
                "UNROLL"
            } else {
                "_Pragma(\"unroll 1\")"
            }
            .to_owned()
        };
        let flag = |is_set: bool| u8::from(is_set).to_string();
        let parents = Parents::of(pass);
        let outputs = pass.map_program().map(|program| program.outputs());
        let definitions = [
            ("COLUMNS", variant.columns.to_string()),
            ("SUMMARIES", pass.summaries().to_string()),
            ("SHARED", shared.to_string()),
            (
                "PARENTS",
                match parents {
                    Parents::Own => "OWN",
                    Parents::Placed { .. } => "PLACED",
                    Parents::Merged => "MERGED",
                }
                .to_owned(),
            ),
            (
                "STRATIFIED",
                flag(
                    parents
                        == Parents::Placed {
                            is_stratified: true,
                        },
                ),
            ),
            (
                "WRITES_STATE",
                flag(
                    parents != Parents::Own
                        || outputs.is_some_and(|outputs| !outputs.columns.is_empty()),
                ),
            ),
            ("USES_STORE", flag(pass.uses_store())),
            ("MAPS_APART", flag(maps_apart)),
            ("WHOLE", flag(variant.is_whole)),
            ("KEEPS_ANCESTORS", flag(variant.keeps_ancestors)),
            (
                "TABLE_SPACE",
                if is_constant {
                    "__constant"
                } else {
                    "__global"
                }
                .to_owned(),
            ),
            ("UNROLL_PARTICLES", unroll(cost <= LIGHT_MODEL)),
            ("UNROLL_COLUMNS", unroll(variant.columns <= FEW_COLUMNS)),
            ("UNROLL_SUMMARIES", unroll(pass.summaries() <= FEW_COLUMNS)),
        ];
        let text = [
            foundations(dialect, summaries_at_once(pass.summaries())),
            definitions
                .map(|(name, value)| format!("#define {name} {value}\n"))
                .concat(),
            smc_kernels::OFFSPRING.to_owned(),
            smc_kernels::PROGRAM.to_owned(),
            share(map.iter().chain(&reduce)),
            match maps_apart {
                true => map_alone(pass, map.as_ref()),
                false => map_neighbours(pass, map.as_ref(), variant.columns),
            },
            summarise(pass, reduce.as_ref()),
            smc_kernels::PASS.to_owned(),
            match variant.is_whole {
                true => smc_kernels::WHOLE.to_owned(),
                false => smc_kernels::TILES.to_owned(),
            },
        ];
        Self {
            text: text.join("\n"),
            shared,
            tables,
            cost,
            maps_apart,
        }
    }
}

fn share<'a>(writers: impl Iterator<Item = &'a Writer<'a>>) -> String {
    let blocks: String = writers.map(Writer::share).collect();
    format!(
        "static inline void share(\n    \
         const __global fp_type *parameters, const __global fp_type *series, uint step,\n    \
         TABLE_SPACE const fp_type *tables, __global fp_type *shared)\n{{\n{blocks}}}\n"
    )
}

/// Moves and weighs one particle, and says whether it accepted.
fn map_particle(pass: &Pass, writer: Option<&Writer>, draws: &[(String, Op)]) -> String {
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

/// The calls that neighbours from `first` share, and the arguments that give the k-th its draws.
fn shared_calls(draws: &[(String, Op)]) -> (String, String) {
    let (mut drawing, mut arguments) = (String::new(), String::new());
    for (name, (kind, site)) in draws
        .iter()
        .filter_map(|(name, op)| Some((name, kind_and_site(*op)?)))
    {
        drawing += &format!(
            "    fp_type {name}[SMC_NUMBERS_PER_CALL];\n    \
             smc_shared_{kind}s({name}, context.stream, {site}u, first / SMC_NUMBERS_PER_CALL);\n"
        );
        arguments += &format!(", {name}[k]");
    }
    (drawing, arguments)
}

/// Moves one particle, which makes its neighbours' Philox calls too.
fn map_alone(pass: &Pass, writer: Option<&Writer>) -> String {
    let draws = writer.map(Writer::shared_draws).unwrap_or_default();
    let arguments: String = draws
        .iter()
        .filter_map(|&(_, op)| kind_and_site(op))
        .map(|(kind, site)| format!(", own_{kind}(context.stream, {site}u, particle)"))
        .collect();
    format!(
        "{}\nstatic inline bool map_alone(Context context, uint particle, fp_type *state, fp_type *log_weight)\n\
         {{\n    return map_particle(context, particle, state, log_weight{arguments});\n}}\n",
        map_particle(pass, writer, &draws),
    )
}

/// Moves the neighbours that share their Philox calls, and counts those that accepted.
fn map_neighbours(pass: &Pass, writer: Option<&Writer>, columns: usize) -> String {
    let draws = writer.map(Writer::shared_draws).unwrap_or_default();
    let (drawing, arguments) = shared_calls(&draws);
    format!(
        "{}\nstatic inline uint map_neighbours(\n    \
         Context context, uint first, uint particles, fp_type state[][{}], fp_type *log_weights)\n\
         {{\n{drawing}    uint accepted = 0;\n    \
         UNROLL_PARTICLES for (int k = 0; k < SMC_NUMBERS_PER_CALL; ++k)\n        \
         accepted += map_particle(context, first + k, state[k], log_weights + k{arguments}) & (first + k < particles);\n    \
         return accepted;\n}}\n",
        map_particle(pass, writer, &draws),
        columns.max(1),
    )
}

fn summarise(pass: &Pass, writer: Option<&Writer>) -> String {
    let (Some(writer), Some(program)) = (writer, &pass.reduce) else {
        return String::new();
    };
    let mut code = writer.body();
    for (index, &value) in program.outputs().summaries.iter().enumerate() {
        code += &format!("    values[{index}][k] = {};\n", writer.name(value));
    }
    format!(
        "static inline void summarise(\n    \
         Context context, uint particle, const fp_type *state, fp_type values[][PER_ITEM], int k)\n{{\n{code}}}\n"
    )
}
