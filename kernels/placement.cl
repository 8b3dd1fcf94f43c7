// The integer arithmetic that places offspring: the twin of smc-core's placement.rs.
// Needs random.cl and tree.cl.

#define CHILD (1UL << 32)

// Spreads cumulative integer weights over a stretch of the line.
typedef struct {
    ulong start;
    // The length of one unit of weight, and 32 more bits of it.
    uint whole;
    uint fraction;
} ALIGNED Span;

// NVIDIA's driver 580 loses a borrow where it fuses a plain subtraction into `position`.
INLINE ulong length_between(ulong start, ulong end)
{
    return sub_sat(end, start);
}

// Gives a quotient below 2^32 exactly, and leaves the remainder. GPUs divide integers slowly, so this
// takes two floating estimates, which `low_inverse` keeps from being too large.
INLINE uint divide(ulong *number, uint divisor, float low_inverse)
{
    uint quotient = 0;
    UNROLL for (int estimate = 0; estimate < 2; ++estimate) {
        const uint part = (uint)((float)*number * low_inverse);
        quotient += part;
        *number -= (ulong)part * divisor;
    }
    const bool fits = *number >= divisor;
    *number -= fits ? divisor : 0;
    return quotient + fits;
}

INLINE Span new_span(ulong start, ulong end, uint total)
{
    const uint divisor = max(total, (1u << WEIGHT_BITS) + 1);
    const float low_inverse = (1 - 0x1p-20f) / (float)divisor;
    ulong rest = length_between(start, end);
    const uint whole = divide(&rest, divisor, low_inverse);
    // Rounding up makes the total land on `end` exactly.
    rest = upsample((uint)rest, divisor - 1);
    const Span span = {start, whole, divide(&rest, divisor, low_inverse)};
    return span;
}

INLINE ulong position(Span span, uint cumulative)
{
    return span.start + (ulong)cumulative * span.whole + mul_hi(cumulative, span.fraction);
}

// The tile that a point lies in.
INLINE uint tile_of(ulong point, const __global Span *spans, uint tiles)
{
    uint tile = 0;
    for (uint jump = 1u << (31 - clz(tiles)); jump > 0; jump /= 2)
        if (tile + jump < tiles && spans[tile + jump].start <= point)
            tile += jump;
    return tile;
}

// The parent of a point that lies in this tile. `cumulative` is the filter's.
INLINE uint parent_in_tile(ulong point, uint tile, Span span, const __global uint *cumulative, uint particles)
{
    uint parent = tile * TILE;
    for (uint jump = TILE / 2; jump > 0; jump /= 2)
        if (parent + jump < particles && position(span, cumulative[parent + jump - 1]) <= point)
            parent += jump;
    return parent;
}

// The random words of four neighbouring children. The first of all is the systematic offset.
INLINE uint4 child_words(uint2 key, uint step, uint group)
{
    const smc_stream stream = {key, step, 0};
    return smc_call(stream, SMC_PURPOSE_RESAMPLING, 0, group, 0);
}

// The words of an item's children, from `first`.
INLINE void item_words(uint *words, uint2 key, uint step, uint first)
{
    UNROLL for (int k = 0; k < PER_ITEM; k += 4) {
        const uint4 four = child_words(key, step, (first + k) / 4);
        words[k] = four.x, words[k + 1] = four.y, words[k + 2] = four.z, words[k + 3] = four.w;
    }
}

// Reads an item's running sums, and gives the one before them.
INLINE uint load_cumulative(uint *entries, const __global uint *tile)
{
    LOAD_ENTRIES(uint, entries, tile + item() * PER_ITEM);
    return item() == 0 ? 0 : tile[item() * PER_ITEM - 1];
}
