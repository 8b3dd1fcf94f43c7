// What the host would do after each sweep of histogram.cl, so that it need not wait for them.
// Needs histogram.cl and merge.cl.

// A quantile's bin and that bin's mass, of which `wanted` must lie at or below the quantile.
typedef struct {
    ulong wanted;
    ulong mass;
    ulong bin;
} QuantileTarget;

// ceil(probability × total) within 1..=total, with the product rounded as a double. A device that
// runs f32 may have no doubles, so it works on the probability's bits. `total` is whole children.
INLINE ulong wanted_mass(ulong probability, ulong total)
{
    const int exponent = probability << 1 >> 53;
    if (exponent == 0)
        return 1;
    const ulong digits = probability % (1UL << 52) + (1UL << 52), children = total >> 32;
    const ulong high = mul_hi(digits, children), low = digits * children;
    const ulong upper = upsample((uint)high, (uint)(low >> 32));
    const int excess = 64 - (int)clz(upper) + 32 - 53;
    const ulong dropped = low << 32 << (32 - excess);
    ulong kept = (upper << (32 - excess)) + ((ulong)(uint)low >> excess);
    kept += dropped + (kept & 1) > 1UL << 63;
    const int power = excess + exponent - 1075 + 32;
    return power >= 0 ? kept << power : ((kept - 1) >> min(-power, 63)) + 1;
}

// A work-group for each column. It leaves the histogram's sums as zeros for the next first sweep.
GROUP_KERNEL choose_bins(
    COLUMN_PARAMETERS, __global Histogram *histograms, uint first_column, const __global ulong *probabilities,
    uint count, __global QuantileTarget *targets)
{
    __local WideBoard board;
    __local ulong before[BINS + 1];
    __local uint choices[BINS];
    const uint column = get_group_id(0);
    __global Histogram *histogram = histograms + column;
    const fp_type sample = sampled(COLUMN(first_column + column), launch, item());
    ulong masses[BINS / TILE][PER_ITEM], ends[BINS / TILE][PER_ITEM], total = 0, particles = 0;
    UNROLL for (int part = 0; part < BINS / TILE; ++part) EACH(k) {
        const uint bin = part * TILE + item() * PER_ITEM + k;
        masses[part][k] = upsample(histogram->high_words[bin], histogram->low_words[bin]);
        ends[part][k] = histogram->counts[bin];
    }
    UNROLL for (int part = 0; part < BINS / TILE; ++part) {
        ulong more_mass, more_particles;
        wide_running_sum(&board, masses[part], &more_mass);
        const ulong start = wide_running_sum(&board, ends[part], &more_particles);
        EACH(k) {
            const uint bin = part * TILE + item() * PER_ITEM + k;
            before[bin + 1] = total + masses[part][k];
            choices[bin] = particles + (k == 0 ? start : ends[part][k - 1]);
        }
        total += more_mass, particles += more_particles;
    }
    if (item() == 0)
        before[0] = 0;
    // The sums are posted, and the starts wait in `choices` so that neighbours can store neighbours.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (uint bin = item(); bin < BINS; bin += GROUP_SIZE) {
        histogram->starts[bin] = histogram->ends[bin] = choices[bin];
        histogram->low_words[bin] = histogram->high_words[bin] = histogram->counts[bin] = 0;
        choices[bin] = NOTHING;
    }
    barrier(CLK_LOCAL_MEM_FENCE); // No bin is chosen yet.

    for (uint index = item(); index < count; index += GROUP_SIZE) {
        const ulong wanted = total == 0 ? 0 : wanted_mass(probabilities[index], total);
        uint bin = 0;
        UNROLL for (uint jump = BINS / 2; jump > 0; jump /= 2)
            bin += before[bin + jump] < wanted ? jump : 0;
        const QuantileTarget target = {wanted - before[bin], before[bin + 1] - before[bin], bin};
        targets[(size_t)column * count + index] = target;
        atomic_max(choices + bin, (uint)EVERYTHING);
    }
    barrier(CLK_LOCAL_MEM_FENCE); // The bins are chosen.
    const uint sample_bin = bin_of(histogram->bins, sample);
    if (atomic_or(choices + sample_bin, 0u) != NOTHING)
        atomic_max(choices + sample_bin, ALL_BUT_SAMPLE(item()));
    barrier(CLK_LOCAL_MEM_FENCE); // Each chosen bin has any sample that lies in it.
    for (uint bin = item(); bin < BINS; bin += GROUP_SIZE)
        histogram->choices[bin] = choices[bin];
}

