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
    __global fp_type *numbers = all + (size_t)filter * pitch * (sizeof(Node) / sizeof(fp_type));
    const Nodes nodes = {numbers, (__global uint *)(numbers + 3 * pitch), pitch, count};
    return nodes;
}

INLINE void store_node(Nodes nodes, uint at, Node node)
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
INLINE Node combine_nodes(__local Board *board, Children *own, Nodes nodes, uint first)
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
        own->masses[k] = exists ? masses[k] : 0;
        squares[k] = exists ? squares[k] : 0;
        accepted += exists ? acceptances[k] : 0;
    }
    Node node;
    node.largest = relative_weights(board, maxima, own->scales);
    EACH(k) {
        own->masses[k] *= own->scales[k];
        squares[k] *= own->scales[k] * own->scales[k];
    }
    own->cumulative_before = sum_children(board, &node, own->masses, squares, accepted, own->cumulative);
    return node;
}

// Moves the children's power sums of one summary to a common pivot, and adds them.
INLINE void combine_moments(
    __local Board *board, const Children *own, Node node, const __global fp_type *moments,
    uint summaries, uint s, __global fp_type *out, fp_type divisor)
{
    fp_type centres[PER_ITEM], firsts[PER_ITEM], seconds[PER_ITEM], terms[PER_ITEM];
    EACH(k) {
        centres[k] = firsts[k] = seconds[k] = 0;
        if (own->masses[k] != 0) {
            const __global fp_type *child = moments + 3 * ((item() * PER_ITEM + k) * summaries + s);
            centres[k] = child[0], firsts[k] = child[1], seconds[k] = child[2];
        }
        terms[k] = own->masses[k] * centres[k];
    }
    fp_type combined[3] = {SUM_OWN(terms)};
    group_sums(board, combined, 1);
    combined[0] /= node.sum;
    EACH(k) {
        const fp_type scale = own->scales[k], mass = own->masses[k], gap = centres[k] - combined[0];
        seconds[k] = unless_zero(mass, scale * (seconds[k] + (gap + gap) * firsts[k]) + mass * gap * gap);
        firsts[k] = unless_zero(mass, scale * firsts[k] + mass * gap);
    }
    combined[1] = SUM_OWN(firsts);
    combined[2] = SUM_OWN(seconds);
    group_sums(board, combined + 1, 2);
    if (item() == 0)
        store_moments(out + 3 * s, combined, divisor);
}

// Writes the running sum before each child, and after the last.
INLINE void post_running_sums(__local uint *sums_before, const Children *own)
{
    EACH(k) sums_before[item() * PER_ITEM + k + 1] = own->cumulative[k];
    if (item() == 0)
        sums_before[0] = 0;
}
