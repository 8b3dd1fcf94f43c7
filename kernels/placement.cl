// The integer arithmetic that places offspring: the twin of smc-core's placement.rs.
// Needs random.cl and group.cl.

#define CHILD (1UL << 32)

// Spreads cumulative integer weights over a stretch of the line.
typedef struct {
    ulong start;
    // The length of one unit of weight, and 32 more bits of it.
    ulong whole;
    uint fraction;
    uint total;
} Span;

// NVIDIA's driver 580 loses a borrow where it fuses a plain subtraction into `position`.
INLINE ulong length_between(ulong start, ulong end)
{
    return sub_sat(end, start);
}

INLINE Span new_span(ulong start, ulong end, uint total)
{
    const ulong length = length_between(start, end), divisor = max(total, 1u);
    const ulong whole = length / divisor;
    // Rounding up makes the total land on `end` exactly.
    const ulong fraction = (((length - whole * divisor) << 32) + divisor - 1) / divisor;
    const Span span = {start, whole, (uint)fraction, total};
    return span;
}

INLINE ulong position(Span span, uint cumulative)
{
    return span.start + cumulative * span.whole + mul_hi(cumulative, span.fraction);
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
    LOAD_ENTRIES(uint8, entries, tile + item() * PER_ITEM);
    return item() == 0 ? 0 : tile[item() * PER_ITEM - 1];
}
