//! Assembles the source of one pass: our kernels around the functions written from its programs.

use smc_core::Resampling;
use smc_core::backend::{Children, Pass, TILE};
use smc_core::graph::Cost;
use smc_core::placement::residual_allowance;

use super::Dialect;
use super::functions::{map_alone, map_neighbours, share, store_terms, summarise};
use super::program::{Offsets, ProgramWriter};

/// Unrolling keeps a light model's particles in registers, and only swells a heavy one's code.
const LIGHT_MODEL: usize = 150;
const FEW_COLUMNS: usize = 16;
/// An item holds no more draws than this for each particle while the filter resamples.
const FEW_DRAWS: usize = 8;
/// Eight states of this many bytes take so many registers that few work-groups run at once.
const WIDE_STATE: usize = 32;

/// `GROUP_SIZE` of `group.cl`, in all kernels but some passes. No group of `map_items` is larger.
pub(crate) const GROUP_SIZE: usize = 128;
/// The local memory that the draws of such a group may take.
const POSTED_BYTES: usize = 16 << 10;

/// How a pass finds each particle's parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ParentRule {
    Unchanged,
    Placed {
        is_stratified: bool,
    },
    /// For a large filter, earlier kernels leave the parents in the ancestors.
    Merged(Resampling, Children),
}

