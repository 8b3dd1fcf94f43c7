// The weighted sums of products behind covariances, as smc-core's covariance.rs defines them.
// Needs columns.cl.

// The items that share a pair of factors, each with a running sum.
#define LANES 16
#define TEAMS (GROUP_SIZE / LANES)
#define PAIRS_PER_GROUP (4 * TEAMS)

// A column's deviations from a pivot, or else the number 1.
typedef struct {
    const __global fp_type *values;
    fp_type pivot;
    bool is_one;
} Factor;

INLINE fp_type factor_at(Factor factor, uint particle, fp_type weight)
{
    // The load comes under no condition, so that several can be under way at once.
    const fp_type deviation = factor.values[particle] - factor.pivot;
    return factor.is_one ? (fp_type)1 : unless_zero(weight, deviation);
}

// A work-group for each `at_once` pairs (up to PAIRS_PER_GROUP), tile and filter, from the innermost.
// Each filter has `width` of the first sweep's sums, from `first_sum`, or none in that sweep.
GROUP_KERNEL tile_products(
    COLUMN_PARAMETERS, const __global uint2 *pairs, uint count, uint at_once, const __global fp_type *log_weights,
    const __global WeightNode *roots, const __global fp_type *first_sums, ulong first_sum, uint width,
    __global fp_type *results, ulong first_result)
{
    __local fp_type weights[TILE], lanes[PAIRS_PER_GROUP * (LANES + 1)];
    const uint group = launch.first_group + get_group_id(0), batches = (count + at_once - 1) / at_once;
    const uint first_pair = group % batches * at_once, tile = group / batches, filter = tile / launch.tiles;
    const uint first = tile % launch.tiles * TILE, particles = min(launch.particles - first, (uint)TILE);
    const size_t base = (size_t)filter * launch.stride + first;
    first_sums += first_sum + (size_t)filter * width;
    for (uint particle = item(); particle < particles; particle += GROUP_SIZE)
        weights[particle] = smc_relative_weight(log_weights[base + particle] - roots[filter].largest);
    barrier(CLK_LOCAL_MEM_FENCE); // The weights are posted.

    for (uint at = item() / LANES; at < at_once && first_pair + at < count; at += TEAMS) {
        const uint indices[2] = {pairs[first_pair + at].x, pairs[first_pair + at].y};
        Factor factors[2];
        UNROLL for (int side = 0; side < 2; ++side) {
            const uint index = indices[side];
            factors[side].is_one = index == 0;
            factors[side].values = index == 0 ? log_weights : COLUMN(index - 1) + base;
            factors[side].pivot = width == 0 ? (fp_type)0 : first_sums[index] / first_sums[0];
        }
        fp_type sum = 0;
        UNROLL_A_LITTLE for (uint particle = item() % LANES; particle < particles; particle += LANES) {
            const fp_type weight = weights[particle];
            sum += weight * factor_at(factors[0], particle, weight) * factor_at(factors[1], particle, weight);
        }
        lanes[at * (LANES + 1) + item() % LANES] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE); // Every lane's sum is posted.
    if (item() < at_once && first_pair + item() < count)
        results[first_result + (size_t)tile * count + first_pair + item()] = SUM_16(lanes, item() * (LANES + 1));
}

// Adds the tiles pairwise, a block at a time. A work-group for each pair and filter.
GROUP_KERNEL filter_products(
    smc_launch launch, const __global fp_type *of_tiles, uint count, __global fp_type *results, ulong first_result)
{
    __local Board board;
    const size_t row = launch.first_group + get_group_id(0);
    of_tiles += row / count * launch.tiles * count + row % count;
    fp_type of_blocks[PER_ITEM] = {0}, terms[PER_ITEM], sum;
    for (uint block = 0; block * TILE < launch.tiles; ++block) {
        EACH(k) {
            const size_t tile = block * TILE + item() * PER_ITEM + k;
            terms[k] = tile < launch.tiles ? of_tiles[tile * count] : 0;
        }
        sum = SUM_ENTRIES(terms);
        group_sums(&board, &sum, 1);
        EACH(k) of_blocks[k] = item() * PER_ITEM + k == block ? sum : of_blocks[k];
    }
    sum = SUM_ENTRIES(of_blocks);
    group_sums(&board, &sum, 1);
    if (item() == 0)
        results[first_result + row] = sum;
}
