// The fused pass: resample, move, weigh and summarise, in one trip through memory. `pass_tiles`
// gives each tile of a large filter a work-group; `pass_whole` keeps a filter of one tile in its
// work-group for many steps. Both give the same bits. A costly map runs beforehand in `map_items`.
//
// Needs offspring.cl, program.cl, and from the generator: COLUMNS, SUMMARIES, SHARED, PARENTS,
// WRITES_STATE, ACCEPTS, KEEPS_ANCESTORS, USES_STORE, WHOLE, MAPS_APART, and the functions share,
// map_neighbours or map_alone, and summarise.

// The values of PARENTS.
#define OWN 0
#define PLACED 1
#define MERGED 2

#define AT_LEAST_ONE(count) ((count) > 0 ? (count) : 1)
#define SUMMARY_ROUNDS ((SUMMARIES + SUMMARIES_AT_ONCE - 1) / SUMMARIES_AT_ONCE)
#define EACH_COLUMN(c) UNROLL_COLUMNS for (int c = 0; c < COLUMNS; ++c)

#define PASS_PARAMETERS \
    const __global fp_type *old_state, __global fp_type *new_state, \
    const __global uint *old_cumulative, __global uint *new_cumulative, \
    __global fp_type *log_weights, __global fp_type *scratch, __global uint *ancestors, \
    const __global uint2 *keys, const __global fp_type *shared, TABLE_SPACE const fp_type *tables, \
    __global Node *roots, __global Span *spans, __global fp_type *store, smc_launch launch

// One item's particles.
typedef struct {
    // The first one's index in its filter, and the filter's in a column.
    uint first;
    size_t base;
    size_t column_pitch;
    // False for an item that has nothing but padding, and must not touch the arrays.
    bool is_stored;
    fp_type state[PER_ITEM][AT_LEAST_ONE(COLUMNS)];
    fp_type log_weights[PER_ITEM];
    fp_type weights[PER_ITEM];
    uint cumulative[PER_ITEM];
    uint cumulative_before;
} Particles;

// The parameters, and the series at each step, have one row for all filters or one for each.
typedef struct {
    uint parameter_rows;
    uint parameters;
    uint rows_per_step;
    uint series_width;
    uint first_step;
    uint steps;
} InputShapes;

__kernel void share_values(
    const __global fp_type *inputs, TABLE_SPACE const fp_type *tables, __global fp_type *shared,
    InputShapes shapes)
{
    const uint filters = max(shapes.parameter_rows, shapes.rows_per_step);
    const size_t index = get_global_id(0), step = index / filters, filter = index % filters;
    if (step < shapes.steps) {
        const __global fp_type *series = inputs + (size_t)shapes.parameter_rows * shapes.parameters;
        const size_t row = step * shapes.rows_per_step + filter % shapes.rows_per_step;
        share(inputs + filter % shapes.parameter_rows * shapes.parameters, series + row * shapes.series_width,
              shapes.first_step + (uint)step, tables, shared + index * SHARED);
    }
}

INLINE void locate(Particles *own, smc_launch launch, uint filter, uint tile)
{
    own->first = tile * TILE + item() * PER_ITEM;
    own->base = (size_t)filter * launch.stride;
    own->column_pitch = (size_t)launch.filters * launch.stride;
    own->is_stored = own->first < launch.particles;
    EACH(k) {
        own->log_weights[k] = 0;
        EACH_COLUMN(c) own->state[k][c] = 0;
    }
}

INLINE void load_particles(
    Particles *own, const __global fp_type *state, const __global fp_type *log_weights)
{
    const size_t at = own->base + own->first;
    LOAD_ENTRIES(fp_vector, own->log_weights, log_weights + at);
    EACH_COLUMN(c) {
        fp_type column[PER_ITEM];
        LOAD_ENTRIES(fp_vector, column, state + c * own->column_pitch + at);
        EACH(k) own->state[k][c] = column[k];
    }
}

INLINE void store_state(const Particles *own, __global fp_type *state)
{
    EACH_COLUMN(c) {
        fp_type column[PER_ITEM];
        EACH(k) column[k] = own->state[k][c];
        STORE_ENTRIES(fp_vector, column, state + c * own->column_pitch + own->base + own->first);
    }
}

