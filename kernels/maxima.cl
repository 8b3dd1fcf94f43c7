// Each filter's largest value among the particles of positive weight. Needs columns.cl.

// A work-group for each tile, column and filter, in that order from the innermost.
GROUP_KERNEL tile_maxima(
    COLUMN_PARAMETERS, uint count, const __global fp_type *log_weights, __global fp_type *results,
    ulong first_result)
{
    __local Board board;
    const uint group = launch.first_group + get_group_id(0), row = group / launch.tiles;
    const size_t base = (size_t)(row / count) * launch.stride;
    const __global fp_type *values = COLUMN(row % count) + base;
    fp_rank highest = MINUS_INFINITY_RANK;
    EACH(k) {
        const uint particle = group % launch.tiles * TILE + k * GROUP_SIZE + item();
        if (particle < launch.particles && smc_is_finite(log_weights[base + particle]) != 0)
            highest = max(highest, rank_of(with_positive_nan(values[particle])));
    }
    highest = group_max(&board, highest);
    if (item() == 0)
        results[first_result + group] = from_rank(highest);
}

// A work-group for each column and filter.
GROUP_KERNEL filter_maxima(
    smc_launch launch, const __global fp_type *of_tiles, __global fp_type *results, ulong first_result)
{
    __local Board board;
    const size_t row = launch.first_group + get_group_id(0);
    fp_rank highest = MINUS_INFINITY_RANK;
    for (uint tile = item(); tile < launch.tiles; tile += GROUP_SIZE)
        highest = max(highest, rank_of(of_tiles[row * launch.tiles + tile]));
    highest = group_max(&board, highest);
    if (item() == 0)
        results[first_result + row] = from_rank(highest);
}
