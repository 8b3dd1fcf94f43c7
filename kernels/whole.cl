// Many passes over a filter of one tile, which stays in its work-group. Needs pass.cl, and where the
// parents are MERGED, merge.cl, CHILDREN, IS_RESIDUAL, POINTS_ARE_STRATIFIED and ALLOWANCE.

// Work that is the same for the whole filter is done for this many steps at once, a step to an item.
#define STEPS_AT_ONCE 32

typedef struct {
    Marks marks;
    union {
        fp_type column[TILE];
        ulong leftovers[PARENTS == MERGED ? TILE : 1];
    } ALIGNED posted;
#if PARENTS == MERGED
    WideBoard board;
#endif
} Exchange;

#if DRAWS_AHEAD

// Where there are few filters, the rest of the device makes their draws for all of a launch's steps.
// One work-item for each step, filter and set of neighbours.
__kernel void draw_ahead(const __global uint2 *keys, __global fp_type *drawn, smc_launch launch)
{
    const uint at = get_global_id(0), sets = launch.stride / SMC_NUMBERS_PER_CALL;
    const uint filter = at / sets % launch.filters, later_steps = at / sets / launch.filters;
    if (later_steps >= launch.steps)
        return;
    const smc_stream stream = {keys[filter], launch.step + later_steps, launch.slot};
    Draws draws;
    draw_neighbours(stream, at % sets * SMC_NUMBERS_PER_CALL, draws);
    UNROLL for (int d = 0; d < DRAWS; ++d)
        UNROLL for (int k = 0; k < SMC_NUMBERS_PER_CALL; ++k)
            drawn[(at * DRAWS + d) * SMC_NUMBERS_PER_CALL + k] = draws[d][k];
}

// `drawn` is at the filter's draws for this step, if the host `has_drawn` them.
INLINE void take_draws(Particles *held, smc_stream stream, const __global fp_type *drawn, bool has_drawn)
{
    UNROLL for (int set = 0; set < PER_ITEM / SMC_NUMBERS_PER_CALL; ++set) {
        const uint first = held->first + set * SMC_NUMBERS_PER_CALL;
        if (!has_drawn) {
            draw_neighbours(stream, first, held->draws[set]);
        } else if (held->is_stored) {
            UNROLL for (int d = 0; d < DRAWS; ++d)
                UNROLL for (int k = 0; k < SMC_NUMBERS_PER_CALL; ++k)
                    held->draws[set][d][k] = drawn[first * DRAWS + d * SMC_NUMBERS_PER_CALL + k];
        }
    }
}

#endif

#if PARENTS == MERGED

// Marks the whole copies as runs and every other child by itself, and gives the number of copies.
INLINE uint mark_merged(
    __local Exchange *exchange, const Particles *held, bool resamples, uint2 key, uint step, uint total,
    uint particles)
{
    const bool takes_part = resamples && held->is_stored;
    ulong copies[PER_ITEM] = {0}, rest[PER_ITEM] = {0}, points[PER_ITEM], sum = 0;
    if (takes_part)
        split_lengths(new_span(0, particles * CHILD, total), held->cumulative_before, held->cumulative,
                      IS_RESIDUAL, ALLOWANCE, copies, rest);
#if IS_RESIDUAL
    int starts[PER_ITEM + 1] = {(int)wide_running_sum(&exchange->board, copies, &sum)};
    EACH(k) starts[k + 1] = (int)copies[k];
    mark_runs(&exchange->marks, starts, held->first);
#endif
    MergePlan plan = {0, 0, (uint)sum + (CHILDREN == PINNED)};
    const uint drawn = particles - plan.whole_copies;
    wide_running_sum(&exchange->board, rest, &sum);
    EACH(k) exchange->posted.leftovers[held->first + k] = rest[k];

    uint words[PER_ITEM], parents[PER_ITEM] = {0};
    item_words(words, key, step, held->first);
#if CHILDREN == OF_ONE_PARENT
    EACH(k) points[k] = only_point(key, step, particles);
    barrier(CLK_LOCAL_MEM_FENCE); // The leftovers are posted.
#elif POINTS_ARE_STRATIFIED
    EACH(k) points[k] = upsample(held->first + k, words[k]);
    barrier(CLK_LOCAL_MEM_FENCE); // The leftovers are posted.
#else
    EACH(k) points[k] = held->first + k < drawn ? spacing(words[k]) : 0;
    wide_running_sum(&exchange->board, points, &sum);
    if (resamples)
        scale_spacings(&plan, sum, IS_RESIDUAL ? drawn : particles, key, step);
    EACH(k) points[k] = point_at(plan, points[k]);
#endif
    if (resamples) {
        UNROLL for (uint jump = TILE / 2; jump > 0; jump /= 2)
            EACH(k) parents[k] += exchange->posted.leftovers[parents[k] + jump - 1] <= points[k] ? jump : 0;
        EACH(k) if (held->first + k < drawn)
            exchange->marks.parents[plan.whole_copies + held->first + k] = parents[k];
    }
    barrier(CLK_LOCAL_MEM_FENCE); // The leftovers are read before a column takes their place.
    return plan.whole_copies;
}

