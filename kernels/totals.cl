// Adds a batch's reports to each filter's totals, so that the host need not read them: the twin of
// `Total::add` in smc-core. Needs tree.cl.

#define SIGN (1UL << 63)
#define HIDDEN_BIT (1UL << 52)
#define EXPONENT_BITS (0x7ffUL << 52)

typedef struct {
    // The bits of a double.
    ulong log_normalizing_constant;
    float lowest_ess;
    uint passes_survived;
} Total;

#if SMC_FP64

INLINE ulong widen(double x)
{
    return as_ulong(x);
}

INLINE ulong add_doubles(ulong a, ulong b)
{
    return as_ulong(as_double(a) + as_double(b));
}

#else

// A device that runs f32 may have no doubles, so these two work on their bits.
INLINE ulong widen(float x)
{
    const ulong sign = (ulong)(as_uint(x) >> 31) << 63;
    const uint magnitude = as_uint(x) & 0x7fffffffu;
    if (magnitude == 0)
        return sign;
    if (magnitude >= 0x7f800000u)
        return sign | EXPONENT_BITS | (ulong)magnitude << 29;
    const uint subnormal_shift = max(clz(magnitude), 8u) - 8;
    return sign | ((ulong)magnitude << (29 + subnormal_shift)) + ((ulong)(1023 - 127 - subnormal_shift) << 52);
}

// Rounds to nearest even. Sums of floats neither overflow a double nor become subnormal.
INLINE ulong add_doubles(ulong a, ulong b)
{
    const ulong large = a << 1 < b << 1 ? b : a, small = a ^ b ^ large;
    if (small << 1 == 0)
        return large << 1 == 0 ? a & b : large;
    const ulong exponent = large << 1 >> 53, shift = min(exponent - (small << 1 >> 53), 63UL);
    // Ten spare bits, the last of which says whether any were lost.
    const ulong first = (large % HIDDEN_BIT + HIDDEN_BIT) << 10, second = (small % HIDDEN_BIT + HIDDEN_BIT) << 10;
    const ulong aligned = second >> shift | (second >> shift << shift != second);
    const ulong sum = (a ^ b) & SIGN ? first - aligned : first + aligned;
    if (sum == 0)
        return 0;
    const ulong zeros = clz(sum), kept = sum << zeros >> 11, dropped = (sum << zeros) & 0x7ff;
    return (large & SIGN) | ((exponent - zeros) << 52) + kept + (dropped + (kept & 1) > 0x400);
}

#endif

// Adds one pass's record to the totals of a living filter.
INLINE void add_record(Total *total, const fp_type *record, bool weighs)
{
    if (smc_is_finite(record[0]) == 0) {
        total->log_normalizing_constant = widen(record[0]);
        return;
    }
    if (weighs) {
        const ulong increment = add_doubles(widen(record[0]), widen(record[1]));
        total->log_normalizing_constant = add_doubles(total->log_normalizing_constant, increment);
    }
    total->lowest_ess = min(total->lowest_ess, (float)record[2]);
    ++total->passes_survived;
}

// Each of `layouts` is twice the length of one filter's report on a pass, plus 1 if the pass weighs.
// Several records are loaded at once, since the sums would otherwise wait for each.
__kernel void add_reports(
    const __global fp_type *reports, const __global uint *layouts, uint passes, __global Total *totals,
    uint filters)
{
    const uint filter = get_global_id(0);
    if (filter >= filters)
        return;
    Total total = totals[filter];
    for (uint first = 0; first < passes; first += PER_ITEM) {
        fp_type records[PER_ITEM][3];
        EACH(k) {
            const size_t length = layouts[min(first + k, passes - 1)] / 2;
            UNROLL for (int field = 0; field < 3; ++field)
                records[k][field] = reports[filter * length + field];
            reports += first + k + 1 < passes ? filters * length : 0;
        }
        EACH(k) if (first + k < passes && (~total.log_normalizing_constant & EXPONENT_BITS))
            add_record(&total, records[k], layouts[first + k] & 1);
    }
    totals[filter] = total;
}
