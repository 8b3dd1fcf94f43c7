// A pass over a large filter, with a work-group for each tile. Needs pass.cl.

GROUP_KERNEL pass_tiles(
    PASS_PARAMETERS, const __global uint *first_feeders, __global Node *tile_nodes,
    __global fp_type *tile_moments)
{
    __local Board board;
    const uint group = get_group_id(0), filter = group / launch.tiles, tile = group % launch.tiles;
    const Node root = roots[filter];
    const uint2 key = keys[filter];
    const bool resamples = PARENTS != OWN && will_resample(root, launch);
    Particles own;
    locate(&own, launch, filter, tile);

    uint parents[PER_ITEM];
#if PARENTS == PLACED
    __local Marks marks;
    const uint low = first_feeders[group];
    const uint high = tile + 1 < launch.tiles ? first_feeders[group + 1] : tile;
    const uint offset = child_words(key, launch.step, 0).x;
    const Brood brood = new_brood(&marks, key, launch.step, offset, tile, launch.particles);
    clear_marks(&marks);
    barrier(CLK_LOCAL_MEM_FENCE); // No mark is cleared after it is made.
    if (resamples)
        mark_from_tiles(&marks, brood, low, high, spans + (group - tile), old_cumulative + own.base,
                        launch.particles);
    barrier(CLK_LOCAL_MEM_FENCE); // All marks are made.
    spread_marks(&marks, parents);
#endif
    settle_parents(&own, parents, resamples, ancestors);
    if (own.is_stored && resamples) {
        EACH_COLUMN(c) {
            const __global fp_type *column = old_state + c * own.column_pitch + own.base;
            EACH(k) own.state[k][c] = column[parents[k]];
        }
    } else if (own.is_stored) {
        load_particles(&own, old_state, log_weights);
    }

    const Context context = context_of(
        own.base, launch, 0, filter, key, shared, tables, scratch, store, resamples ? 0 : root.largest);
    const uint accepted = move_particles(&own, context, launch.particles, new_cumulative);
    if (WRITES_STATE && !MAPS_APART && own.is_stored)
        store_state(&own, new_state);
    const Node node = weigh_particles(&board, &own, accepted);
    if (own.is_stored) {
        STORE_ENTRIES(uint, own.cumulative, new_cumulative + own.base + own.first);
        // A failed or collapsed filter goes on reading its log-weights.
        if (launch.keeps_log_weights || !is_alive(node))
            STORE_ENTRIES(fp_type, own.log_weights, log_weights + own.base + own.first);
    }
    if (item() == 0)
        tile_nodes[group] = node;
    summarise_particles(&board, &own, context, node, tile_moments + (size_t)group * 3 * SUMMARIES, 1);
}
