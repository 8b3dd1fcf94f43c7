// Lays out a shard of a filter for the next resampling, once the host has combined all the shards.
// Needs combine.cl.

// An item for each tile. `starts` has the position of each of the shard's tiles or blocks, then the end.
__kernel void lay_out_shard(
    const __global ulong *starts, uint is_by_blocks, __global fp_type *tile_nodes, __global fp_type *block_nodes,
    const __global uint *tile_cumulative, __global Span *spans, __global uint *first_feeders, smc_launch launch)
{
    const uint tile = get_global_id(0);
    if (tile >= launch.tiles)
        return;
    const uint branch = is_by_blocks ? tile / TILE : tile;
    ulong start = starts[branch], end = starts[branch + 1];
    if (is_by_blocks) {
        const Span block = new_span(start, end, total_of(nodes_of(block_nodes, 0, blocks_of(launch)), branch));
        start = position(block, tile % TILE == 0 ? 0 : tile_cumulative[tile - 1]);
        end = position(block, tile_cumulative[tile]);
    }
    spans[tile] = new_span(start, end, total_of(nodes_of(tile_nodes, 0, launch.tiles), tile));

    // The outermost tiles stand in for the other shards.
    const ulong low = launch.origin * CHILD, length = launch.tiles * (TILE * CHILD);
    name_feeder(tile, tile == 0 ? 0 : min(sub_sat(start, low), length),
                tile + 1 == launch.tiles ? length : min(sub_sat(end, low), length), first_feeders);
}
