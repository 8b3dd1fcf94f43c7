// Many passes over a filter of one tile, which stays in its work-group. Needs pass.cl.

// Work that is the same for the whole filter is done for this many steps at once, a step to an item.
#define STEPS_AT_ONCE 32

typedef struct {
    Marks marks;
    fp_type column[TILE] ALIGNED;
} Exchange;

INLINE void post_column(__local Exchange *exchange, const Particles *own, int c)
{
    EACH(k) exchange->column[own->first + k] = own->state[k][c];
}

// The marks are clear before and after.
INLINE void resample_whole(
    __local Exchange *exchange, Particles *own, bool resamples, uint2 key, uint step, uint offset,
    uint total, uint particles, __global uint *ancestors)
{
    uint parents[PER_ITEM];
    post_column(exchange, own, 0);
#if PARENTS == PLACED
    const Brood brood = new_brood(&exchange->marks, key, step, offset, 0, particles);
#if STRATIFIED
    barrier(CLK_LOCAL_MEM_FENCE); // Every child's offset is posted.
#endif
    if (resamples && own->is_stored)
        mark_children(&exchange->marks, brood, new_span(0, particles * CHILD, total),
                      own->cumulative_before, own->cumulative, own->first);
#endif
    barrier(CLK_LOCAL_MEM_FENCE); // All marks are made, and the first column is posted.
    spread_marks(&exchange->marks, parents);
    clear_marks(&exchange->marks);
    settle_parents(own, parents, resamples, ancestors);
    EACH(k) own->state[k][0] = exchange->column[parents[k]];
    UNROLL_COLUMNS for (int c = 1; c < COLUMNS; ++c) {
        barrier(CLK_LOCAL_MEM_FENCE); // The last column is read.
        post_column(exchange, own, c);
        barrier(CLK_LOCAL_MEM_FENCE); // This one is posted.
        EACH(k) own->state[k][c] = exchange->column[parents[k]];
    }
    EACH(k) own->log_weights[k] = resamples ? 0 : own->log_weights[k];
}

GROUP_KERNEL pass_whole(PASS_PARAMETERS, __global fp_type *reports)
{
    __local Board board;
    __local Exchange exchange;
    __local uint offsets[STEPS_AT_ONCE];
    // The root before each step, and after the last.
    __local Node history[STEPS_AT_ONCE + 1];
    const uint filter = get_group_id(0);
    const uint2 key = keys[filter];
    Node root = roots[filter];
    Particles own;
    locate(&own, launch, filter, 0);
    if (own.is_stored) {
        load_particles(&own, old_state, log_weights);
        own.cumulative_before = load_cumulative(own.cumulative, old_cumulative + own.base);
    }
    clear_marks(&exchange.marks);

    for (uint done = 0; done < launch.steps; done += STEPS_AT_ONCE) {
        const uint count = min(launch.steps - done, (uint)STEPS_AT_ONCE);
        if (item() < count)
            offsets[item()] = child_words(key, launch.step + done + item(), 0).x;
        if (item() == 0)
            history[0] = root;
        // The offsets are posted, and every item has read the root before it is replaced.
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

        for (uint at = 0; at < count; ++at) {
            const bool resamples = PARENTS != OWN && will_resample(root, launch);
            const Context context = context_of(
                own.base, launch, done + at, filter, key, shared, tables, scratch, store,
                resamples ? 0 : root.largest);
#if PARENTS != OWN
            resample_whole(&exchange, &own, resamples, key, context.stream.step, offsets[at], root.total,
                           launch.particles, ancestors);
#endif
            root = weigh_particles(&board, &own, move_particles(&own, context, launch.particles, new_cumulative));
            if (item() == 0)
                history[at + 1] = root;
            summarise_particles(&board, &own, context, root,
                                report_of(reports, launch, done + at, filter) + RECORD_LENGTH, root.sum);
#if USES_STORE
            barrier(CLK_GLOBAL_MEM_FENCE); // The next step may fetch what any item has kept.
#endif
        }

        barrier(CLK_LOCAL_MEM_FENCE); // The history is complete.
        if (item() < count)
            store_record(report_of(reports, launch, done + item(), filter), launch, history[item()],
                         history[item() + 1]);
    }

    if (own.is_stored) {
        if (WRITES_STATE && !MAPS_APART)
            store_state(&own, new_state);
        STORE_ENTRIES(uint, own.cumulative, new_cumulative + own.base + own.first);
        STORE_ENTRIES(fp_type, own.log_weights, log_weights + own.base + own.first);
    }
    if (item() == 0) {
        roots[filter] = root;
        spans[filter] = new_span(0, launch.particles * CHILD, root.total);
    }
}
