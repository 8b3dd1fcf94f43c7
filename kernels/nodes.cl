// Combines up to TILE tiles, or blocks of tiles, in one work-group. Needs tree.cl.

// One item's tiles or blocks.
typedef struct {
    fp_type scales[PER_ITEM];
    fp_type masses[PER_ITEM];
    uint cumulative[PER_ITEM];
    uint cumulative_before;
} Children;

INLINE Node combine_nodes(
    __local Board *board, Children *own, const __global Node *nodes, uint count)
{
    const Node empty = {SMC_MINUS_INFINITY, 0, 0, 0, 0};
    fp_type maxima[PER_ITEM], squares[PER_ITEM];
    uint accepted = 0;
    EACH(k) {
        Node child = empty;
        if (item() * PER_ITEM + k < count)
            child = nodes[item() * PER_ITEM + k];
        maxima[k] = child.largest;
        own->masses[k] = child.sum;
        squares[k] = child.squares;
        accepted += child.accepted;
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