// Settles each particle's parent, which is itself if the filter does not resample.
INLINE void settle_parents(
    const Particles *own, uint *parents, bool resamples, __global uint *ancestors)
{
    if (!resamples || !own->is_stored)
        EACH(k) parents[k] = own->first + k;
    else if (PARENTS == MERGED)
        LOAD_ENTRIES(uint8, parents, ancestors + own->base + own->first);
    if (PARENTS != OWN && KEEPS_ANCESTORS && own->is_stored)
        STORE_ENTRIES(uint8, parents, ancestors + own->base + own->first);
}

INLINE Context context_of(
    size_t base, smc_launch launch, uint later_steps, uint filter, uint2 key,
    const __global fp_type *shared, TABLE_SPACE const fp_type *tables,
    __global fp_type *scratch, __global fp_type *store, fp_type centre)
{
    const size_t row = (size_t)(launch.shared_row + later_steps) * launch.shared_filters;
    const Context context = {
        {key, launch.step + later_steps, launch.slot},
        shared + (row + min(filter, launch.shared_filters - 1)) * SHARED,
        tables, scratch + base, (size_t)launch.filters * launch.stride, centre,
        store, launch.pages, launch.fields, launch.positions};
    return context;
}

// Gives how many of the item's particles accepted.
INLINE uint move_particles(
    Particles *own, Context context, uint particles, const __global uint *acceptances)
{
    uint accepted = 0;
    if (own->first + PER_ITEM > particles)
        EACH(k) own->log_weights[k] = own->first + k < particles ? own->log_weights[k] : SMC_MINUS_INFINITY;
    if (own->is_stored) {
#if MAPS_APART
        EACH(k) accepted += own->first + k < particles ? acceptances[own->base + own->first + k] : 0;
#else
        UNROLL_PARTICLES for (int k = 0; k < PER_ITEM; k += SMC_NUMBERS_PER_CALL)
            accepted += map_neighbours(context, own->first + k, particles, own->state + k, own->log_weights + k);
#endif
    }
    return accepted;
}

#if MAPS_APART

INLINE bool map_item(PASS_PARAMETERS, ulong at)
{
    const uint filter = at / launch.stride, particle = at % launch.stride;
    if (particle >= launch.particles)
        return false;
    const Context context = context_of(
        (size_t)filter * launch.stride, launch, 0, filter, keys[filter], shared, tables, scratch, store, roots[filter].largest);
    fp_type state[AT_LEAST_ONE(COLUMNS)], log_weight = log_weights[at];
    UNROLL for (int c = 0; c < COLUMNS; ++c)
        state[c] = old_state[c * context.column_pitch + at];
    const bool accepted = map_alone(context, particle, state, &log_weight);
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
            shared, tables, roots, spans, store, launch, at);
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

INLINE Node weigh_particles(__local Board *board, Particles *own, uint accepted)
{
    Node node;
    fp_type squares[PER_ITEM];
    node.largest = relative_weights(board, own->log_weights, own->weights);
    EACH(k) squares[k] = own->weights[k] * own->weights[k];
    own->cumulative_before = sum_children(board, &node, own->weights, squares, own->cumulative);
#if ACCEPTS
    node.accepted = group_count(board, accepted);
#else
    node.accepted = 0;
#endif
    return node;
}

INLINE void summarise_particles(
    __local Board *board, Particles *own, Context context, Node node, __global fp_type *out,
    fp_type divisor)
{
#if SUMMARIES > 0
    fp_type values[SUMMARY_ROUNDS * SUMMARIES_AT_ONCE][PER_ITEM] = {{0}};
    if (own->is_stored) {
        UNROLL_PARTICLES for (int k = 0; k < PER_ITEM; ++k)
            summarise(context, own->first + k, own->state[k], values, k);
    }
    UNROLL_SUMMARIES for (int first = 0; first < SUMMARIES; first += SUMMARIES_AT_ONCE) {
        fp_type moments[SUMMARIES_AT_ONCE][3];
        particle_moments(board, node, own->weights, values + first, moments);
        UNROLL for (int s = 0; s < SUMMARIES_AT_ONCE; ++s)
            if (item() == 0 && first + s < SUMMARIES)
                store_moments(out + 3 * (first + s), moments[s], divisor);
    }
#endif
}

