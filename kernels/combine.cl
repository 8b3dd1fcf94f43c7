// Combines a large filter's tiles, reports on the pass, and lays the tiles out for the next
// resampling. A block is TILE tiles, and has a work-group. Needs tree.cl and placement.cl.

// One item's tiles or blocks.
typedef struct {
    fp_type scales[PER_ITEM];
    fp_type masses[PER_ITEM];
    uint cumulative[PER_ITEM];
    uint cumulative_before;
} Children;

INLINE uint blocks_of(smc_launch launch)
{
    return (launch.tiles + TILE - 1) / TILE;
}

INLINE Node combine_nodes(
    __local Board *board, Children *own, const __global Node *nodes, uint count)
{
    const Node empty = {SMC_MINUS_INFINITY, 0, 0, 0, 0};
    fp_type maxima[PER_ITEM], squares[PER_ITEM];
    uint accepted = 0;
    EACH(k) {
        Node child = empty;
        if (item() * PER_ITEM + k < count)
            child = nodes[item() * PER_ITEM + k];
        maxima[k] = child.largest;
        own->masses[k] = child.sum;
        squares[k] = child.squares;
        accepted += child.accepted;
    }
    Node node;
    node.largest = relative_weights(board, maxima, own->scales);
    EACH(k) {
        own->masses[k] *= own->scales[k];
        squares[k] *= own->scales[k] * own->scales[k];
    }
    own->cumulative_before = sum_children(board, &node, own->masses, squares, own->cumulative);
    node.accepted = group_count(board, accepted);
    return node;
}

// Moves the children's power sums of one summary to a common pivot, and adds them.
INLINE void combine_moments(
    __local Board *board, const Children *own, Node node, const __global fp_type *moments,
    uint summaries, uint s, __global fp_type *out, fp_type divisor)
{
    fp_type centres[PER_ITEM], firsts[PER_ITEM], seconds[PER_ITEM], terms[PER_ITEM];
    EACH(k) {
        centres[k] = firsts[k] = seconds[k] = 0;
        if (own->masses[k] != 0) {
            const __global fp_type *child = moments + 3 * ((item() * PER_ITEM + k) * summaries + s);
            centres[k] = child[0], firsts[k] = child[1], seconds[k] = child[2];
        }
        terms[k] = own->masses[k] * centres[k];
    }
    fp_type combined[3] = {SUM_8(terms, 0)};
    group_sums(board, combined, 1);
    combined[0] /= node.sum;
    EACH(k) {
        const fp_type scale = own->scales[k], mass = own->masses[k], gap = centres[k] - combined[0];
        seconds[k] = unless_zero(mass, scale * (seconds[k] + (gap + gap) * firsts[k]) + mass * gap * gap);
        firsts[k] = unless_zero(mass, scale * firsts[k] + mass * gap);
    }
    combined[1] = SUM_8(firsts, 0);
    combined[2] = SUM_8(seconds, 0);
    group_sums(board, combined + 1, 2);
    if (item() == 0)
        store_moments(out + 3 * s, combined, divisor);
}

// Runs only where a filter has several blocks.
GROUP_KERNEL combine_blocks(
    const __global Node *tile_nodes, const __global fp_type *tile_moments,
    __global Node *block_nodes, __global fp_type *block_moments, __global uint *tile_cumulative,
    smc_launch launch)
{
    __local Board board;
    const uint group = get_group_id(0), block = group % blocks_of(launch);
    const size_t first = (size_t)(group / blocks_of(launch)) * launch.tiles + block * TILE;
    const size_t width = 3 * launch.summaries;
    Children own;
    const Node node = combine_nodes(&board, &own, tile_nodes + first, launch.tiles - block * TILE);
    STORE_ENTRIES(uint8, own.cumulative, tile_cumulative + (size_t)group * TILE + item() * PER_ITEM);
    if (item() == 0)
        block_nodes[group] = node;
    for (uint s = 0; s < launch.summaries; ++s)
        combine_moments(&board, &own, node, tile_moments + first * width, launch.summaries, s,
                        block_moments + group * width, 1);
}

// Gives each of an item's tiles its span, and names it to the tiles of children that start in it.
INLINE void lay_out_tiles(
    const Children *own, Span block, uint first, uint tiles, const __global Node *nodes,
    __global Span *spans, __global uint *first_feeders)
{
    const ulong brood = TILE * CHILD;
    ulong start = position(block, own->cumulative_before);
    EACH(k) {
        const ulong end = position(block, own->cumulative[k]);
        if (first + k < tiles) {
            spans[first + k] = new_span(start, end, nodes[first + k].total);
            for (uint fed = (start + brood - 1) / brood; fed * brood < end; ++fed)
                first_feeders[fed] = first + k;
        }
        start = end;
    }
}

// The children are the blocks if there are several, and otherwise the tiles. Every block's
// work-group combines them for itself, so that none waits for another. So does one more work-group
// for each summary, which reports just that.
GROUP_KERNEL finish_pass(
    const __global Node *child_nodes, const __global fp_type *child_moments,
    const __global Node *tile_nodes, const __global uint *tile_cumulative, __global Node *roots,
    __global Span *spans, __global uint *first_feeders, __global fp_type *reports, smc_launch launch)
{
    __local Board board;
    __local uint block_bounds[2];
    const uint blocks = blocks_of(launch), parts = blocks + launch.summaries;
    const uint filter = get_group_id(0) / parts, block = get_group_id(0) % parts;
    const uint group = filter * blocks + block;
    const uint count = blocks > 1 ? blocks : launch.tiles;
    const size_t first_child = (size_t)filter * count, first_tile = (size_t)filter * launch.tiles;
    Children own;
    const Node root = combine_nodes(&board, &own, child_nodes + first_child, count);

    __global fp_type *report = report_of(reports, launch, 0, filter);
    if (item() == 0 && block == 0) {
        store_record(report, launch, roots[filter], root);
        roots[filter] = root;
    }
    if (block >= blocks) {
        combine_moments(&board, &own, root, child_moments + first_child * 3 * launch.summaries,
                        launch.summaries, block - blocks, report + RECORD_LENGTH, root.sum);
        return;
    }

    EACH(k) if (item() * PER_ITEM + k == block) {
        block_bounds[0] = k == 0 ? own.cumulative_before : own.cumulative[k - 1];
        block_bounds[1] = own.cumulative[k];
    }
    barrier(CLK_LOCAL_MEM_FENCE); // The item that holds this block has posted its bounds.
    Span span = new_span(0, launch.particles * CHILD, root.total);
    if (blocks > 1) {
        span = new_span(position(span, block_bounds[0]), position(span, block_bounds[1]),
                        child_nodes[group].total);
        own.cumulative_before = load_cumulative(own.cumulative, tile_cumulative + (size_t)group * TILE);
    }
    lay_out_tiles(&own, span, block * TILE + item() * PER_ITEM, launch.tiles, tile_nodes + first_tile,
                  spans + first_tile, first_feeders + first_tile);
}
