// Finds the parents of points that the host has chosen, and copies their states. Needs placement.cl.

// One work-item for each point. `states` gets the first `columns` of each parent in turn.
__kernel void copy_parents(
    const __global ulong *points, uint count, const __global fp_type *state, uint columns,
    const __global uint *cumulative, const __global Span *spans, uint filter, __global uint *parents,
    __global fp_type *states, smc_launch launch)
{
    const uint child = get_global_id(0);
    if (child >= count)
        return;
    const size_t base = (size_t)filter * launch.stride;
    spans += (size_t)filter * launch.tiles;
    const uint tile = tile_of(points[child], spans, launch.tiles);
    const uint parent = parent_in_tile(points[child], tile, spans[tile], cumulative + base, launch.particles);
    parents[child] = parent;
    for (uint c = 0; c < columns; ++c)
        states[child * columns + c] = state[(size_t)c * launch.filters * launch.stride + base + parent];
}