impl ParentRule {
    pub fn of(pass: &Pass) -> Self {
        match pass
            .resample
            .map(|resample| (resample.scheme, resample.children))
        {
            None => Self::Unchanged,
            Some((scheme, children)) if scheme.is_merged() => Self::Merged(scheme, children),
            Some((scheme, _)) => Self::Placed {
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
    /// Whether other backends hold the rest of the filter.
    pub is_shard: bool,
    /// Whether each filter can have a compute unit to itself.
    pub has_units_to_spare: bool,
    /// Whether the device runs all the tiles at once, and one work-group can combine a filter's tiles.
    pub is_one_wave: bool,
    /// Whether there are more particles than the device holds at once with an item for each.
    pub is_crowded: bool,
    /// The room that each particle has for the terms of a spread loop.
    pub most_terms: usize,
    pub largest_group: usize,
    /// The bytes of `__constant` memory that tables may take.
    pub constant_memory: u64,
}

/// The work of `map_terms`, for one particle.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub iterations: usize,
    /// These two are of one iteration.
    pub terms: usize,
    pub cost: Cost,
}

pub(crate) struct PassSource {
    pub text: String,
    /// How many values `share_values` stores for each filter and step.
    pub shared: usize,
    pub tables: Vec<f64>,
    /// The operations for one particle, of the map and of the reduction.
    pub map_cost: Cost,
    pub reduce_cost: Cost,
    /// The operations of `share_values` for one filter and step.
    pub shared_cost: Cost,
    /// Whether the map has a kernel of its own.
    pub maps_apart: bool,
    pub spread: Option<Spread>,
    /// The draws for each particle that `draw_ahead` makes, or 0 if there is no such kernel.
    pub draws_ahead: usize,
    /// Whether a step can combine the tiles of the one before.
    pub chains: bool,
    pub group_size: usize,
    /// Where a few registers more for each item would keep a work-group off the compute unit.
    pub most_registers: Option<usize>,
}

impl Variant {
    fn is_sparse(self) -> bool {
        self.is_whole && self.has_units_to_spare
    }

    /// Eight particles cost the fewest operations. Four give a compute unit twice the items to switch between.
    fn particles_per_item(self, pass: &Pass) -> usize {
        let is_wide =
            pass.resample.is_some() && self.columns * self.dialect.precision.bytes() >= WIDE_STATE;
        // With many summaries, the larger group would need more local memory than all devices have.
        let fits = self.largest_group >= TILE / 4 && pass.summaries() <= FEW_COLUMNS;
        if fits && (is_wide || self.is_sparse()) {
            4
        } else {
            8
        }
    }
}

/// What `whole.cl` needs to resample by a merged scheme.
fn merging(scheme: Resampling, children: Children) -> String {
    format!(
        "#define CHILDREN {}\n#define IS_RESIDUAL {}\n#define POINTS_ARE_STRATIFIED {}\n\
         #define ALLOWANCE {}UL\n{}\n",
        children as u32,
        u8::from(scheme.is_residual()),
        u8::from(scheme.is_stratified()),
        residual_allowance(TILE),
        smc_kernels::MERGE
    )
}

/// More summaries at once take fewer barriers, but more registers and local memory.
fn summaries_at_once(summaries: usize) -> usize {
    if summaries > FEW_COLUMNS {
        4
    } else {
        summaries.clamp(1, 2)
    }
}

fn foundations(dialect: Dialect, per_item: usize, summaries_at_once: usize) -> String {
    let ours = [
        smc_kernels::GROUP,
        smc_kernels::WARPS,
        smc_kernels::TREE,
        smc_kernels::NODES,
        smc_kernels::PLACEMENT,
    ]
    .join("\n");
    format!(
        "{}#define PER_ITEM {per_item}\n#define SUMMARIES_AT_ONCE {summaries_at_once}\n{ours}\n",
        dialect.prelude()
    )
}

/// The source of kernels that do not depend on any model.
pub(crate) fn with_foundations(dialect: Dialect, kernels: &str) -> String {
    foundations(dialect, 8, 1) + kernels
}

impl PassSource {
    pub fn new(pass: &Pass, variant: Variant) -> Self {
        let dialect = variant.dialect;
        let may_spread = pass.resample.is_none() && variant.most_terms > 0;
        let map = pass.map_program().map(|program| {
            match ProgramWriter::new(program, dialect, Offsets::default()) {
                writer if may_spread => writer.spreading(variant.most_terms),
                writer => writer,
            }
        });
        let spread = (map.as_ref().and_then(|map| map.spread.as_ref())).map(|spread| Spread {
            iterations: spread.iterations,
            terms: spread.terms.len(),
            cost: spread.cost,
        });
        let after_map = map.as_ref().map(ProgramWriter::end).unwrap_or_default();
        let reduce = pass
            .reduce
            .as_ref()
            .map(|program| ProgramWriter::new(program, dialect, after_map));
        let shared = reduce.as_ref().map_or(after_map, ProgramWriter::end).shared;
        let [map_cost, reduce_cost]: [Cost; 2] = [pass.map_program(), pass.reduce.as_ref()]
            .map(|program| program.iter().map(|program| program.cost()).sum());
        let cost = (map_cost + reduce_cost).typical;
        let parents = ParentRule::of(pass);
        // A single tile's merged parents are known only to its work-group.
        let maps_apart = map_cost.is_costly()
            && !(variant.is_whole && matches!(parents, ParentRule::Merged(..)));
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
        let outputs = pass.map_program().map(|program| program.outputs());
        let draws = map.as_ref().map_or(0, |map| map.shared_draws().len());
        let draws_ahead = variant.is_sparse()
            && !maps_apart
            && parents != ParentRule::Unchanged
            && (1..=FEW_DRAWS).contains(&draws);
        let chains = !variant.is_whole
            && !maps_apart
            && variant.is_one_wave
            && matches!(parents, ParentRule::Placed { .. });
        let posted = match draws {
            0 | 1 => 0,
            _ => draws.min(POSTED_BYTES / GROUP_SIZE / dialect.precision.bytes()),
        };
        let per_item = variant.particles_per_item(pass);
        let is_light = !variant.is_whole && cost <= LIGHT_MODEL && pass.summaries() <= FEW_COLUMNS;
        let most_registers = match variant.columns * dialect.precision.bytes() {
            // Left alone, the compiler keeps a costly map's constants in registers, and few items run at once.
            bytes if maps_apart && variant.is_crowded => Some(if bytes <= 128 { 96 } else { 128 }),
            4 if is_light && chains => Some(64),
            WIDE_STATE if is_light && per_item == 4 => Some(128),
            _ => None,
        };
        let definitions = [
            ("CHAINS", flag(chains)),
            ("DRAWS", draws.to_string()),
            ("POSTED", posted.to_string()),
            ("MAP_GROUP_SIZE", GROUP_SIZE.to_string()),
            ("DRAWS_AHEAD", flag(draws_ahead)),
            ("COLUMNS", variant.columns.to_string()),
            ("SUMMARIES", pass.summaries().to_string()),
            ("SHARED", shared.to_string()),
            (
                "PARENTS",
                match parents {
                    ParentRule::Unchanged => "UNCHANGED",
                    ParentRule::Placed { .. } => "PLACED",
                    ParentRule::Merged(..) => "MERGED",
                }
                .to_owned(),
            ),
            (
                "STRATIFIED",
                flag(
                    parents
                        == ParentRule::Placed {
                            is_stratified: true,
                        },
                ),
            ),
            (
                "WRITES_STATE",
                flag(
                    parents != ParentRule::Unchanged
                        || outputs.is_some_and(|outputs| !outputs.columns.is_empty()),
                ),
            ),
            ("USES_STORE", flag(pass.uses_store())),
            ("REDUCES", flag(pass.reduce.is_some())),
            ("MAPS_APART", flag(maps_apart)),
            ("SPREADS", flag(spread.is_some())),
            ("WHOLE", flag(variant.is_whole)),
            ("IS_SHARD", flag(variant.is_shard)),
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
            foundations(dialect, per_item, summaries_at_once(pass.summaries())),
            definitions
                .map(|(name, value)| format!("#define {name} {value}\n"))
                .concat(),
            smc_kernels::OFFSPRING.to_owned(),
            smc_kernels::PROGRAM.to_owned(),
            share(map.iter().chain(&reduce)),
            match maps_apart {
                true => map_alone(pass, map.as_ref(), posted),
                false => map_neighbours(pass, map.as_ref(), variant.columns),
            },
            store_terms(map.as_ref()),
            summarise(pass, reduce.as_ref()),
            smc_kernels::PASS.to_owned(),
            smc_kernels::MAP_ITEMS.to_owned(),
            match (variant.is_whole, parents) {
                (true, ParentRule::Merged(scheme, children)) => {
                    merging(scheme, children) + smc_kernels::WHOLE
                }
                (true, _) => smc_kernels::WHOLE.to_owned(),
                (false, _) => smc_kernels::TILES.to_owned(),
            },
        ];
        Self {
            text: text.join("\n"),
            shared,
            tables,
            map_cost,
            reduce_cost,
            shared_cost: pass.programs().map(|program| program.shared_cost()).sum(),
            maps_apart,
            spread,
            chains,
            group_size: TILE / per_item,
            most_registers,
            draws_ahead: if draws_ahead { draws } else { 0 },
        }
    }
}
