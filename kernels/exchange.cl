// Weighted sums over the filters of each group. smc-core/src/backend/exchange.rs is its twin.

// One work-item for each particle of each filter. It sums `count` scratch columns from `first` into the
// `count` after them.
__kernel void exchange(
    __global fp_type *scratch, const __global uint *starts, const __global uint *sources,
    const __global fp_type *weights, uint units, uint first, uint count, ulong first_item, ulong end_item,
    smc_launch launch)
{
    const ulong at = first_item + get_global_id(0);
    if (at >= end_item)
        return;
    const uint unit = (uint)(at / launch.stride) % units, end = starts[unit + 1];
    const size_t pitch = (size_t)launch.filters * launch.stride;
    for (uint c = first; c < first + count; ++c) {
        const __global fp_type *of_group = scratch + c * pitch + (at - (size_t)unit * launch.stride);
        fp_type sum = 0;
        _Pragma("unroll 4") for (uint k = starts[unit]; k < end; ++k)
            sum = fma(of_group[(size_t)sources[k] * launch.stride], weights[k], sum);
        scratch[(c + count) * pitch + at] = sum;
    }
}
