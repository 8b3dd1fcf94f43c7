// The arithmetic of the multinomial and residual schemes: the twin of smc-cpu's merge.rs.
// Needs tree.cl and placement.cl.
//
// The first children are the whole copies, if the scheme sets any aside. The others are sorted
// points among the lengths left over.

#define SPACING_SCALE (float)(1 << 26)
// The values of `Children`. A pinned child counts as the one whole copy.
#define EACH_DRAWS 0
#define PINNED 1
#define OF_ONE_PARENT 2

typedef struct {
    ulong counts[ROWS * ROW_PITCH] ALIGNED;
    ulong row_counts[ROWS] ALIGNED;
} WideBoard;

DEFINE_RUNNING_SUM(wide_running_sum, ulong, WideBoard)

// How a filter's children divide, and the scale that turns spacings into points.
typedef struct {
    ulong factor;
    uint shift;
    uint whole_copies;
} MergePlan;

INLINE ulong spacing(uint word)
{
    return (ulong)(uint)(smc_single_exponential_from(word) * SPACING_SCALE) + 1;
}

// Splits the length of each of an item's parents into whole copies and the rest.
INLINE void split_lengths(
    Span span, uint before, const uint *cumulative, bool is_residual, ulong allowance, ulong *copies,
    ulong *rest)
{
    ulong start = position(span, before);
    EACH(k) {
        const ulong length = length_between(start, position(span, cumulative[k]));
        copies[k] = is_residual ? (length + allowance) >> 32 : 0;
        rest[k] = sub_sat(length, copies[k] << 32);
        start += length;
    }
}

// high * 2^64 / divisor, for high < divisor and a divisor whose top bit is set. It is long division
// in digits of 32 bits (Knuth's Algorithm D).
INLINE ulong wide_quotient(ulong high, ulong divisor)
{
    const ulong upper = divisor >> 32, lower = (uint)divisor;
    ulong quotient = 0;
    for (int place = 0; place < 2; ++place) {
        ulong digit = min(high / upper, (ulong)UINT_MAX), rest = sub_sat(high, digit * upper);
        while (rest >> 32 == 0 && digit * lower > rest << 32)
            --digit, rest += upper;
        high = (rest << 32) - digit * lower;
        quotient = quotient << 32 | digit;
    }
    return quotient;
}

// Sets the scale that spreads the drawn children over the first `strata`, given the sum of their spacings.
INLINE void scale_spacings(MergePlan *plan, ulong sum, uint strata, uint2 key, uint step)
{
    const smc_stream stream = {key, step, 0};
    const ulong total = sum + spacing(smc_call(stream, SMC_PURPOSE_RESAMPLING, 1, 0, 0).x);
    plan->shift = clz(total);
    plan->factor = wide_quotient(strata * CHILD, total << plan->shift);
}

// The one point that all children share.
INLINE ulong only_point(uint2 key, uint step, uint particles)
{
    const uint4 words = child_words(key, step, 0);
    return mul_hi(upsample(words.y, words.x), particles * CHILD);
}

INLINE ulong point_at(MergePlan plan, ulong sum_of_spacings)
{
    return mul_hi(sum_of_spacings << plan.shift, plan.factor);
}