#endif

INLINE void post_column(__local Exchange *exchange, const Particles *held, int c)
{
    EACH(k) exchange->posted.column[held->first + k] = held->state[k][c];
}

// The marks are clear before and after.
INLINE void resample_whole(
    __local Exchange *exchange, Particles *held, bool resamples, uint2 key, uint step, uint offset,
    uint total, uint particles, __global uint *ancestors)
{
    uint parents[PER_ITEM];
#if PARENTS == MERGED
    const uint whole_copies = mark_merged(exchange, held, resamples, key, step, total, particles);
#endif
    post_column(exchange, held, 0);
#if PARENTS == PLACED
    const Brood brood = new_brood(&exchange->marks, key, step, offset, 0, particles);
#if STRATIFIED
    barrier(CLK_LOCAL_MEM_FENCE); // Every child's offset is posted.
#endif
    if (resamples && held->is_stored)
        mark_children(&exchange->marks, brood, new_span(0, particles * CHILD, total),
                      held->cumulative_before, held->cumulative, held->first);
#endif
    barrier(CLK_LOCAL_MEM_FENCE); // All marks are made, and the first column is posted.
    spread_marks(&exchange->marks, parents);
#if PARENTS == MERGED
    EACH(k) if (held->first + k >= whole_copies)
        parents[k] = exchange->marks.parents[held->first + k];
#endif
    clear_marks(&exchange->marks);
    settle_parents(held, parents, resamples, ancestors);
    EACH(k) held->state[k][0] = exchange->posted.column[parents[k]];
    UNROLL_COLUMNS for (int c = 1; c < COLUMNS; ++c) {
        barrier(CLK_LOCAL_MEM_FENCE); // The last column is read.
        post_column(exchange, held, c);
        barrier(CLK_LOCAL_MEM_FENCE); // This column is posted.
        EACH(k) held->state[k][c] = exchange->posted.column[parents[k]];
    }
    EACH(k) held->log_weights[k] = resamples ? 0 : held->log_weights[k];
}

GROUP_KERNEL pass_whole(
    PASS_PARAMETERS, __global fp_type *reports, const __global fp_type *drawn, uint has_drawn)
{
    __local Board board;
    __local Exchange exchange;
    __local uint offsets[STEPS_AT_ONCE];
    // The root before each step, and after the last.
    __local WeightNode history[STEPS_AT_ONCE + 1];
    const uint filter = launch.first_group + get_group_id(0);
    const uint2 key = keys[filter];
    WeightNode root = roots[filter];
    Particles held;
    locate(&held, launch, filter, 0);
    if (held.is_stored) {
        load_particles(&held, MAPS_APART ? new_state : old_state, log_weights);
        held.cumulative_before = load_cumulative(held.cumulative, old_cumulative + held.base);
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
            const bool resamples = PARENTS != UNCHANGED && will_resample(root, launch);
            const Context context = context_of(
                held.base, launch, done + at, filter, key, shared, tables, inputs, scratch, store,
                resamples ? 0 : root.largest);
#if DRAWS_AHEAD
            take_draws(&held, context.stream,
                       drawn + ((done + at) * launch.filters + filter) * launch.stride * DRAWS, has_drawn);
#endif
#if PARENTS != UNCHANGED && !MAPS_APART
            resample_whole(&exchange, &held, resamples, key, context.stream.step, offsets[at], root.total,
                           launch.particles, ancestors);
#endif
            root = weigh_particles(&board, &held, move_particles(&held, context, launch.particles, new_cumulative));
            if (item() == 0)
                history[at + 1] = root;
            summarise_particles(&board, &held, context, root,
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

    if (held.is_stored) {
        if (WRITES_STATE && !MAPS_APART)
            store_state(&held, new_state);
        STORE_ENTRIES(uint, held.cumulative, new_cumulative + held.base + held.first);
        STORE_ENTRIES(fp_type, held.log_weights, log_weights + held.base + held.first);
    }
    if (item() == 0) {
        roots[filter] = root;
        spans[filter] = new_span(0, launch.particles * CHILD, root.total);
    }
}
