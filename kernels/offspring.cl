// Finds the parents of one tile of children under systematic and stratified resampling. Each parent
// marks its first child, and a running maximum spreads the marks to the others.
// Needs placement.cl and STRATIFIED.

// Where more tiles than this feed one, a search for each child is quicker than a sweep.
#define MOST_TILES_SWEPT 8

typedef struct {
    uint parents[TILE] ALIGNED;
    uint offsets[STRATIFIED ? TILE : 1] ALIGNED;
} Marks;

// A tile of children.
typedef struct {
    uint first;
    int count;
    uint systematic_offset;
} Brood;

INLINE Brood clear_marks(__local Marks *marks, uint2 key, uint step, uint tile, uint particles)
{
    const uint first = tile * TILE;
    const Brood brood = {first, min(particles - first, (uint)TILE), child_words(key, step, 0).x};
    EACH(k) marks->parents[item() * PER_ITEM + k] = 0;
#if STRATIFIED
    uint words[PER_ITEM];
    item_words(words, key, step, first + item() * PER_ITEM);
    EACH(k) marks->offsets[item() * PER_ITEM + k] = words[k];
#endif
    barrier(CLK_LOCAL_MEM_FENCE); // No mark is cleared after it is made.
    return brood;
}

INLINE uint offset_of(const __local Marks *marks, Brood brood, uint child)
{
    return STRATIFIED ? marks->offsets[child % TILE] : brood.systematic_offset;
}

// How many of the brood lie before a position. Outside the brood, any offset gives the same count.
INLINE int children_before(const __local Marks *marks, Brood brood, ulong end)
{
    const uint points = (uint)((end + ~offset_of(marks, brood, (uint)(end >> 32))) >> 32);
    return clamp((int)(points - brood.first), 0, brood.count);
}

// Marks the children of an item's parents, which are numbered from `first`.
INLINE void mark_children(
    __local Marks *marks, Brood brood, Span span, uint before, const uint *cumulative, uint first)
{
    int start = children_before(marks, brood, position(span, before));
    if (start == children_before(marks, brood, position(span, cumulative[PER_ITEM - 1])))
        return;
    EACH(k) {
        const int end = children_before(marks, brood, position(span, cumulative[k]));
        if (end > start)
            marks->parents[start] = first + k;
        start = end;
    }
}

INLINE uint search_parent(
    ulong point, uint low, uint high, const __global Span *spans, const __global uint *cumulative,
    uint particles)
{
    while (low < high) {
        const uint middle = (low + high + 1) / 2;
        if (spans[middle].start <= point)
            low = middle;
        else
            high = middle - 1;
    }
    const Span span = spans[low];
    uint parent = low * TILE;
    for (uint jump = TILE / 2; jump > 0; jump /= 2)
        if (parent + jump < particles && position(span, cumulative[parent + jump - 1]) <= point)
            parent += jump;
    return parent;
}

// Marks the brood from the tiles `low` to `high`, which hold all of its parents.
INLINE void mark_from_tiles(
    __local Marks *marks, Brood brood, uint low, uint high, const __global Span *spans,
    const __global uint *cumulative, uint particles)
{
    if (high - low < MOST_TILES_SWEPT) {
        for (uint tile = low; tile <= high; ++tile) {
            const uint first = tile * TILE + item() * PER_ITEM;
            if (first < particles) {
                uint entries[PER_ITEM];
                const uint before = load_cumulative(entries, cumulative + tile * TILE);
                mark_children(marks, brood, spans[tile], before, entries, first);
            }
        }
    } else {
        for (int child = item(); child < brood.count; child += GROUP_SIZE) {
            const ulong point = upsample(brood.first + child, offset_of(marks, brood, child));
            marks->parents[child] = search_parent(point, low, high, spans, cumulative, particles);
        }
    }
}

INLINE void spread_marks(__local Board *board, const __local Marks *marks, uint *parents)
{
    barrier(CLK_LOCAL_MEM_FENCE); // All marks are made.
    EACH(k) parents[k] = marks->parents[item() * PER_ITEM + k];
    uint last;
    running_max(board, parents, &last);
}
