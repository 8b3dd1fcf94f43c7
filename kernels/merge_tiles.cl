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

INLINE void scan_tile(
    __local WideBoard *board, ulong *entries, bool is_stored, __global ulong *within,
    __global ulong *tile_total)
{
    ulong total;
    wide_running_sum(board, entries, &total);
    if (is_stored)
        STORE_ENTRIES(ulong, entries, within);
    if (item() == 0)
        *tile_total = total;
}

GROUP_KERNEL scan_within_tiles(
    const __global uint *cumulative, const __global Span *spans, const __global uint2 *keys,
    __global ulong *copies, __global ulong *leftovers, __global ulong *spacings,
    __global ulong *totals, uint is_residual, uint is_stratified, ulong allowance, smc_launch launch)
{
    __local WideBoard board;
    const uint group = get_group_id(0), filter = group / launch.tiles, tile = group % launch.tiles;
    const uint first = tile * TILE + item() * PER_ITEM;
    const size_t base = (size_t)filter * launch.stride, at = base + first;
    const bool is_stored = first < launch.particles;
    ulong whole[PER_ITEM] = {0}, rest[PER_ITEM] = {0};
    if (is_stored) {
        uint sums[PER_ITEM];
        const uint before = load_cumulative(sums, cumulative + base + tile * TILE);
        split_lengths(spans[group], before, sums, is_residual, allowance, whole, rest);
    }
    totals += tile + 1;
    scan_tile(&board, rest, is_stored, leftovers + at, totals + totals_at(launch, filter, LEFTOVERS));
    if (is_residual)
        scan_tile(&board, whole, is_stored, copies + at, totals + totals_at(launch, filter, COPIES));
    if (!is_stratified) {
        uint words[PER_ITEM];
        ulong gaps[PER_ITEM];
        item_words(words, keys[filter], launch.step, first);
        EACH(k) gaps[k] = spacing(words[k]);
        scan_tile(&board, gaps, is_stored, spacings + at, totals + totals_at(launch, filter, SPACINGS));
    }
}

// One work-group for each array of each filter. The sums of an array that the scheme lacks mean nothing.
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
    __global Plan *plans, uint is_residual, uint is_stratified, smc_launch launch)
{
    const uint filter = get_global_id(0);
    if (filter >= launch.filters)
        return;
    Plan plan = {0, 0, is_residual ? (uint)totals[totals_at(launch, filter, COPIES) + launch.tiles] : 0};
    if (plan.whole_copies < launch.particles && !is_stratified) {
        const uint drawn = launch.particles - plan.whole_copies;
        const ulong sum = sum_through(
            totals + totals_at(launch, filter, SPACINGS), spacings + (size_t)filter * launch.stride, drawn - 1);
        scale_spacings(&plan, sum, drawn, keys[filter], launch.step);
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

// The tile that holds `point`. It is mostly the `guess` or the next.
INLINE uint find_tile(const __global ulong *before, uint tiles, ulong point, uint guess)
{
    guess += guess + 1 < tiles && before[guess + 1] <= point;
    return before[guess] <= point && point < before[guess + 1] ? guess : count_at_most(before + 1, tiles - 1, point);
}

// A work-group for each tile of children, of which neighbouring items take neighbours. An item's
// searches go in step, so that their loads overlap.
GROUP_KERNEL find_parents(
    const __global ulong *copies, const __global ulong *leftovers, const __global ulong *spacings,
    const __global ulong *totals, const __global Plan *plans, const __global uint2 *keys,
    const __global Node *roots, __global uint *ancestors, uint is_stratified, smc_launch launch)
{
    const uint filter = get_group_id(0) / launch.tiles;
    if (!will_resample(roots[filter], launch))
        return;
    const size_t base = (size_t)filter * launch.stride;
    const Plan plan = plans[filter];
    uint tile = get_group_id(0) % launch.tiles, parents[PER_ITEM];
    const uint first = tile * TILE + item(), last = launch.particles - 1;
    ulong points[PER_ITEM];
    const __global ulong *within[PER_ITEM];
    EACH(k) {
        const uint child = min(first + k * GROUP_SIZE, last), draw = child - plan.whole_copies;
        if (child < plan.whole_copies) {
            points[k] = child;
        } else if (is_stratified) {
            const uint4 words = child_words(keys[filter], launch.step, draw / 4);
            const uint2 pair = draw & 2 ? words.hi : words.lo;
            points[k] = upsample(draw, draw & 1 ? pair.y : pair.x);
        } else {
            points[k] = point_at(plan, sum_through(totals + totals_at(launch, filter, SPACINGS), spacings + base, draw));
        }
    }
    EACH(k) {
        const bool is_copy = min(first + k * GROUP_SIZE, last) < plan.whole_copies;
        const __global ulong *before = totals + totals_at(launch, filter, is_copy ? COPIES : LEFTOVERS);
        tile = find_tile(before, launch.tiles, points[k], tile);
        points[k] = length_between(before[tile], points[k]);
        parents[k] = tile * TILE;
        within[k] = (is_copy ? copies : leftovers) + base;
    }
    // The sum through the last particle exceeds every point in its tile.
    UNROLL for (uint jump = TILE / 2; jump > 0; jump /= 2)
        EACH(k) parents[k] += within[k][min(parents[k] + jump - 1, last)] <= points[k] ? jump : 0;
    EACH(k) if (first + k * GROUP_SIZE < launch.stride)
        ancestors[base + first + k * GROUP_SIZE] = parents[k];
}
