// The sweeps of exact quantiles: the twin of smc-core's quantiles.rs, which explains them.
// Needs columns.cl, merge.cl and placement.cl. Each kernel takes several columns, from `first_column`.

#define BINS 2048
#define BIN_BITS 11
#define EVEN_SHARE (fp_type)0.0625f
#define SIGN_PLACE (8 * sizeof(fp_type) - 1)

// What the second sweep collects from a bin. Where many particles tie, the sample holds their value,
// and their mass is what the bin's other particles leave.
#define NOTHING 0
#define EVERYTHING 1
#define ALL_BUT_SAMPLE(draw) (2 + (draw))

// In `snapshots` each column has running sums and spans of its own, and the roots do not apply.
#define SWEEP_PARAMETERS \
    COLUMN_PARAMETERS, const __global uint *cumulative, const __global Span *spans, const __global WeightNode *roots, \
    uint snapshots, __global Histogram *histograms, uint first_column

typedef struct {
    ulong offset;
    ulong lowest_key;
    ulong shift;
} Bins;

typedef struct {
    Bins bins;
    // OpenCL 1.2 has no 64-bit atomics, so a mass is two words. These three start as zeros.
    uint low_words[BINS];
    uint high_words[BINS];
    uint counts[BINS];
    uint choices[BINS];
    // Where each bin's candidates start, and where they end so far.
    uint starts[BINS];
    uint ends[BINS];
} Histogram;

// The carries come to the same number in any order.
#define ADD_MASS(low_word, high_word, mass) do { \
        const uint word_before = atomic_add(low_word, (uint)(mass)); \
        atomic_add(high_word, (uint)((mass) >> 32) + (word_before > ~(uint)(mass))); \
    } while (0)

INLINE fp_bits key_of(fp_type x, fp_type offset)
{
    const fp_bits magnitude = sub_sat(smc_as_bits(fabs(x) + offset) & RANK_MAX, smc_as_bits(offset));
    return (magnitude | (fp_bits)1 << SIGN_PLACE) ^ -(smc_as_bits(x) >> SIGN_PLACE);
}

INLINE uint bin_of(Bins bins, fp_type x)
{
    const fp_bits key = key_of(x, smc_as_fp((fp_bits)bins.offset));
    return min(sub_sat(key, (fp_bits)bins.lowest_key) >> bins.shift, (fp_bits)BINS - 1);
}

// One of GROUP_SIZE values from all over a column.
INLINE fp_type sampled(const __global fp_type *values, smc_launch launch, uint draw)
{
    const uint at = (ulong)draw * launch.filters * launch.particles / GROUP_SIZE;
    return with_positive_nan(values[(size_t)(at / launch.particles) * launch.stride + at % launch.particles]);
}

// Replaces the least and the greatest of an item's ranks by those of the group.
INLINE void group_extremes(__local Board *board, fp_rank *least, fp_rank *greatest)
{
    *least = ~group_max(board, ~*least);
    barrier(CLK_LOCAL_MEM_FENCE); // The first maximum is read.
    *greatest = group_max(board, *greatest);
}

// The least shift that puts `width` in the first 2^bits bins.
INLINE uint shift_for(ulong width, uint bits)
{
    return sub_sat(64 - (uint)clz(width), bits);
}

INLINE Bins bins_around(__local Board *board, fp_type sample)
{
    const bool is_finite = smc_is_finite(sample) != 0;
    fp_rank least = is_finite ? rank_of(sample) : RANK_MAX, greatest = is_finite ? rank_of(sample) : ~RANK_MAX;
    group_extremes(board, &least, &greatest);
    const fp_type low = least > greatest ? 0 : from_rank(least), high = least > greatest ? 0 : from_rank(greatest);
    const fp_type offset = low <= 0 && 0 <= high ? fabs(high * EVEN_SHARE - low * EVEN_SHARE) : 0;
    const fp_bits low_key = key_of(low, offset), width = key_of(high, offset) - low_key;
    const uint shift = shift_for(add_sat(width, width / 4), BIN_BITS);
    const Bins bins = {smc_as_bits(offset), sub_sat(low_key + width / 2, (fp_bits)(BINS / 2) << shift), shift};
    return bins;
}

