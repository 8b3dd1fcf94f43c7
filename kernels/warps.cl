// The maximum, sums and scan of weighing, for NVIDIA cards of compute capability 8.0 or more, whose
// items trade registers within a warp of 32. The bits are those of group.cl, which it needs.
//
// Each has one barrier, so a call must not directly follow another of the same function.

#ifdef HAS_WARPS

#define WARP 32
#define WARPS (GROUP_SIZE / WARP)

INLINE uint word_of_partner(uint value, int distance)
{
    uint theirs;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(theirs) : "r"(value), "r"(distance));
    return theirs;
}

INLINE int largest_word(int value)
{
    int largest;
    __asm__ volatile("redux.sync.max.s32 %0, %1, -1;" : "=r"(largest) : "r"(value));
    return largest;
}

INLINE fp_type number_of_partner(fp_type value, int distance)
{
    const fp_bits bits = smc_as_bits(value);
#if SMC_FP64
    return smc_as_fp(upsample(word_of_partner(bits >> 32, distance), word_of_partner(bits, distance)));
#else
    return smc_as_fp(word_of_partner(bits, distance));
#endif
}

INLINE fp_rank group_max(__local Board *board, fp_rank value)
{
#if SMC_FP64
    const int high = largest_word(value >> 32), low = (int)value ^ INT_MIN;
    value = upsample(high, (uint)(largest_word((int)(value >> 32) == high ? low : INT_MIN) ^ INT_MIN));
#else
    value = largest_word(value);
#endif
    if (item() % WARP == 0)
        board->row_ranks[item() / WARP] = value;
    barrier(CLK_LOCAL_MEM_FENCE); // Every warp has posted.
    UNROLL for (int warp = 0; warp < WARPS; ++warp)
        value = max(value, board->row_ranks[warp]);
    return value;
}

INLINE void group_sum_pair(__local Board *board, fp_type *values)
{
    UNROLL for (int distance = 1; distance < WARP; distance *= 2)
        UNROLL for (int k = 0; k < 2; ++k)
            values[k] += number_of_partner(values[k], distance);
    if (item() % WARP == 0)
        board->row_sums[item() / WARP] = values[0], board->row_sums[WARPS + item() / WARP] = values[1];
    barrier(CLK_LOCAL_MEM_FENCE); // Every warp has posted.
    UNROLL for (int k = 0; k < 2; ++k)
        values[k] = (WARPS == 4 ? SUM_4(board->row_sums, k * WARPS) : SUM_8(board->row_sums, k * WARPS)) + (fp_type)0;
}

INLINE uint running_sum(__local Board *board, uint *entries, uint *total)
{
    UNROLL for (int k = 1; k < PER_ITEM; ++k)
        entries[k] += entries[k - 1];
    uint through = entries[PER_ITEM - 1];
    UNROLL for (int distance = 1; distance < WARP; distance *= 2)
        __asm__ volatile("{ .reg .pred found; .reg .b32 earlier;"
                         "shfl.sync.up.b32 earlier|found, %0, %1, 0, -1; @found add.u32 %0, %0, earlier; }"
                         : "+r"(through) : "r"(distance));
    if (item() % WARP == WARP - 1)
        board->row_counts[item() / WARP] = through;
    barrier(CLK_LOCAL_MEM_FENCE); // Every warp has posted.
    uint before = 0, running = 0;
    UNROLL for (int warp = 0; warp < WARPS; ++warp) {
        before = warp == item() / WARP ? running : before;
        running += board->row_counts[warp];
    }
    *total = running;
    before += through - entries[PER_ITEM - 1];
    EACH(k) entries[k] += before;
    return before;
}

#endif
