// Sums weights over particles, tiles and blocks in one fixed order: the twin of smc-cpu's tree.rs.
// Needs group.cl and warps.cl.

#define WEIGHT_BITS 30
#define MARGIN_BITS 10
#define RANK_MAX ((fp_rank)(~(fp_bits)0 >> 1))
#define MINUS_INFINITY_RANK rank_of(SMC_MINUS_INFINITY)
#define QUIET_NAN_BITS (~(fp_bits)0 >> 1 >> (SMC_FRACTION_BITS - 1) << (SMC_FRACTION_BITS - 1))
// A filter's report is its record, then three moments for each summary.
#define RECORD_LENGTH 4

// The sizes and settings of one launch.
typedef struct {
    uint particles;
    uint filters;
    // The distance between two filters in a column.
    uint stride;
    uint tiles;
    uint summaries;
    uint step;
    // Only a filter of a single tile takes all the steps in one launch.
    uint steps;
    uint slot;
    // The step's row of the shared values, and how many filters have a part of their own in it.
    uint shared_row;
    uint shared_filters;
    uint report;
    // Zero where the next pass is sure to resample, and so will not read the log-weights.
    uint keeps_log_weights;
    // Zero where the pass does not resample.
    float below_ess;
    // The shape of the store, which is all zeros without one.
    uint pages;
    uint fields;
    uint positions;
    // For a shard of a filter: where its particles and its store's positions start in the whole, and
    // the children whose parents it holds.
    uint origin;
    uint first_position;
    uint first_fed;
    uint end_of_fed;
    // The first work-group of this launch, where the host has cut a kernel's work into several.
    uint first_group;
    // The inputs: the parameters, then the series, with this many rows for each step.
    uint parameter_rows;
    uint parameters;
    uint series_width;
    uint series_filters;
} smc_launch;

// The weights of a tile, a block or a filter.
typedef struct {
    fp_type largest;
    fp_type sum;
    fp_type squares;
    uint accepted;
    // The sum of its children's integer weights.
    uint total;
} WeightNode;

// Orders log-weights by their bits, with faults above all numbers. It is its own inverse.
INLINE fp_rank flip_negative(fp_rank bits)
{
    return bits ^ ((bits >> (8 * sizeof(fp_rank) - 1)) & RANK_MAX);
}

INLINE fp_rank rank_of(fp_type x)
{
    return flip_negative((fp_rank)smc_as_bits(x));
}

INLINE fp_type from_rank(fp_rank rank)
{
    return smc_as_fp((fp_bits)flip_negative(rank));
}

// Keeps the NaN or infinity of a particle of weight zero out of a sum.
INLINE fp_type unless_zero(fp_type weight, fp_type x)
{
    return weight == 0 ? (fp_type)0 : x;
}

INLINE fp_type ess_of(WeightNode node)
{
    return node.sum * node.sum / node.squares;
}

INLINE bool is_alive(WeightNode root)
{
    return smc_is_finite(root.largest) != 0;
}

INLINE bool will_resample(WeightNode root, smc_launch launch)
{
    return launch.below_ess > 0 && is_alive(root)
        && (launch.below_ess == FLT_MAX || ess_of(root) < launch.below_ess);
}

// Starts a node: gives the group's largest log-weight, and each weight relative to it.
INLINE fp_type relative_weights(
    __local Board *board, const fp_type *log_weights, fp_type *weights)
{
    if (item() == 0)
        board->accepted = 0;
    fp_rank highest = MINUS_INFINITY_RANK;
    EACH(k) highest = max(highest, rank_of(log_weights[k]));
    const fp_type largest = from_rank(group_max(board, highest));
    EACH(k) weights[k] = smc_relative_weight(log_weights[k] - largest);
    return largest;
}

