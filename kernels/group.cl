// Maxima, sums and scans over a work-group of GROUP_SIZE items, each with PER_ITEM entries of a tile.
// Needs fp_type, and SUMMARIES_AT_ONCE.
//
// Each has the same three steps: every item posts a value, one item for each row combines that
// row, and every item reads the rows. Nothing is read in the step after the one that overwrites it,
// so one call can follow another with no barrier between them.

#define TILE 1024
#define PER_ITEM 8
#define GROUP_SIZE 128
#define ROWS 8
#define ROW_LENGTH 16
// Rows that start in different memory banks can be read at once.
#define ROW_PITCH 20
#define SUMS_AT_ONCE (2 * SUMMARIES_AT_ONCE)

#define GROUP_KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
// PoCL's compiler crashes where a function that it has not inlined is given local memory.
#define INLINE static inline __attribute__((always_inline))
// Unrolling keeps arrays in a GPU's registers. Elsewhere it mostly slows the compiler.
#ifdef IS_GPU
#define UNROLL _Pragma("unroll")
#define UNROLL_A_LITTLE _Pragma("unroll 4")
#else
#define UNROLL
#define UNROLL_A_LITTLE _Pragma("unroll 1")
#endif
#define EACH(k) UNROLL for (int k = 0; k < PER_ITEM; ++k)
#define ALIGNED __attribute__((aligned(16)))

// Moves an item's entries as one vector, which must be aligned to its size.
#define LOAD_ENTRIES(vector, entries, pointer) do { \
        const vector loaded = *(const __global vector *)(pointer); \
        (entries)[0] = loaded.s0, (entries)[1] = loaded.s1, (entries)[2] = loaded.s2; \
        (entries)[3] = loaded.s3, (entries)[4] = loaded.s4, (entries)[5] = loaded.s5; \
        (entries)[6] = loaded.s6, (entries)[7] = loaded.s7; \
    } while (0)
#define STORE_ENTRIES(vector, entries, pointer) \
    (*(__global vector *)(pointer) = (vector)((entries)[0], (entries)[1], (entries)[2], \
        (entries)[3], (entries)[4], (entries)[5], (entries)[6], (entries)[7]))

// Floating sums add neighbours pairwise, as the CPU does.
#define SUM_4(x, at) (((x)[at] + (x)[at + 1]) + ((x)[at + 2] + (x)[at + 3]))
#define SUM_8(x, at) (SUM_4(x, at) + SUM_4(x, at + 4))

typedef struct {
    fp_rank ranks[ROWS * ROW_PITCH] ALIGNED;
    fp_rank row_ranks[ROWS] ALIGNED;
    fp_type terms[SUMS_AT_ONCE * ROWS * ROW_PITCH] ALIGNED;
    fp_type row_sums[SUMS_AT_ONCE * ROWS] ALIGNED;
    uint counts[ROWS * ROW_PITCH] ALIGNED;
    uint row_counts[ROWS] ALIGNED;
} Board;

INLINE uint item(void)
{
    return (uint)get_local_id(0);
}

INLINE uint own_place(void)
{
    return item() / ROW_LENGTH * ROW_PITCH + item() % ROW_LENGTH;
}

INLINE fp_rank group_max(__local Board *board, fp_rank own)
{
    board->ranks[own_place()] = own;
    barrier(CLK_LOCAL_MEM_FENCE); // All values are posted.
    if (item() < ROWS) {
        fp_rank most = board->ranks[item() * ROW_PITCH];
        UNROLL for (int k = 1; k < ROW_LENGTH; ++k)
            most = max(most, board->ranks[item() * ROW_PITCH + k]);
        board->row_ranks[item()] = most;
    }
    barrier(CLK_LOCAL_MEM_FENCE); // All rows are combined.
    fp_rank most = board->row_ranks[0];
    UNROLL for (int row = 1; row < ROWS; ++row)
        most = max(most, board->row_ranks[row]);
    return most;
}

// Replaces each of `count` values, at most SUMS_AT_ONCE, by its sum over the group.
INLINE void group_sums(__local Board *board, fp_type *values, const int count)
{
    UNROLL for (int k = 0; k < count; ++k)
        board->terms[k * ROWS * ROW_PITCH + own_place()] = values[k];
    barrier(CLK_LOCAL_MEM_FENCE); // All values are posted.
    if (item() < count * ROWS) {
        const __local fp_type *row = board->terms + item() * ROW_PITCH;
        board->row_sums[item()] = SUM_8(row, 0) + SUM_8(row, 8);
    }
    barrier(CLK_LOCAL_MEM_FENCE); // All rows are combined.
    // Adding zero turns -0 into +0, whatever the padding.
    UNROLL for (int k = 0; k < count; ++k)
        values[k] = SUM_8(board->row_sums, k * ROWS) + (fp_type)0;
}

// Defines an inclusive scan of a tile's entries, for an operation whose identity is 0. It gives
// the result for the items before this one, and leaves the whole tile's in `total`.
#define DEFINE_SCAN(name, type, Storage, combine) \
    INLINE type name(__local Storage *board, type *entries, type *total) \
    { \
        UNROLL for (int k = 1; k < PER_ITEM; ++k) \
            entries[k] = combine(entries[k - 1], entries[k]); \
        board->counts[own_place()] = entries[PER_ITEM - 1]; \
        barrier(CLK_LOCAL_MEM_FENCE); /* All values are posted. */ \
        if (item() < ROWS) { \
            type running = 0; \
            UNROLL for (int k = 0; k < ROW_LENGTH; ++k) { \
                const type posted = board->counts[item() * ROW_PITCH + k]; \
                board->counts[item() * ROW_PITCH + k] = running; \
                running = combine(running, posted); \
            } \
            board->row_counts[item()] = running; \
        } \
        barrier(CLK_LOCAL_MEM_FENCE); /* All rows are scanned. */ \
        type before = 0, running = 0; \
        UNROLL for (int row = 0; row < ROWS; ++row) { \
            before = row == item() / ROW_LENGTH ? running : before; \
            running = combine(running, board->row_counts[row]); \
        } \
        *total = running; \
        before = combine(before, board->counts[own_place()]); \
        EACH(k) entries[k] = combine(before, entries[k]); \
        return before; \
    }

#define PLUS(a, b) ((a) + (b))
DEFINE_SCAN(running_sum, uint, Board, PLUS)
DEFINE_SCAN(running_max, uint, Board, max)

INLINE uint group_count(__local Board *board, uint own)
{
    uint entries[PER_ITEM] = {own}, total;
    running_sum(board, entries, &total);
    return total;
}
