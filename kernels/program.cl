// What a program generated from a model calls. Needs tree.cl, SHARED, WHOLE, IS_SHARD and TABLE_SPACE.

// A few shared values are loaded while the filter resamples, so that the move need not wait for them.
#define HOLDS_SHARED (WHOLE && SHARED > 0 && SHARED <= 16)
// Programs know a particle by its index in the whole filter.
#define ORIGIN(sizes) (IS_SHARD ? (sizes).origin : 0u)

// One step's row of the series.
typedef struct {
    const __global fp_type *entries;
    uint width;
} Row;

// What is the same for a whole filter during one step.
typedef struct {
    smc_stream stream;
    // The values that do not depend on the particle.
#if HOLDS_SHARED
    fp_type shared[SHARED];
#else
    const __global fp_type *shared;
#endif
    TABLE_SPACE const fp_type *tables;
    Row series;
    // The filter's first scratch column, and the distance to the next.
    __global fp_type *scratch;
    size_t column_pitch;
    // The filter's first column of a spread loop's terms, in the kernels of map_items.cl.
    __global fp_type *terms;
    // The largest log-weight before the step. If it is not finite, the weights stay as they are.
    fp_type centre;
    __global fp_type *store;
    uint pages;
    uint fields;
    uint positions;
    uint origin;
    uint first_position;
} Context;

// A whole number from 0 as an index. Anything else lies beyond every array.
INLINE uint index_from(fp_type number)
{
    const bool is_index = number >= 0 && number < (fp_type)0x80000000u && number == floor(number);
    return is_index ? (uint)number : UINT_MAX;
}

INLINE __global fp_type *entry_of(Context context, uint field, uint page, uint position)
{
    return context.store + ((size_t)page * context.fields + field) * context.positions + position;
}

INLINE fp_type fetch(Context context, uint field, uint page, uint position)
{
    position -= IS_SHARD ? context.first_position : 0u;
    const bool is_entry = page < context.pages && position < context.positions;
    return is_entry ? *entry_of(context, field, page, position) : smc_as_fp(QUIET_NAN_BITS);
}

INLINE void keep(Context context, uint field, uint page, uint position, fp_type value)
{
    position -= IS_SHARD ? context.first_position : 0u;
    if (page < context.pages && position < context.positions)
        *entry_of(context, field, page, position) = value;
}

// The index of `whole` + `offset`. In a loop over offsets, only an integer sum is left to do.
INLINE uint index_after(fp_type whole, uint offset)
{
    return (fabs(whole) < (fp_type)0x40000000u ? (uint)(int)whole : 0x80000000u) + offset;
}

// The iterations of a loop that goes on while its index is below `last`.
INLINE uint count_up_to(fp_type last, uint limit)
{
    return min(limit, last > 0 ? (last < limit ? (uint)ceil(last) + 1 : limit) : 1u);
}

INLINE fp_type look_up(TABLE_SPACE const fp_type *table, uint length, uint at)
{
    return at < length ? table[at] : smc_as_fp(QUIET_NAN_BITS);
}

// All the offsets from one index share one test and one address, given the largest as their `reach`.
INLINE fp_type series_at(Row series, uint at, uint offset, uint reach)
{
    const __global fp_type *first = series.entries + at;
    return at < sub_sat(series.width, reach) ? first[offset] : smc_as_fp(QUIET_NAN_BITS);
}

INLINE fp_type element(const fp_type *items, uint length, uint at)
{
    return at < length ? items[at] : smc_as_fp(QUIET_NAN_BITS);
}

// A short list stays in registers if the loop is unrolled. A long one would swell the code.
INLINE fp_type weighted_sum(const fp_type *items, TABLE_SPACE const fp_type *weights, uint length)
{
    fp_type sum = 0;
    if (length <= 32) {
        UNROLL for (uint k = 0; k < length; ++k)
            sum = fma(items[k], weights[k], sum);
    } else {
        UNROLL_A_LITTLE for (uint k = 0; k < length; ++k)
            sum = fma(items[k], weights[k], sum);
    }
    return sum;
}

// An iteration's part of a call that neighbouring iterations share. The other parts are `waiting`.
INLINE fp_type loop_normal(fp_type *waiting, smc_stream stream, uint site, uint particle, uint index, uint attempt)
{
    if (index % SMC_NUMBERS_PER_CALL == 0) {
        const uint4 words = smc_call(stream, SMC_PURPOSE_LOOP, site, particle, attempt);
        UNROLL for (int k = 0; k < SMC_NUMBERS_PER_CALL; k += 2)
            smc_normals_from(smc_call_bits(words, k), smc_call_bits(words, k + 1), waiting + k);
    }
    const fp_type normal = waiting[0];
    UNROLL for (int k = 1; k < SMC_NUMBERS_PER_CALL; ++k)
        waiting[k - 1] = waiting[k];
    return normal;
}

// A particle's part of a call that neighbours share.
INLINE fp_type particle_uniform(smc_stream stream, uint site, uint particle)
{
    const uint4 words = smc_call(stream, SMC_PURPOSE_SHARED, site, particle / SMC_NUMBERS_PER_CALL, 0);
    return smc_uniform_from(smc_call_bits(words, particle % SMC_NUMBERS_PER_CALL));
}

INLINE fp_type particle_normal(smc_stream stream, uint site, uint particle)
{
    const uint4 words = smc_call(stream, SMC_PURPOSE_SHARED, site, particle / SMC_NUMBERS_PER_CALL, 0);
    const int first = particle % SMC_NUMBERS_PER_CALL & 2;
    fp_type pair[2];
    smc_normals_from(smc_call_bits(words, first), smc_call_bits(words, first + 1), pair);
    return particle & 1 ? pair[1] : pair[0];
}

// Re-centres and updates a living particle's log-weight, and says whether it is now NaN or +inf.
INLINE bool weight_fails(fp_type *log_weight, fp_type centre, fp_type increment)
{
    const bool is_living = smc_is_finite(*log_weight) != 0 && smc_is_finite(centre) != 0;
    const fp_type updated = (*log_weight - centre) + increment;
    *log_weight = is_living ? updated : *log_weight;
    return is_living && !(updated < -SMC_MINUS_INFINITY);
}

// A failed particle's log-weight is a NaN that carries the cause.
INLINE fp_type fault(fp_type diagnosis)
{
    return smc_as_fp(QUIET_NAN_BITS | (uint)diagnosis);
}
