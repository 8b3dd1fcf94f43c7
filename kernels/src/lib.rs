//! The OpenCL C source of smc. Each file opens with its job and what it needs defined before it.

/// Philox and the draws made from it.
pub const RANDOM: &str = include_str!("../random.cl");
/// Maxima, sums and scans over a work-group.
pub const GROUP: &str = include_str!("../group.cl");
/// The maximum, sums and scan of weighing, for NVIDIA's warps.
pub const WARPS: &str = include_str!("../warps.cl");
/// The sums of weights over particles, tiles and blocks.
pub const TREE: &str = include_str!("../tree.cl");
/// The combining of tiles, and of blocks of them.
pub const NODES: &str = include_str!("../nodes.cl");
/// The integer arithmetic that places offspring.
pub const PLACEMENT: &str = include_str!("../placement.cl");
/// The parents of a tile under systematic and stratified resampling.
pub const OFFSPRING: &str = include_str!("../offspring.cl");
/// What a generated program calls.
pub const PROGRAM: &str = include_str!("../program.cl");
/// The parts of the fused pass that resamples, moves, weighs and summarises.
pub const PASS: &str = include_str!("../pass.cl");
/// A costly map, with a work-item for each particle.
pub const MAP_ITEMS: &str = include_str!("../map_items.cl");
/// The fused pass over a large filter.
pub const TILES: &str = include_str!("../tiles.cl");
/// The fused pass over a small filter, for many steps.
pub const WHOLE: &str = include_str!("../whole.cl");
/// The kernels that combine a large filter's tiles.
pub const COMBINE: &str = include_str!("../combine.cl");
/// The kernel that lays out a shard of a filter.
pub const SHARDS: &str = include_str!("../shards.cl");
/// The arithmetic of the multinomial and residual schemes.
pub const MERGE: &str = include_str!("../merge.cl");
/// The kernels of the multinomial and residual schemes for a large filter.
pub const MERGE_TILES: &str = include_str!("../merge_tiles.cl");
/// The kernel that resamples to another count.
pub const PARENTS: &str = include_str!("../parents.cl");
/// The kernel that sums over coupled units.
pub const EXCHANGE: &str = include_str!("../exchange.cl");
/// How the kernels of statistics reach a column.
pub const COLUMNS: &str = include_str!("../columns.cl");
/// The kernels of maxima.
pub const MAXIMA: &str = include_str!("../maxima.cl");
/// The sums of products behind covariances.
pub const PRODUCTS: &str = include_str!("../products.cl");
/// The sweeps behind quantiles.
pub const HISTOGRAM: &str = include_str!("../histogram.cl");
/// The kernels that steer the sweeps behind quantiles, and select the quantiles.
pub const QUANTILES: &str = include_str!("../quantiles.cl");
/// The kernel that sums a batch's reports.
pub const TOTALS: &str = include_str!("../totals.cl");
/// What a hand-written kernel uses to reach its particle.
pub const PARTICLE: &str = include_str!("../particle.cl");
/// The kernel that resamples the user's own structs.
pub const STRUCTS: &str = include_str!("../structs.cl");
