// The parts of the fused pass: resample, move, weigh and summarise, in one trip through memory.
// tiles.cl and whole.cl are two schedules of them, which give the same bits. A costly map runs
// beforehand in map_items.cl, and the pass then only weighs and summarises.
//
// Needs offspring.cl, program.cl, and from the generator: COLUMNS, SUMMARIES, SHARED, DRAWS, PARENTS,
// WRITES_STATE, KEEPS_ANCESTORS, USES_STORE, REDUCES, MAPS_APART, DRAWS_AHEAD, and the functions
// share, summarise, and either map_alone or draw_neighbours and map_neighbours.

// The values of PARENTS.
#define UNCHANGED 0
#define PLACED 1
#define MERGED 2

// What one kernel writes, another may read with this many particles to an item.
#define MOST_PER_ITEM 8

#define AT_LEAST_ONE(count) ((count) > 0 ? (count) : 1)
#define SUMMARY_ROUNDS ((SUMMARIES + SUMMARIES_AT_ONCE - 1) / SUMMARIES_AT_ONCE)
// After a map that has run apart, only summaries need the states.
#define HELD_COLUMNS (MAPS_APART && !REDUCES ? 0 : COLUMNS)
#define EACH_COLUMN(c) UNROLL_COLUMNS for (int c = 0; c < HELD_COLUMNS; ++c)

#define PASS_PARAMETERS \
    const __global fp_type *old_state, __global fp_type *new_state, \
    const __global uint *old_cumulative, __global uint *new_cumulative, \
    __global fp_type *log_weights, __global fp_type *scratch, __global uint *ancestors, \
    const __global uint2 *keys, const __global fp_type *shared, TABLE_SPACE const fp_type *tables, \
    __global WeightNode *roots, __global Span *spans, const __global fp_type *inputs, \
    __global fp_type *store, smc_launch launch

// The draws of the neighbours that share their Philox calls.
typedef fp_type Draws[AT_LEAST_ONE(DRAWS)][SMC_NUMBERS_PER_CALL];

// One item's particles.
typedef struct {
    // The first one's index in its filter, and the filter's in a column.
    uint first;
    size_t base;
    size_t column_pitch;
    // False for an item beyond the padding that any kernel reads. It must not touch the arrays.
    bool is_stored;
    fp_type state[PER_ITEM][AT_LEAST_ONE(HELD_COLUMNS)];
    fp_type log_weights[PER_ITEM];
    fp_type weights[PER_ITEM];
    uint cumulative[PER_ITEM];
    uint cumulative_before;
#if DRAWS_AHEAD
    Draws draws[PER_ITEM / SMC_NUMBERS_PER_CALL];
#endif
} Particles;

// The parameters, and the series at each step, have one row for all filters or one for each.
typedef struct {
    uint parameter_rows;
    uint parameters;
    uint rows_per_step;
    uint series_width;
    uint first_step;
    uint padding;
    // The work-items of this launch, one for each step and filter.
    ulong first_item;
    ulong end_item;
} smc_input_shapes;

__kernel void share_values(
    const __global fp_type *inputs, TABLE_SPACE const fp_type *tables, __global fp_type *shared,
    smc_input_shapes shapes)
{
    const uint filters = max(shapes.parameter_rows, shapes.rows_per_step);
    const size_t index = shapes.first_item + get_global_id(0), step = index / filters, filter = index % filters;
    if (index < shapes.end_item) {
        const __global fp_type *series = inputs + (size_t)shapes.parameter_rows * shapes.parameters;
        const size_t row = step * shapes.rows_per_step + filter % shapes.rows_per_step;
        const Row entries = {series + row * shapes.series_width, shapes.series_width};
        share(inputs + filter % shapes.parameter_rows * shapes.parameters, entries,
              shapes.first_step + (uint)step, tables, shared + index * SHARED);
    }
}

// The filter's row among `rows`. Most runs need no division.
INLINE uint in_rotation(uint filter, uint rows)
{
    return rows == 1 ? 0 : filter < rows ? filter : filter % rows;
}

INLINE void locate(Particles *held, smc_launch launch, uint filter, uint tile)
{
    held->first = tile * TILE + item() * PER_ITEM;
    held->base = (size_t)filter * launch.stride;
    held->column_pitch = (size_t)launch.filters * launch.stride;
    held->is_stored = held->first / MOST_PER_ITEM * MOST_PER_ITEM < launch.particles;
    EACH(k) {
        held->log_weights[k] = 0;
        EACH_COLUMN(c) held->state[k][c] = 0;
    }
}

INLINE void load_particles(
    Particles *held, const __global fp_type *state, const __global fp_type *log_weights)
{
    const size_t at = held->base + held->first;
    LOAD_ENTRIES(fp_type, held->log_weights, log_weights + at);
    EACH_COLUMN(c) {
        fp_type column[PER_ITEM];
        LOAD_ENTRIES(fp_type, column, state + c * held->column_pitch + at);
        EACH(k) held->state[k][c] = column[k];
    }
}

