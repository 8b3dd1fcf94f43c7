// Finds the parents of one tile of children under systematic and stratified resampling. Each parent
// marks its first child and any that is an item's first, and each item spreads the marks to the rest.
// Needs placement.cl, STRATIFIED and WHOLE.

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

INLINE void clear_marks(__local Marks *marks)
{
    EACH(k) marks->parents[item() * PER_ITEM + k] = 0;
}

// Under stratified resampling, a barrier must follow.
INLINE Brood new_brood(
    __local Marks *marks, uint2 key, uint step, uint systematic_offset, uint tile, uint particles)
{
    const uint first = tile * TILE;
    const Brood brood = {first, min(particles - first, (uint)TILE), systematic_offset};
#if STRATIFIED
    uint words[PER_ITEM];
    item_words(words, key, step, first + item() * PER_ITEM);
    EACH(k) marks->offsets[item() * PER_ITEM + k] = words[k];
#endif
    return brood;
}

INLINE uint offset_of(const __local Marks *marks, Brood brood, uint child)
{
    return STRATIFIED ? marks->offsets[child % TILE] : brood.systematic_offset;
}

// How many of the brood lie before a running sum's position. Outside the brood, any offset gives the
// same count.
INLINE int children_before(const __local Marks *marks, Brood brood, Span span, uint cumulative)
{
    const uint offset = offset_of(marks, brood, (uint)(position(span, cumulative) >> 32));
    span.start += upsample(-brood.first, ~offset);
    const int points = (int)(position(span, cumulative) >> 32);
    return WHOLE ? points : clamp(points, 0, brood.count);
}

// Marks the children of an item's parents, which are numbered from `first`. `starts` has each one's
// first child, and then the end.
INLINE void mark_runs(__local Marks *marks, const int *starts, uint first)
{
    int most_children = 0;
    EACH(k) {
        const int last_boundary = (starts[k + 1] - 1) & -PER_ITEM;
        if (starts[k + 1] > starts[k])
            marks->parents[starts[k]] = first + k;
        if (last_boundary > starts[k])
            marks->parents[last_boundary] = first + k;
        most_children = max(most_children, starts[k + 1] - starts[k]);
    }
    if (most_children > PER_ITEM) {
        EACH(k) {
            UNROLL_A_LITTLE
            for (int child = (starts[k] + PER_ITEM) & -PER_ITEM; child < starts[k + 1]; child += PER_ITEM)
                marks->parents[child] = first + k;
        }
    }
}

INLINE void mark_children(
    __local Marks *marks, Brood brood, Span span, uint before, const uint *cumulative, uint first)
{
    int starts[PER_ITEM + 1] = {children_before(marks, brood, span, before)};
    if (!WHOLE && starts[0] == children_before(marks, brood, span, cumulative[PER_ITEM - 1]))
        return;
    EACH(k) starts[k + 1] = children_before(marks, brood, span, cumulative[k]);
    mark_runs(marks, starts, first);
}

// A barrier must come between the marking and this.
INLINE void spread_marks(const __local Marks *marks, uint *parents)
{
    uint latest = 0;
    EACH(k) parents[k] = latest = max(latest, marks->parents[item() * PER_ITEM + k]);
}
