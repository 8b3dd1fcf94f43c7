// Finds a large filter's parents under the multinomial and residual schemes. Needs merge.cl.
//
// Three arrays are scanned, each as running sums within tiles and the sums before each tile.

#define COPIES 0
#define LEFTOVERS 1
#define SPACINGS 2
#define ARRAYS 3

// A filter's sums before each tile, and then its total.
INLINE size_t totals_at(smc_launch launch, uint filter, int array)
{
    return ((size_t)filter * ARRAYS + array) * (launch.tiles + 1);
}

typedef struct {
    WideBoard board;
    // A gap after each item's sums keeps items apart in the memory banks.
    ulong sums[GROUP_SIZE * (PER_ITEM + 1)];
} Scanner;

// The sums change hands, since neighbouring items must store neighbours to fill the memory's bus.
INLINE void scan_tile(
    __local Scanner *scanner, ulong *entries, uint room, __global ulong *within, __global ulong *tile_total)
{
    ulong total;
    wide_running_sum(&scanner->board, entries, &total);
    EACH(k) scanner->sums[item() * (PER_ITEM + 1) + k] = entries[k];
    barrier(CLK_LOCAL_MEM_FENCE); // All sums are posted.
    EACH(k) {
        const uint at = k * GROUP_SIZE + item();
        if (at < room)
            within[at] = scanner->sums[at + at / PER_ITEM];
    }
    if (item() == 0)
        *tile_total = total;
}

GROUP_KERNEL scan_within_tiles(
    const __global uint *cumulative, const __global Span *spans, const __global uint2 *keys,
    __global ulong *copies, __global ulong *leftovers, __global ulong *spacings,
    __global ulong *totals, uint is_residual, uint is_stratified, ulong allowance, smc_launch launch)
{
    __local Scanner scanner;
    const uint group = launch.first_group + get_group_id(0), filter = group / launch.tiles, tile = group % launch.tiles;
    const uint first = tile * TILE + item() * PER_ITEM;
    const uint room = launch.stride - tile * TILE;
    const size_t at = (size_t)filter * launch.stride + tile * TILE;
    ulong whole[PER_ITEM] = {0}, rest[PER_ITEM] = {0};
    if (first < launch.particles) {
        uint sums[PER_ITEM];
        const uint before = load_cumulative(sums, cumulative + at);
        split_lengths(spans[group], before, sums, is_residual, allowance, whole, rest);
    }
    totals += tile + 1;
    scan_tile(&scanner, rest, room, leftovers + at, totals + totals_at(launch, filter, LEFTOVERS));
    // PoCL miscompiles barriers under a condition, so an array that the scheme lacks just gets no room.
    scan_tile(&scanner, whole, is_residual ? room : 0, copies + at, totals + totals_at(launch, filter, COPIES));
    ulong gaps[PER_ITEM] = {0};
    if (!is_stratified) {
        uint words[PER_ITEM];
        item_words(words, keys[filter], launch.step, first);
        EACH(k) gaps[k] = spacing(words[k]);
    }
    scan_tile(&scanner, gaps, is_stratified ? 0 : room, spacings + at, totals + totals_at(launch, filter, SPACINGS));
}

// One work-group for each array of each filter.
GROUP_KERNEL scan_across_tiles(__global ulong *totals, smc_launch launch)
{
    __local WideBoard board;
    __global ulong *sums = totals + totals_at(launch, get_group_id(0) / ARRAYS, get_group_id(0) % ARRAYS);
    ulong carried = 0, next[PER_ITEM];
    EACH(k) next[k] = item() * PER_ITEM + k < launch.tiles ? sums[item() * PER_ITEM + k + 1] : 0;
    for (uint start = 0; start < launch.tiles; start += TILE) {
        const uint first = start + item() * PER_ITEM;
        ulong entries[PER_ITEM], total;
        EACH(k) {
            entries[k] = next[k];
            next[k] = first + TILE + k < launch.tiles ? sums[first + TILE + k + 1] : 0;
        }
        wide_running_sum(&board, entries, &total);
        EACH(k) if (first + k < launch.tiles)
            sums[first + k + 1] = carried + entries[k];
        carried += total;
    }
    if (item() == 0)
        sums[0] = 0;
}