// Completes a node, and writes the running sums of its children's masses as integers. Gives the
// running sum before this item. Only the first item learns how many accepted.
INLINE uint sum_children(
    __local Board *board, WeightNode *node, const fp_type *masses, const fp_type *squares,
    uint accepted, uint *cumulative)
{
    if (accepted != 0)
        atomic_add(&board->accepted, accepted);
    fp_type sums[2] = {SUM_ENTRIES(masses), SUM_ENTRIES(squares)};
    group_sum_pair(board, sums);
    node->sum = sums[0];
    node->squares = sums[1];
    node->accepted = item() == 0 ? board->accepted : 0;
    // The twin of `weight_scale`. A sum is 0 or at least 1.
    const fp_bits one = smc_as_bits((fp_type)1), margin = (fp_bits)1 << (SMC_FRACTION_BITS - MARGIN_BITS);
    const fp_bits power = (max(smc_as_bits(node->sum), one) - margin) >> SMC_FRACTION_BITS << SMC_FRACTION_BITS;
    const fp_type scale = smc_as_fp(smc_as_bits((fp_type)(1 << WEIGHT_BITS)) - (power - one));
    EACH(k) cumulative[k] = convert_uint_rte(masses[k] * scale);
    return running_sum(board, cumulative, &node->total);
}

// A pivot near the mean, and the weighted sums of the first two powers about it, for each of
// SUMMARIES_AT_ONCE quantities.
INLINE void particle_moments(
    __local Board *board, WeightNode node, const fp_type *weights, fp_type values[][PER_ITEM],
    fp_type moments[][3])
{
    fp_type terms[PER_ITEM], squares[PER_ITEM], sums[SUMS_AT_ONCE];
    UNROLL for (int s = 0; s < SUMMARIES_AT_ONCE; ++s) {
        EACH(k) terms[k] = weights[k] * unless_zero(weights[k], values[s][k]);
        sums[s] = SUM_ENTRIES(terms);
    }
    group_sums(board, sums, SUMMARIES_AT_ONCE);
    UNROLL for (int s = 0; s < SUMMARIES_AT_ONCE; ++s)
        moments[s][0] = sums[s] / node.sum;
    UNROLL for (int s = 0; s < SUMMARIES_AT_ONCE; ++s) {
        EACH(k) {
            const fp_type deviation = unless_zero(weights[k], values[s][k] - moments[s][0]);
            terms[k] = weights[k] * deviation;
            squares[k] = terms[k] * deviation;
        }
        sums[2 * s] = SUM_ENTRIES(terms);
        sums[2 * s + 1] = SUM_ENTRIES(squares);
    }
    group_sums(board, sums, SUMS_AT_ONCE);
    UNROLL for (int s = 0; s < SUMMARIES_AT_ONCE; ++s) {
        moments[s][1] = sums[2 * s];
        moments[s][2] = sums[2 * s + 1];
    }
}

// Sums are divided by `divisor`: the weights' sum in a report, and 1 on the way up the tree.
INLINE void store_moments(__global fp_type *out, const fp_type *moments, fp_type divisor)
{
    out[0] = moments[0];
    out[1] = moments[1] / divisor;
    out[2] = moments[2] / divisor;
}

INLINE __global fp_type *report_of(
    __global fp_type *reports, smc_launch launch, uint later_steps, uint filter)
{
    const size_t length = RECORD_LENGTH + 3 * launch.summaries;
    return reports + launch.report + ((size_t)later_steps * launch.filters + filter) * length;
}

INLINE void store_weights(__global fp_type *report, WeightNode root, fp_type earlier_sum)
{
    report[0] = root.largest;
    report[1] = smc_ln_normal(root.sum / earlier_sum);
    report[2] = ess_of(root);
}

INLINE void store_record(__global fp_type *report, smc_launch launch, WeightNode before, WeightNode after)
{
    const bool resampled = will_resample(before, launch);
    store_weights(report, after, resampled ? (fp_type)launch.particles : before.sum);
    report[3] = smc_as_fp((fp_bits)(after.accepted << 1 | (uint)resampled));
}
