// Combines a large filter's tiles, reports on the pass, and lays the tiles out for the next
// resampling. A block is TILE tiles. Needs nodes.cl and placement.cl.

INLINE uint blocks_of(smc_launch launch)
{
    return (launch.tiles + TILE - 1) / TILE;
}

// Runs only where a filter has several blocks.
GROUP_KERNEL combine_blocks(
    __global fp_type *tile_nodes, const __global fp_type *tile_moments,
    __global fp_type *block_nodes, __global fp_type *block_moments, __global uint *tile_cumulative,
    smc_launch launch)
{
    __local Board board;
    const uint group = get_group_id(0), filter = group / blocks_of(launch), block = group % blocks_of(launch);
    const size_t first = (size_t)filter * launch.tiles + block * TILE;
    const size_t width = 3 * launch.summaries;
    Children entries;
    const WeightNode node = combine_nodes(&board, &entries, nodes_of(tile_nodes, filter, launch.tiles), block * TILE);
    STORE_ENTRIES(uint, entries.cumulative, tile_cumulative + (size_t)group * TILE + item() * PER_ITEM);
    if (item() == 0)
        store_node(nodes_of(block_nodes, filter, blocks_of(launch)), block, node);
    for (uint s = 0; s < launch.summaries; ++s)
        combine_moments(&board, &entries, node, tile_moments + first * width, launch.summaries, s,
                        block_moments + group * width, 1);
}

// Names a tile to the tiles of children that start in it.
INLINE void name_feeder(uint tile, ulong start, ulong end, __global uint *first_feeders)
{
    const ulong brood = TILE * CHILD;
    const uint beyond = (end + brood - 1) / brood;
    UNROLL_A_LITTLE for (uint fed = (start + brood - 1) / brood; fed < beyond; ++fed)
        first_feeders[fed] = tile;
}

// Lays out a tile with each item. The children are the blocks if there are several, and otherwise the
// tiles. Every work-group combines them for itself, so that none waits for another. So does one more
// work-group for each summary, which reports just that.
GROUP_KERNEL finish_pass(
    __global fp_type *child_nodes, const __global fp_type *child_moments,
    __global fp_type *tile_nodes, const __global uint *tile_cumulative, __global WeightNode *roots,
    __global Span *spans, __global uint *first_feeders, __global fp_type *reports, smc_launch launch)
{
    __local Board board;
    __local uint sums_before[TILE + 1];
    const uint blocks = blocks_of(launch), slices = (launch.tiles + GROUP_SIZE - 1) / GROUP_SIZE;
    const uint parts = slices + launch.summaries, filter = get_group_id(0) / parts, part = get_group_id(0) % parts;
    const uint count = blocks > 1 ? blocks : launch.tiles;
    const size_t first_child = (size_t)filter * count, first_tile = (size_t)filter * launch.tiles;
    const uint tile = min(part * GROUP_SIZE + item(), launch.tiles - 1), block = tile / TILE;
    const Nodes children = nodes_of(child_nodes, filter, count);
    const bool keeps_record = part == 0 && item() == 0;

    // These loads take as long as the combining, so they start before it.
    WeightNode old_root = {0};
    if (keeps_record)
        old_root = roots[filter];
    const uint tile_total = total_of(nodes_of(tile_nodes, filter, launch.tiles), tile);
    uint block_total = 0, before = 0, through = 0;
    if (blocks > 1) {
        const __global uint *sum = tile_cumulative + first_child * TILE + tile;
        block_total = total_of(children, block);
        before = tile % TILE == 0 ? 0 : sum[-1], through = sum[0];
    }

    Children entries;
    const WeightNode root = combine_nodes(&board, &entries, children, 0);
    __global fp_type *report = report_of(reports, launch, 0, filter);
    if (part >= slices) {
        combine_moments(&board, &entries, root, child_moments + first_child * 3 * launch.summaries,
                        launch.summaries, part - slices, report + RECORD_LENGTH, root.sum);
        return;
    }

    post_running_sums(sums_before, &entries);
    barrier(CLK_LOCAL_MEM_FENCE); // The children's running sums are posted.
    Span span = new_span(0, launch.particles * CHILD, root.total);
    if (blocks > 1)
        span = new_span(position(span, sums_before[block]), position(span, sums_before[block + 1]), block_total);
    else
        before = sums_before[tile], through = sums_before[tile + 1];
    if (part * GROUP_SIZE + item() < launch.tiles) {
        const ulong start = position(span, before), end = position(span, through);
        spans[first_tile + tile] = new_span(start, end, tile_total);
        name_feeder(tile, start, end, first_feeders + first_tile);
    }
    if (keeps_record) {
        store_record(report, launch, old_root, root);
        roots[filter] = root;
    }
}
