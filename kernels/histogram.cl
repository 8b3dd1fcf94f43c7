// Sums the particles' masses by the bits of their values: the twin of smc-core's histogram.rs.
// Needs tree.cl and placement.cl.

#define BINS 2048
#define SIGN (1UL << 63)

// OpenCL 1.2 has no 64-bit atomics, so a sum is two words. The carries come to the same number in
// any order.
#define ADD_MASS(words, mass) do { \
        const uint low = (uint)(mass), before = atomic_add((words), low); \
        const uint high = (uint)((mass) >> 32) + (before > ~low); \
        if (high != 0) \
            atomic_add((words) + 1, high); \
    } while (0)

INLINE ulong key_of(fp_type x)
{
    const ulong bits = (ulong)smc_as_bits(x) << (64 - 8 * sizeof(fp_type));
    return (bits & SIGN) == 0 ? bits | SIGN : ~bits;
}

GROUP_KERNEL histogram(
    const __global fp_type *columns, uint column, const __global uint *cumulative,
    const __global Span *spans, const __global Node *roots, ulong lowest_key, uint shift,
    __global uint *masses, smc_launch launch, uint first_tile, uint end_tile)
{
    __local uint own[2 * BINS];
    for (uint word = item(); word < 2 * BINS; word += GROUP_SIZE)
        own[word] = 0;
    barrier(CLK_LOCAL_MEM_FENCE); // The group's bins are empty.

    for (uint at = first_tile + get_group_id(0); at < end_tile; at += get_num_groups(0)) {
        const uint filter = at / launch.tiles, first = at % launch.tiles * TILE;
        const uint count = is_alive(roots[filter]) ? min(launch.particles - first, (uint)TILE) : 0;
        const size_t base = (size_t)filter * launch.stride + first;
        const __global fp_type *values = columns + (size_t)column * launch.filters * launch.stride;
        for (uint k = item(); k < count; k += GROUP_SIZE) {
            const ulong key = key_of(values[base + k]), bin = sub_sat(key, lowest_key) >> shift;
            if (key >= lowest_key && bin < BINS) {
                const ulong start = position(spans[at], k == 0 ? 0 : cumulative[base + k - 1]);
                const ulong mass = length_between(start, position(spans[at], cumulative[base + k]));
                ADD_MASS(own + 2 * bin, mass);
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE); // Every item has added its particles.

    for (uint bin = item(); bin < BINS; bin += GROUP_SIZE) {
        const ulong mass = upsample(own[2 * bin + 1], own[2 * bin]);
        if (mass != 0)
            ADD_MASS(masses + 2 * bin, mass);
    }
}
