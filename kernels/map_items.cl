// Resamples and moves with a work-item for each particle, where the map is costly. Needs pass.cl.

#if MAPS_APART

// Beside a costly map, a search for each child costs little, and it needs no work-group.
INLINE uint parent_of(
    uint child, smc_launch launch, uint2 key, const __global Span *spans, const __global uint *cumulative)
{
    const uint in_filter = ORIGIN(launch) + child;
    const uint4 words = child_words(key, launch.step, STRATIFIED ? in_filter / 4 : 0);
    const uint at = STRATIFIED ? in_filter % 4 : 0;
    const ulong point = upsample(in_filter, at == 0 ? words.x : at == 1 ? words.y : at == 2 ? words.z : words.w);
    const uint tile = tile_of(point, spans, launch.tiles);
    return parent_in_tile(point, tile, spans[tile], cumulative, launch.particles);
}

INLINE bool map_item(PASS_PARAMETERS, ulong at)
{
    const uint filter = at / launch.stride, particle = at % launch.stride;
    if (particle >= launch.particles)
        return false;
    const size_t base = at - particle;
    const bool resamples = PARENTS != UNCHANGED && will_resample(roots[filter], launch);
    const bool has_parent_here = !(IS_SHARD && resamples && is_received(launch, particle));
    uint parent = particle;
    if (resamples && has_parent_here)
        parent = PARENTS == MERGED
            ? ancestors[at]
            : parent_of(particle, launch, keys[filter], spans + (size_t)filter * launch.tiles, old_cumulative + base);
    if (PARENTS != UNCHANGED && KEEPS_ANCESTORS)
        ancestors[at] = parent;

    const Context context = context_of(
        base, launch, 0, filter, keys[filter], shared, tables, inputs, scratch, store,
        resamples ? 0 : roots[filter].largest);
    const __global fp_type *source = has_parent_here ? old_state : new_state;
    fp_type state[AT_LEAST_ONE(COLUMNS)], log_weight = resamples ? 0 : log_weights[at];
    UNROLL for (int c = 0; c < COLUMNS; ++c)
        state[c] = source[c * context.column_pitch + base + parent];
    const bool accepted = map_alone(context, ORIGIN(context) + particle, state, &log_weight);
    log_weights[at] = log_weight;
    if (WRITES_STATE) {
        UNROLL for (int c = 0; c < COLUMNS; ++c)
            new_state[c * context.column_pitch + at] = state[c];
    }
    return accepted;
}

// An item for each particle fills a device with few of them, and the host can split the launch to
// keep it short. The acceptances wait in `new_cumulative` for the rest of the pass, unless the
// kernel `is_whole_pass`: then there is one filter, whose weights stay, and its report starts as zeros.
__kernel void map_items(
    PASS_PARAMETERS, __global fp_type *reports, uint is_whole_pass, ulong first_item, ulong end_item)
{
    __local uint accepted_here;
    const ulong at = first_item + get_global_id(0);
    if (item() == 0)
        accepted_here = 0;
    barrier(CLK_LOCAL_MEM_FENCE); // The count has started.
    if (at < end_item) {
        const bool accepted = map_item(
            old_state, new_state, old_cumulative, new_cumulative, log_weights, scratch, ancestors, keys,
            shared, tables, roots, spans, inputs, store, launch, at);
        if (!is_whole_pass)
            new_cumulative[at] = accepted;
        else if (accepted)
            atomic_inc(&accepted_here);
    }
    barrier(CLK_LOCAL_MEM_FENCE); // Every item is counted.
    if (is_whole_pass && item() == 0) {
        __global fp_type *report = report_of(reports, launch, 0, 0);
        atomic_add((__global uint *)(report + 3), accepted_here << 1);
        if (at == 0)
            store_weights(report, roots[0], roots[0].sum);
    }
}

#endif