#if !WHOLE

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
    const Brood brood = clear_marks(&marks, key, launch.step, tile, launch.particles);
    if (resamples)
        mark_from_tiles(&marks, brood, low, high, spans + (group - tile), old_cumulative + own.base,
                        launch.particles);
    spread_marks(&board, &marks, parents);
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
        STORE_ENTRIES(uint8, own.cumulative, new_cumulative + own.base + own.first);
        // A failed or collapsed filter goes on reading its log-weights.
        if (launch.keeps_log_weights || !is_alive(node))
            STORE_ENTRIES(fp_vector, own.log_weights, log_weights + own.base + own.first);
    }
    if (item() == 0)
        tile_nodes[group] = node;
    summarise_particles(&board, &own, context, node, tile_moments + (size_t)group * 3 * SUMMARIES, 1);
}

#else

INLINE void exchange_states(__local fp_type *exchange, Particles *own, const uint *parents)
{
    EACH_COLUMN(c) {
        EACH(k) exchange[own->first + k] = own->state[k][c];
        barrier(CLK_LOCAL_MEM_FENCE); // The whole column is posted.
        EACH(k) own->state[k][c] = exchange[parents[k]];
        barrier(CLK_LOCAL_MEM_FENCE); // It is read before the next is posted.
    }
}

GROUP_KERNEL pass_whole(PASS_PARAMETERS, __global fp_type *reports)
{
    __local Board board;
    __local Marks marks;
    __local fp_type exchange[TILE] ALIGNED;
    const uint filter = get_group_id(0);
    const uint2 key = keys[filter];
    const ulong end = launch.particles * CHILD;
    Node root = roots[filter];
    Particles own;
    locate(&own, launch, filter, 0);
    if (own.is_stored) {
        load_particles(&own, old_state, log_weights);
        own.cumulative_before = load_cumulative(own.cumulative, old_cumulative + own.base);
    }
    barrier(CLK_GLOBAL_MEM_FENCE); // Every item has read the root before it is replaced.

    for (uint later_steps = 0; later_steps < launch.steps; ++later_steps) {
        const bool resamples = PARENTS != OWN && will_resample(root, launch);
        uint parents[PER_ITEM];
#if PARENTS == PLACED
        const Brood brood = clear_marks(&marks, key, launch.step + later_steps, 0, launch.particles);
        if (resamples && own.is_stored)
            mark_children(&marks, brood, new_span(0, end, root.total), own.cumulative_before,
                          own.cumulative, own.first);
        spread_marks(&board, &marks, parents);
#endif
#if PARENTS != OWN
        settle_parents(&own, parents, resamples, ancestors);
        exchange_states(exchange, &own, parents);
        EACH(k) own.log_weights[k] = resamples ? 0 : own.log_weights[k];
#endif
        const Context context = context_of(
            own.base, launch, later_steps, filter, key, shared, tables, scratch, store,
            resamples ? 0 : root.largest);
        const uint accepted = move_particles(&own, context, launch.particles, new_cumulative);
        const Node node = weigh_particles(&board, &own, accepted);
        __global fp_type *report = report_of(reports, launch, later_steps, filter);
        if (item() == 0)
            store_record(report, launch, root, node);
        summarise_particles(&board, &own, context, node, report + RECORD_LENGTH, node.sum);
        root = node;
#if USES_STORE
        barrier(CLK_GLOBAL_MEM_FENCE); // The next step may fetch what any item has kept.
#endif
    }

    if (own.is_stored) {
        if (WRITES_STATE && !MAPS_APART)
            store_state(&own, new_state);
        STORE_ENTRIES(uint8, own.cumulative, new_cumulative + own.base + own.first);
        STORE_ENTRIES(fp_vector, own.log_weights, log_weights + own.base + own.first);
    }
    if (item() == 0) {
        roots[filter] = root;
        spans[filter] = new_span(0, end, root.total);
    }
}

#endif