INLINE ulong sum_through(const __global ulong *before, const __global ulong *within, uint index)
{
    return before[index / TILE] + within[index];
}

// One work-item for each filter.
__kernel void plan_points(
    const __global ulong *spacings, const __global ulong *totals, const __global uint2 *keys,
    __global MergePlan *plans, uint is_stratified, uint children, smc_launch launch)
{
    const uint filter = get_global_id(0);
    if (filter >= launch.filters)
        return;
    const uint residual_copies = totals[totals_at(launch, filter, COPIES) + launch.tiles];
    MergePlan plan = {0, 0, residual_copies + (children == PINNED)};
    if (plan.whole_copies < launch.particles && !is_stratified) {
        const uint drawn = launch.particles - plan.whole_copies;
        const ulong sum = sum_through(
            totals + totals_at(launch, filter, SPACINGS), spacings + (size_t)filter * launch.stride, drawn - 1);
        scale_spacings(&plan, sum, launch.particles - residual_copies, keys[filter], launch.step);
    }
    plans[filter] = plan;
}

// How many of the first `count` rising sums are at most `point`.
INLINE uint count_at_most(const __global ulong *sums, uint count, ulong point)
{
    uint low = 0;
    while (low < count) {
        const uint middle = (low + count) / 2;
        if (sums[middle] <= point)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

// The first index whose running sum exceeds `point`. `tile` is a guess at its tile, and is corrected.
INLINE uint find(
    const __global ulong *before, const __global ulong *within, smc_launch launch, ulong point, uint *tile)
{
    *tile += *tile + 1 < launch.tiles && before[*tile + 1] <= point;
    if (point < before[*tile] || point >= before[*tile + 1])
        *tile = count_at_most(before + 1, launch.tiles - 1, point);
    const ulong rest = length_between(before[*tile], point);
    uint index = *tile * TILE;
    // The sum through the last particle exceeds every point in its tile.
    UNROLL for (uint jump = TILE / 2; jump > 0; jump /= 2)
        index += within[min(index + jump, launch.particles) - 1] <= rest ? jump : 0;
    return index;
}

// A work-group for each tile of children. Neighbouring items take neighbouring children.
GROUP_KERNEL find_parents(
    const __global ulong *copies, const __global ulong *leftovers, const __global ulong *spacings,
    const __global ulong *totals, const __global MergePlan *plans, const __global uint2 *keys,
    const __global WeightNode *roots, __global uint *ancestors, uint is_stratified, uint children,
    smc_launch launch)
{
    const uint group = launch.first_group + get_group_id(0), filter = group / launch.tiles;
    if (!will_resample(roots[filter], launch))
        return;
    const size_t base = (size_t)filter * launch.stride;
    const MergePlan plan = plans[filter];
    uint tile = group % launch.tiles;
    const uint end = min((tile + 1) * TILE, launch.stride);
    for (uint child = tile * TILE + item(); child < end; child += GROUP_SIZE) {
        const bool is_copy = child < plan.whole_copies;
        const uint draw = child - plan.whole_copies;
        ulong point = child;
        if (child >= launch.particles || (is_copy && children == PINNED)) {
            ancestors[base + child] = 0;
            continue;
        } else if (children == OF_ONE_PARENT) {
            point = only_point(keys[filter], launch.step, launch.particles);
        } else if (!is_copy && is_stratified) {
            const uint4 words = child_words(keys[filter], launch.step, draw / 4);
            const uint2 pair = draw & 2 ? words.hi : words.lo;
            point = upsample(draw, draw & 1 ? pair.y : pair.x);
        } else if (!is_copy) {
            const ulong sum = sum_through(totals + totals_at(launch, filter, SPACINGS), spacings + base, draw);
            point = point_at(plan, sum);
        }
        ancestors[base + child] = find(totals + totals_at(launch, filter, is_copy ? COPIES : LEFTOVERS),
                                       (is_copy ? copies : leftovers) + base, launch, point, &tile);
    }
}