// An item's particles in a tile, which counts through one filter after another.
INLINE void load_masses(
    const __global fp_type *all_values, const __global uint *cumulative, const __global Span *spans,
    const __global WeightNode *roots, uint snapshots, uint column, smc_launch launch, uint tile, fp_type *values,
    ulong *masses)
{
    cumulative += (size_t)snapshots * column * launch.filters * launch.stride;
    spans += (size_t)snapshots * column * launch.filters * launch.tiles;
    const uint filter = tile / launch.tiles, first = tile % launch.tiles * TILE;
    const size_t base = (size_t)filter * launch.stride + first;
    EACH(k) values[k] = 0, masses[k] = 0;
    if (first + item() * PER_ITEM < launch.particles) {
        const bool is_living = snapshots || is_alive(roots[filter]);
        const Span span = spans[tile];
        uint sums[PER_ITEM];
        LOAD_ENTRIES(fp_type, values, all_values + base + item() * PER_ITEM);
        ulong start = position(span, load_cumulative(sums, cumulative + base));
        EACH(k) {
            const ulong end = position(span, sums[k]);
            values[k] = with_positive_nan(values[k]);
            masses[k] = is_living ? length_between(start, end) : 0;
            start = end;
        }
    }
}

// Copies columns with their weights to the snapshots from `first_snapshot`. A work-group for each tile
// and column. The tiles of a filter that is not alive get spans of no length.
GROUP_KERNEL take_snapshots(
    COLUMN_PARAMETERS, const __global uint *cumulative, const __global Span *spans, const __global WeightNode *roots,
    uint first_snapshot, __global fp_type *kept_values, __global uint *kept_cumulative, __global Span *kept_spans)
{
    const uint group = launch.first_group + get_group_id(0), all_tiles = launch.filters * launch.tiles;
    const uint column = group / all_tiles, tile = group % all_tiles, filter = tile / launch.tiles;
    const uint first = tile % launch.tiles * TILE + item() * PER_ITEM;
    const size_t at = (size_t)filter * launch.stride + first, snapshot = first_snapshot + column;
    if (first < launch.particles) {
        fp_type values[PER_ITEM];
        uint sums[PER_ITEM];
        LOAD_ENTRIES(fp_type, values, COLUMN(column) + at);
        LOAD_ENTRIES(uint, sums, cumulative + at);
        STORE_ENTRIES(fp_type, values, kept_values + snapshot * launch.filters * launch.stride + at);
        STORE_ENTRIES(uint, sums, kept_cumulative + snapshot * launch.filters * launch.stride + at);
    }
    if (item() == 0) {
        const Span empty = {0, 0, 0}, span = spans[tile];
        kept_spans[snapshot * all_tiles + tile] = is_alive(roots[filter]) ? span : empty;
    }
}

// For the host, which chooses the bins of a split population. One work-group.
GROUP_KERNEL take_sample(COLUMN_PARAMETERS, __global fp_type *sample)
{
    sample[item()] = sampled(COLUMN(0), launch, item());
}