INLINE void store_state(const Particles *held, __global fp_type *state)
{
    EACH_COLUMN(c) {
        fp_type column[PER_ITEM];
        EACH(k) column[k] = held->state[k][c];
        STORE_ENTRIES(fp_type, column, state + c * held->column_pitch + held->base + held->first);
    }
}

// A child whose parent is in another shard has its state already.
INLINE bool is_received(smc_launch launch, uint child)
{
    return child < launch.first_fed || (child >= launch.end_of_fed && child < launch.particles);
}

// Settles each particle's parent, which is itself if the filter does not resample.
INLINE void settle_parents(
    const Particles *held, uint *parents, bool resamples, __global uint *ancestors)
{
    if (!resamples || !held->is_stored)
        EACH(k) parents[k] = held->first + k;
    else if (PARENTS == MERGED && !WHOLE)
        LOAD_ENTRIES(uint, parents, ancestors + held->base + held->first);
    if (PARENTS != UNCHANGED && KEEPS_ANCESTORS && held->is_stored)
        STORE_ENTRIES(uint, parents, ancestors + held->base + held->first);
}

INLINE Context context_of(
    size_t base, smc_launch launch, uint later_steps, uint filter, uint2 key,
    const __global fp_type *shared, TABLE_SPACE const fp_type *tables,
    const __global fp_type *inputs, __global fp_type *scratch, __global fp_type *store, fp_type centre)
{
    const size_t series_row
        = (size_t)(launch.shared_row + later_steps) * launch.series_filters + in_rotation(filter, launch.series_filters);
    inputs += (size_t)launch.parameter_rows * launch.parameters + series_row * launch.series_width;
    const size_t row = (size_t)(launch.shared_row + later_steps) * launch.shared_filters;
    shared += (row + in_rotation(filter, launch.shared_filters)) * SHARED;
    Context context = {
        .stream = {key, launch.step + later_steps, launch.slot},
        .series = {inputs, launch.series_width},
        .tables = tables, .scratch = scratch + base, .column_pitch = (size_t)launch.filters * launch.stride,
        .centre = centre, .store = store, .pages = launch.pages, .fields = launch.fields,
        .positions = launch.positions, .origin = launch.origin, .first_position = launch.first_position};
#if HOLDS_SHARED
    UNROLL for (int k = 0; k < SHARED; ++k)
        context.shared[k] = shared[k];
#else
    context.shared = shared;
#endif
    return context;
}

// Gives how many of the item's particles accepted.
INLINE uint move_particles(
    Particles *held, Context context, uint particles, const __global uint *acceptances)
{
    uint accepted = 0;
    if (held->first + PER_ITEM > particles)
        EACH(k) held->log_weights[k] = held->first + k < particles ? held->log_weights[k] : SMC_MINUS_INFINITY;
    if (held->is_stored) {
#if MAPS_APART
        EACH(k) accepted += held->first + k < particles ? acceptances[held->base + held->first + k] : 0;
#else
        const uint first = ORIGIN(context) + held->first;
        UNROLL_PARTICLES for (int k = 0; k < PER_ITEM; k += SMC_NUMBERS_PER_CALL) {
#if DRAWS_AHEAD
            fp_type (*draws)[SMC_NUMBERS_PER_CALL] = held->draws[k / SMC_NUMBERS_PER_CALL];
#else
            Draws draws;
            draw_neighbours(context.stream, first + k, draws);
#endif
            accepted += map_neighbours(
                context, first + k, ORIGIN(context) + particles, held->state + k, held->log_weights + k, draws);
        }
#endif
    }
    return accepted;
}

INLINE WeightNode weigh_particles(__local Board *board, Particles *held, uint accepted)
{
    WeightNode node;
    fp_type squares[PER_ITEM];
    node.largest = relative_weights(board, held->log_weights, held->weights);
    EACH(k) squares[k] = held->weights[k] * held->weights[k];
    held->cumulative_before = sum_children(board, &node, held->weights, squares, accepted, held->cumulative);
    return node;
}

INLINE void summarise_particles(
    __local Board *board, Particles *held, Context context, WeightNode node, __global fp_type *out,
    fp_type divisor)
{
#if SUMMARIES > 0
    fp_type values[SUMMARY_ROUNDS * SUMMARIES_AT_ONCE][PER_ITEM] = {{0}};
    if (held->is_stored) {
        UNROLL_PARTICLES for (int k = 0; k < PER_ITEM; ++k)
            summarise(context, ORIGIN(context) + held->first + k, held->state[k], values, k);
    }
    UNROLL_SUMMARIES for (int first = 0; first < SUMMARIES; first += SUMMARIES_AT_ONCE) {
        fp_type moments[SUMMARIES_AT_ONCE][3];
        particle_moments(board, node, held->weights, values + first, moments);
        UNROLL for (int s = 0; s < SUMMARIES_AT_ONCE; ++s)
            if (item() == 0 && first + s < SUMMARIES)
                store_moments(out + 3 * (first + s), moments[s], divisor);
    }
#endif
}
