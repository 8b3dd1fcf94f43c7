// Gives each particle its parent's struct. Needs WORD, a type whose size divides the struct's.

// One work-item for each word, so that neighbours write neighbouring addresses.
__kernel void gather_structs(
    const __global WORD *parents, __global WORD *children, const __global uint *ancestors,
    uint words, uint particles, uint stride, ulong all_words)
{
    const size_t at = get_global_id(0), child = at / words, index = child % stride;
    if (at < all_words && index < particles)
        children[at] = parents[(child - index + ancestors[child]) * words + at % words];
}