// A bin's candidates. After those that the sweep collected comes the value that it left out.
typedef struct {
    const __global fp_type *values;
    const __global ulong *masses;
    uint count;
    fp_rank tie;
    ulong tie_mass;
} Candidates;

// Runs the statement for each of an item's candidates from `low` to `high`, with its `rank` and `mass`.
// The loads of PER_ITEM candidates come first, so that they overlap.
#define FOR_CANDIDATES(candidates, low, high, statement) \
    for (ulong first = item(); first <= candidates.count; first += TILE) { \
        fp_rank ranks[PER_ITEM]; \
        ulong masses[PER_ITEM]; \
        EACH(k) { \
            const ulong at = first + k * GROUP_SIZE, tie_mass = at == candidates.count ? candidates.tie_mass : 0; \
            ranks[k] = at < candidates.count ? rank_of(candidates.values[at]) : candidates.tie; \
            masses[k] = at < candidates.count ? candidates.masses[at] : tie_mass; \
        } \
        EACH(k) { \
            const fp_rank rank = ranks[k]; \
            const ulong mass = masses[k]; \
            if (mass != 0 && low <= rank && rank <= high) \
                statement; \
        } \
    }

// A work-group for each quantile and column. Each round cuts the range of the candidates that are left
// into TILE parts and keeps the quantile's, until one value is left: at most 7 rounds, and mostly 2.
GROUP_KERNEL select_quantiles(
    COLUMN_PARAMETERS, const __global Histogram *histograms, uint first_column, const __global QuantileTarget *targets,
    uint count, const __global fp_type *candidate_values, const __global ulong *candidate_masses,
    __global fp_type *results, ulong first_result)
{
    __local Board board;
    __local WideBoard wide_board;
    __local uint low_words[TILE], high_words[TILE], kept_part;
    __local ulong mass_below;
    const uint group = launch.first_group + get_group_id(0), column = group / count;
    const __global Histogram *histogram = histograms + column;
    const QuantileTarget target = targets[group];
    const uint start = histogram->starts[target.bin], choice = histogram->choices[target.bin];
    const size_t base = (size_t)column * launch.filters * launch.particles + start;
    const fp_type tie = sampled(COLUMN(first_column + column), launch, sub_sat(choice, (uint)ALL_BUT_SAMPLE(0)));
    Candidates candidates = {
        candidate_values + base, candidate_masses + base, histogram->ends[target.bin] - start, rank_of(tie), 0};

    ulong sums[PER_ITEM] = {0}, collected, wanted = target.wanted;
    fp_rank low = RANK_MAX, high = ~RANK_MAX;
    FOR_CANDIDATES(candidates, ~RANK_MAX, RANK_MAX, (sums[0] += mass, low = min(low, rank), high = max(high, rank)))
    wide_running_sum(&wide_board, sums, &collected);
    candidates.tie_mass = target.mass - collected;
    if (candidates.tie_mass != 0)
        low = min(low, candidates.tie), high = max(high, candidates.tie);
    group_extremes(&board, &low, &high);

    while (low < high) {
        const uint shift = shift_for((fp_bits)high - (fp_bits)low, 10);
#define PART(rank) (((fp_bits)(rank) - (fp_bits)low) >> shift)
        EACH(k) low_words[k * GROUP_SIZE + item()] = high_words[k * GROUP_SIZE + item()] = 0;
        barrier(CLK_LOCAL_MEM_FENCE); // The parts are empty.
        FOR_CANDIDATES(candidates, low, high, ADD_MASS(low_words + PART(rank), high_words + PART(rank), mass))
        barrier(CLK_LOCAL_MEM_FENCE); // Every candidate is in its part.
        EACH(k) sums[k] = upsample(high_words[item() * PER_ITEM + k], low_words[item() * PER_ITEM + k]);
        ulong below = wide_running_sum(&wide_board, sums, &collected);
        EACH(k) {
            if (below < wanted && wanted <= sums[k])
                kept_part = item() * PER_ITEM + k, mass_below = below;
            below = sums[k];
        }
        barrier(CLK_LOCAL_MEM_FENCE); // The quantile's part is posted.
        wanted -= mass_below;
        fp_rank least = RANK_MAX, greatest = ~RANK_MAX;
        FOR_CANDIDATES(candidates, low, high,
                       if (PART(rank) == kept_part) (least = min(least, rank), greatest = max(greatest, rank)))
        group_extremes(&board, &least, &greatest);
        low = least, high = greatest;
    }
    if (item() == 0)
        results[first_result + group] = low == high ? from_rank(low) : smc_as_fp(QUIET_NAN_BITS);
}