// The first sweep. Each column has `groups` work-groups, which share the tiles from
// `launch.first_group`. Unless the host `has_bins`, all of them choose the same.
GROUP_KERNEL count_masses(SWEEP_PARAMETERS, uint end_tile, uint groups, uint has_bins)
{
    __local Board board;
    __local uint low_words[BINS], high_words[BINS], counts[BINS];
    const uint column = get_group_id(0) / groups, group = get_group_id(0) % groups;
    const __global fp_type *all_values = COLUMN(first_column + column);
    __global Histogram *histogram = histograms + column;
    const fp_type sample = sampled(all_values, launch, item());
    for (uint bin = item(); bin < BINS; bin += GROUP_SIZE)
        low_words[bin] = high_words[bin] = counts[bin] = 0;
    // Its barriers also keep the emptying of the bins before their filling.
    Bins bins = bins_around(&board, sample);
    if (has_bins)
        bins = histogram->bins;
    else if (group == 0 && item() == 0)
        histogram->bins = bins;

    for (uint tile = launch.first_group + group; tile < end_tile; tile += groups) {
        fp_type values[PER_ITEM];
        ulong masses[PER_ITEM];
        load_masses(all_values, cumulative, spans, roots, snapshots, column, launch, tile, values, masses);
        EACH(k) if (masses[k] != 0) {
            const uint bin = bin_of(bins, values[k]);
            ADD_MASS(low_words + bin, high_words + bin, masses[k]);
            atomic_inc(counts + bin);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE); // Every item has added its particles.

    // All the low words go first, since each carry waits for its atomic to come back.
    uint befores[BINS / GROUP_SIZE];
    UNROLL for (int k = 0; k < BINS / GROUP_SIZE; ++k) {
        const uint bin = k * GROUP_SIZE + item();
        befores[k] = counts[bin] != 0 ? atomic_add(histogram->low_words + bin, low_words[bin]) : 0;
    }
    UNROLL for (int k = 0; k < BINS / GROUP_SIZE; ++k) {
        const uint bin = k * GROUP_SIZE + item();
        if (counts[bin] != 0) {
            atomic_add(histogram->counts + bin, counts[bin]);
            atomic_add(histogram->high_words + bin, high_words[bin] + (befores[k] > ~low_words[bin]));
        }
    }
}

// The second sweep, with a work-group for each tile and column. Each column has room for all particles.
GROUP_KERNEL collect_candidates(
    SWEEP_PARAMETERS, __global fp_type *candidate_values, __global ulong *candidate_masses)
{
    const uint group = launch.first_group + get_group_id(0), all_tiles = launch.filters * launch.tiles;
    const uint column = group / all_tiles;
    const __global fp_type *all_values = COLUMN(first_column + column);
    __global Histogram *histogram = histograms + column;
    const Bins bins = histogram->bins;
    fp_type values[PER_ITEM];
    ulong masses[PER_ITEM];
    uint choices[PER_ITEM], places[PER_ITEM];
    load_masses(all_values, cumulative, spans, roots, snapshots, column, launch, group % all_tiles, values, masses);
    EACH(k) {
        places[k] = bin_of(bins, values[k]);
        choices[k] = histogram->choices[places[k]];
    }
    EACH(k) {
        const bool is_tie = choices[k] > EVERYTHING
            && smc_as_bits(values[k]) == smc_as_bits(sampled(all_values, launch, choices[k] - ALL_BUT_SAMPLE(0)));
        masses[k] = choices[k] == NOTHING || is_tie ? 0 : masses[k];
    }
    EACH(k) if (masses[k] != 0)
        places[k] = atomic_inc(histogram->ends + places[k]);
    EACH(k) if (masses[k] != 0) {
        const size_t at = (size_t)column * launch.filters * launch.particles + places[k];
        candidate_values[at] = values[k];
        candidate_masses[at] = masses[k];
    }
}

// The sweep behind the quantiles' errors, with a work-group for each tile and column. A column's first
// `count` thresholds start `spacing` after the last column's. By column, threshold and filter, it adds to
// the two words of the mass below the threshold, and to those of the mass at or below it.
GROUP_KERNEL weigh_tails(
    SWEEP_PARAMETERS, const __global fp_type *thresholds, ulong first_threshold, uint spacing, uint count,
    __global uint *tail_words, ulong first_tail)
{
    __local WideBoard board;
    const uint group = launch.first_group + get_group_id(0), all_tiles = launch.filters * launch.tiles;
    const uint column = group / all_tiles, tile = group % all_tiles;
    fp_type values[PER_ITEM];
    ulong masses[PER_ITEM];
    load_masses(COLUMN(first_column + column), cumulative, spans, roots, snapshots, column, launch, tile, values, masses);
    for (uint index = 0; index < 2 * count; ++index) {
        const fp_rank threshold = rank_of(with_positive_nan(thresholds[first_threshold + column * spacing + index / 2]));
        ulong sums[PER_ITEM], total;
        EACH(k) {
            const fp_rank rank = rank_of(values[k]);
            sums[k] = rank < threshold || (rank == threshold && index % 2 == 1) ? masses[k] : 0;
        }
        wide_running_sum(&board, sums, &total);
        if (item() == 0) {
            const size_t tail = first_tail + ((size_t)column * count + index / 2) * launch.filters + tile / launch.tiles;
            __global uint *words = tail_words + 4 * tail + 2 * (index % 2);
            ADD_MASS(words, words + 1, total);
        }
    }
}
