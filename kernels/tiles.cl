// A pass over a large filter, with a work-group for each tile. Needs pass.cl, nodes.cl and CHAINS.
//
// `finish_pass` combines the tiles after it. But where the device runs all the work-groups at once,
// that launch costs more than the work, and the pass CHAINS: a step that `follows` another does it
// in every work-group, and has one more work-group for each summary to report that.

// Where more tiles than this feed one, a search for each child is quicker than a sweep.
#define MOST_TILES_SWEPT 8

// Where a filter's tiles lie: as `finish_pass` left them, or else as this work-group has found.
typedef struct {
    const __global Span *spans;
    bool is_local;
    Span whole;
    const __local uint *sums_before;
    Nodes nodes;
} Layout;

INLINE Span span_of(Layout layout, uint tile)
{
    if (!layout.is_local)
        return layout.spans[tile];
    return new_span(position(layout.whole, layout.sums_before[tile]),
                    position(layout.whole, layout.sums_before[tile + 1]), total_of(layout.nodes, tile));
}

// Posts the tile that holds the start of a brood's strata, if it is one of this item's.
INLINE void post_feeder(__local uint *feeder, const Children *tiles, Span whole, uint brood)
{
    const ulong point = brood * (TILE * CHILD);
    if (position(whole, tiles->cumulative_before) <= point
        && point < position(whole, tiles->cumulative[PER_ITEM - 1])) {
        uint tile = item() * PER_ITEM;
        EACH(k) tile += position(whole, tiles->cumulative[k]) <= point;
        *feeder = tile;
    }
}

INLINE uint search_parent(
    ulong point, uint low, uint high, Layout layout, const __global uint *cumulative, uint particles)
{
    while (low < high) {
        const uint middle = (low + high + 1) / 2;
        if (span_of(layout, middle).start <= point)
            low = middle;
        else
            high = middle - 1;
    }
    return parent_in_tile(point, low, span_of(layout, low), cumulative, particles);
}

// Marks the brood from the tiles `low` to `high`, which hold all of its parents.
INLINE void mark_from_tiles(
    __local Marks *marks, Brood brood, uint low, uint high, Layout layout,
    const __global uint *cumulative, uint particles)
{
    if (high - low < MOST_TILES_SWEPT) {
        for (uint tile = low; tile <= high; ++tile) {
            const uint first = tile * TILE + item() * PER_ITEM;
            if (first < particles) {
                uint entries[PER_ITEM];
                const uint before = load_cumulative(entries, cumulative + tile * TILE);
                mark_children(marks, brood, span_of(layout, tile), before, entries, first);
            }
        }
    } else {
        for (int child = item(); child < brood.count; child += GROUP_SIZE) {
            const ulong point = upsample(brood.first + child, offset_of(marks, brood, child));
            marks->parents[child] = search_parent(point, low, high, layout, cumulative, particles);
        }
    }
}

GROUP_KERNEL pass_tiles(
    PASS_PARAMETERS, const __global uint *first_feeders, __global fp_type *old_nodes,
    const __global fp_type *old_moments, __global fp_type *tile_nodes, __global fp_type *tile_moments,
    __global fp_type *reports, uint follows)
{
    __local Board board;
    __local uint sums_before[CHAINS ? TILE + 1 : 1], feeders[2];
    const bool combines = CHAINS && follows;
    const uint groups_per_filter = launch.tiles + (combines ? SUMMARIES : 0);
    const uint launched = launch.first_group + get_group_id(0);
    const uint filter = launched / groups_per_filter, tile = launched % groups_per_filter;
    const uint first_tile = filter * launch.tiles, group = first_tile + tile;
    const uint2 key = keys[filter];
    Layout layout = {spans + first_tile, combines, {0}, sums_before, nodes_of(old_nodes, filter, launch.tiles)};
    WeightNode root = {0};
    if (!combines || (tile == 0 && item() == 0))
        root = roots[filter];
#if CHAINS
    if (combines) {
        const WeightNode old_root = root;
        Children tiles;
        root = combine_nodes(&board, &tiles, layout.nodes, 0);
        // The launch's report is that of the step before.
        __global fp_type *report = report_of(reports, launch, 0, filter);
        if (tile >= launch.tiles) {
            combine_moments(&board, &tiles, root, old_moments + first_tile * 3 * SUMMARIES, SUMMARIES,
                            tile - launch.tiles, report + RECORD_LENGTH, root.sum);
            return;
        }
        if (tile == 0 && item() == 0) {
            store_record(report, launch, old_root, root);
            roots[filter] = root;
        }
        layout.whole = new_span(0, launch.particles * CHILD, root.total);
        post_running_sums(sums_before, &tiles);
        post_feeder(feeders, &tiles, layout.whole, tile);
        post_feeder(feeders + 1, &tiles, layout.whole, tile + 1);
    }
#endif
    const bool resamples = PARENTS != UNCHANGED && !MAPS_APART && will_resample(root, launch);
    Particles held;
    locate(&held, launch, filter, tile);

    uint parents[PER_ITEM];
#if PARENTS == PLACED && !MAPS_APART
    __local Marks marks;
    const bool is_last = tile + 1 == launch.tiles;
    uint low = 0, high = tile;
    if (!combines)
        low = first_feeders[group], high = is_last ? tile : first_feeders[group + 1];
    const uint offset = child_words(key, launch.step, 0).x;
    const Brood brood = new_brood(
        &marks, key, launch.step, offset, ORIGIN(launch) / TILE + tile, ORIGIN(launch) + launch.particles);
    clear_marks(&marks);
    barrier(CLK_LOCAL_MEM_FENCE); // No mark is cleared after it is made, and the layout is posted.
    if (combines && resamples)
        low = feeders[0], high = is_last ? tile : feeders[1];
    if (resamples)
        mark_from_tiles(&marks, brood, low, high, layout, old_cumulative + held.base, launch.particles);
    barrier(CLK_LOCAL_MEM_FENCE); // All marks are made.
    spread_marks(&marks, parents);
#endif
    if (!MAPS_APART)
        settle_parents(&held, parents, resamples, ancestors);
    if (held.is_stored && resamples) {
        EACH_COLUMN(c) {
            const __global fp_type *column = old_state + c * held.column_pitch + held.base;
            EACH(k) held.state[k][c] = column[parents[k]];
            if (IS_SHARD)
                EACH(k) if (is_received(launch, held.first + k))
                    held.state[k][c] = new_state[c * held.column_pitch + held.first + k];
        }
    } else if (held.is_stored) {
        load_particles(&held, MAPS_APART ? new_state : old_state, log_weights);
    }

    const Context context = context_of(
        held.base, launch, 0, filter, key, shared, tables, inputs, scratch, store, resamples ? 0 : root.largest);
    const uint accepted = move_particles(&held, context, launch.particles, new_cumulative);
    if (WRITES_STATE && !MAPS_APART && held.is_stored)
        store_state(&held, new_state);
    const WeightNode node = weigh_particles(&board, &held, accepted);
    if (held.is_stored) {
        STORE_ENTRIES(uint, held.cumulative, new_cumulative + held.base + held.first);
        // A failed or collapsed filter goes on reading its log-weights.
        if (launch.keeps_log_weights || !is_alive(node))
            STORE_ENTRIES(fp_type, held.log_weights, log_weights + held.base + held.first);
    }
    if (item() == 0)
        store_node(nodes_of(tile_nodes, filter, launch.tiles), tile, node);
    summarise_particles(&board, &held, context, node, tile_moments + (size_t)group * 3 * SUMMARIES, 1);
}
