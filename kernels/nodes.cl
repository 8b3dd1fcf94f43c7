// Combines up to TILE tiles, or blocks of tiles, in one work-group. Needs tree.cl.

// A filter's tiles or blocks, with an array for each field so that an item loads its own as vectors.
typedef struct {
    __global fp_type *numbers;
    __global uint *words;
    uint pitch;
    uint count;
} Nodes;

INLINE Nodes nodes_of(__global fp_type *all, uint filter, uint count)
{
    const uint pitch = (count + 7) / 8 * 8;
    __global fp_type *numbers = all + (size_t)filter * pitch * (sizeof(WeightNode) / sizeof(fp_type));
    const Nodes nodes = {numbers, (__global uint *)(numbers + 3 * pitch), pitch, count};
    return nodes;
}

INLINE void store_node(Nodes nodes, uint at, WeightNode node)
{
    nodes.numbers[at] = node.largest;
    nodes.numbers[nodes.pitch + at] = node.sum;
    nodes.numbers[2 * nodes.pitch + at] = node.squares;
    nodes.words[at] = node.accepted;
    nodes.words[nodes.pitch + at] = node.total;
}

INLINE uint total_of(Nodes nodes, uint at)
{
    return nodes.words[nodes.pitch + at];
}

// One item's tiles or blocks.
typedef struct {
    fp_type scales[PER_ITEM];
    fp_type masses[PER_ITEM];
    uint cumulative[PER_ITEM];
    uint cumulative_before;
} Children;

// Combines a block of nodes, from `first`.
INLINE WeightNode combine_nodes(__local Board *board, Children *entries, Nodes nodes, uint first)
{
    fp_type maxima[PER_ITEM] = {0}, masses[PER_ITEM] = {0}, squares[PER_ITEM] = {0};
    uint acceptances[PER_ITEM] = {0}, accepted = 0;
    first += item() * PER_ITEM;
    if (first < nodes.count) {
        LOAD_ENTRIES(fp_type, maxima, nodes.numbers + first);
        LOAD_ENTRIES(fp_type, masses, nodes.numbers + nodes.pitch + first);
        LOAD_ENTRIES(fp_type, squares, nodes.numbers + 2 * nodes.pitch + first);
        LOAD_ENTRIES(uint, acceptances, nodes.words + first);
    }
    EACH(k) {
        const bool exists = first + k < nodes.count;
        maxima[k] = exists ? maxima[k] : SMC_MINUS_INFINITY;
        entries->masses[k] = exists ? masses[k] : 0;
        squares[k] = exists ? squares[k] : 0;
        accepted += exists ? acceptances[k] : 0;
    }
    WeightNode node;
    node.largest = relative_weights(board, maxima, entries->scales);
    EACH(k) {
        entries->masses[k] *= entries->scales[k];
        squares[k] *= entries->scales[k] * entries->scales[k];
    }
    entries->cumulative_before = sum_children(board, &node, entries->masses, squares, accepted, entries->cumulative);
    return node;
}

// Moves the children's power sums of one summary to a common pivot, and adds them.
INLINE void combine_moments(
    __local Board *board, const Children *entries, WeightNode node, const __global fp_type *moments,
    uint summaries, uint s, __global fp_type *out, fp_type divisor)
{
    fp_type centres[PER_ITEM], firsts[PER_ITEM], seconds[PER_ITEM], terms[PER_ITEM];
    EACH(k) {
        centres[k] = firsts[k] = seconds[k] = 0;
        if (entries->masses[k] != 0) {
            const __global fp_type *child = moments + 3 * ((item() * PER_ITEM + k) * summaries + s);
            centres[k] = child[0], firsts[k] = child[1], seconds[k] = child[2];
        }
        terms[k] = entries->masses[k] * centres[k];
    }
    fp_type combined[3] = {SUM_ENTRIES(terms)};
    group_sums(board, combined, 1);
    combined[0] /= node.sum;
    EACH(k) {
        const fp_type scale = entries->scales[k], mass = entries->masses[k], gap = centres[k] - combined[0];
        seconds[k] = unless_zero(mass, scale * (seconds[k] + (gap + gap) * firsts[k]) + mass * gap * gap);
        firsts[k] = unless_zero(mass, scale * firsts[k] + mass * gap);
    }
    combined[1] = SUM_ENTRIES(firsts);
    combined[2] = SUM_ENTRIES(seconds);
    group_sums(board, combined + 1, 2);
    if (item() == 0)
        store_moments(out + 3 * s, combined, divisor);
}

// Writes the running sum before each child, and after the last.
INLINE void post_running_sums(__local uint *sums_before, const Children *entries)
{
    EACH(k) sums_before[item() * PER_ITEM + k + 1] = entries->cumulative[k];
    if (item() == 0)
        sums_before[0] = 0;
}
