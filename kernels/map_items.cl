// Resamples and moves with a work-item for each particle, where the map is costly. Needs pass.cl,
// POSTED, POSTED_SITES, SPREADS and MAP_GROUP_SIZE.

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

// Each of the neighbours that share Philox calls makes some of those calls, and posts the draws of all.
// An entry of POSTED_SITES is twice a site, plus 1 for a normal.
INLINE void post_draws(__local fp_type *posted, smc_stream stream, uint particle)
{
    const uint turn = particle % SMC_NUMBERS_PER_CALL;
    _Pragma("unroll 1") for (uint d = turn; d < POSTED; d += SMC_NUMBERS_PER_CALL) {
        fp_type draws[SMC_NUMBERS_PER_CALL];
        const uint site = POSTED_SITES[d] / 2, group = particle / SMC_NUMBERS_PER_CALL;
        if (POSTED_SITES[d] % 2)
            smc_shared_normals(draws, stream, site, group);
        else
            smc_shared_uniforms(draws, stream, site, group);
        UNROLL for (int k = 0; k < SMC_NUMBERS_PER_CALL; ++k)
            posted[d * MAP_GROUP_SIZE + item() - turn + k] = draws[k];
    }
}

INLINE bool map_item(
    PASS_PARAMETERS, uint filter, uint particle, const __local fp_type *posted, __global fp_type *terms)
{
    const size_t base = (size_t)filter * launch.stride, at = base + particle;
    const bool resamples = PARENTS != UNCHANGED && will_resample(roots[filter], launch);
    const bool has_parent_here = !(IS_SHARD && resamples && is_received(launch, particle));
    uint parent = particle;
    if (resamples && has_parent_here)
        parent = PARENTS == MERGED
            ? ancestors[at]
            : parent_of(particle, launch, keys[filter], spans + (size_t)filter * launch.tiles, old_cumulative + base);
    if (PARENTS != UNCHANGED && KEEPS_ANCESTORS)
        ancestors[at] = parent;

    Context context = context_of(
        base, launch, 0, filter, keys[filter], shared, tables, inputs, scratch, store,
        resamples ? 0 : roots[filter].largest);
    context.terms = terms + base;
    const __global fp_type *source = has_parent_here ? old_state : new_state;
    fp_type state[AT_LEAST_ONE(COLUMNS)], log_weight = resamples ? 0 : log_weights[at];
    UNROLL for (int c = 0; c < COLUMNS; ++c)
        state[c] = source[c * context.column_pitch + base + parent];
    const bool accepted = map_alone(context, ORIGIN(context) + particle, state, &log_weight, posted);
    log_weights[at] = log_weight;
    if (WRITES_STATE) {
        UNROLL for (int c = 0; c < COLUMNS; ++c)
            new_state[c * context.column_pitch + at] = state[c];
    }
    return accepted;
}

#if SPREADS
// An item for each particle and each iteration of the map's spread loop. Neighbours take the same
// iteration, and so read the same rows of data. The pass does not resample.
__kernel void map_terms(PASS_PARAMETERS, __global fp_type *terms, ulong first_item, ulong end_item)
{
    const ulong place = first_item + get_global_id(0), column_length = (ulong)launch.filters * launch.stride;
    const uint iteration = place / column_length, at = place - iteration * column_length;
    const uint filter = at / launch.stride, particle = at - filter * launch.stride;
    if (place >= end_item || particle >= launch.particles)
        return;
    Context context = context_of(
        at - particle, launch, 0, filter, keys[filter], shared, tables, inputs, scratch, store, roots[filter].largest);
    context.terms = terms + (at - particle);
    fp_type state[AT_LEAST_ONE(COLUMNS)], log_weight = log_weights[at];
    UNROLL for (int c = 0; c < COLUMNS; ++c)
        state[c] = old_state[c * context.column_pitch + at];
    store_terms(context, ORIGIN(context) + particle, state, &log_weight, iteration);
}
#endif

// An item for each particle fills a device with few of them, and the host can split the launch to
// keep it short. The acceptances wait in `new_cumulative` for the rest of the pass, unless the
// kernel `is_whole_pass`: then the weights stay, the reports start as zeros, and only a lone filter
// accepts.
__kernel void map_items(
    PASS_PARAMETERS, __global fp_type *reports, __global fp_type *terms, uint is_whole_pass,
    ulong first_item, ulong end_item)
{
    __local uint accepted_here;
    __local fp_type posted[AT_LEAST_ONE(POSTED * MAP_GROUP_SIZE)];
    const ulong at = first_item + get_global_id(0);
    const uint filter = at / launch.stride, particle = at - (ulong)filter * launch.stride;
    if (POSTED > 0 && at < end_item) {
        const smc_stream stream = {keys[filter], launch.step, launch.slot};
        post_draws(posted, stream, ORIGIN(launch) + particle);
    }
    if (item() == 0)
        accepted_here = 0;
    barrier(CLK_LOCAL_MEM_FENCE); // The count has started, and the draws are posted.
    if (at < end_item) {
        const bool accepted = particle < launch.particles && map_item(
            old_state, new_state, old_cumulative, new_cumulative, log_weights, scratch, ancestors, keys,
            shared, tables, roots, spans, inputs, store, launch, filter, particle, posted + item(), terms);
        if (!is_whole_pass)
            new_cumulative[at] = accepted;
        else if (accepted)
            atomic_inc(&accepted_here);
        if (is_whole_pass && particle == 0)
            store_weights(report_of(reports, launch, 0, filter), roots[filter], roots[filter].sum);
    }
    barrier(CLK_LOCAL_MEM_FENCE); // Every item is counted.
    if (is_whole_pass && item() == 0 && accepted_here > 0)
        atomic_add((__global uint *)(report_of(reports, launch, 0, 0) + 3), accepted_here << 1);
}

#endif
