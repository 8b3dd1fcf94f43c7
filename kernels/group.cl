// Maxima, sums and scans over a work-group of GROUP_SIZE items, each with PER_ITEM entries of a tile.
// Needs fp_type, SUMMARIES_AT_ONCE, and PER_ITEM, which is 4 or 8.
//
// Each has the same three steps: every item posts a value, one item for each row combines that
// row, and every item reads the rows. Nothing is read in the step after the one that overwrites it,
// so one call can follow another with no barrier between them.

#define TILE 1024
#define GROUP_SIZE (TILE / PER_ITEM)
#define ROW_LENGTH 16
#define ROWS (GROUP_SIZE / ROW_LENGTH)
// Rows that start in different memory banks can be read at once.
#define ROW_PITCH 20
#define SUMS_AT_ONCE (2 * SUMMARIES_AT_ONCE)

// NVIDIA's compiler ignores a cap on registers where a kernel states its size.
#ifdef CAPS_REGISTERS
#define GROUP_KERNEL __kernel void
#else
#define GROUP_KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#endif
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

// Floating sums add neighbours pairwise, as the CPU does.
#define SUM_4(x, at) (((x)[at] + (x)[at + 1]) + ((x)[at + 2] + (x)[at + 3]))
#define SUM_8(x, at) (SUM_4(x, at) + SUM_4(x, at + 4))
#define SUM_16(x, at) (SUM_8(x, at) + SUM_8(x, at + 8))
#define FOUR(x, at) (x)[at], (x)[at + 1], (x)[at + 2], (x)[at + 3]
#define UNPACK_4(x, at, v) (x)[at] = (v).s0, (x)[at + 1] = (v).s1, (x)[at + 2] = (v).s2, (x)[at + 3] = (v).s3

#if PER_ITEM == 8
#define SUM_ENTRIES(x) SUM_8(x, 0)
#define SUM_ROWS SUM_8
#define VECTOR(type) type##8
#define ALL_ENTRIES(x) FOUR(x, 0), FOUR(x, 4)
#define UNPACK(x, vector) UNPACK_4(x, 0, (vector).lo), UNPACK_4(x, 4, (vector).hi)
#else
#define SUM_ENTRIES(x) SUM_4(x, 0)
#define SUM_ROWS SUM_16
#define VECTOR(type) type##4
#define ALL_ENTRIES(x) FOUR(x, 0)
#define UNPACK(x, vector) UNPACK_4(x, 0, vector)
#endif

// Moves an item's entries as one vector, which must be aligned to its size.
#define LOAD_ENTRIES(type, entries, pointer) do { \
        const VECTOR(type) loaded = *(const __global VECTOR(type) *)(pointer); \
        UNPACK(entries, loaded); \
    } while (0)
#define STORE_ENTRIES(type, entries, pointer) \
    (*(__global VECTOR(type) *)(pointer) = (VECTOR(type))(ALL_ENTRIES(entries)))

typedef struct {
    fp_rank ranks[ROWS * ROW_PITCH] ALIGNED;
    fp_rank row_ranks[ROWS] ALIGNED;
    fp_type terms[SUMS_AT_ONCE * ROWS * ROW_PITCH] ALIGNED;
    fp_type row_sums[SUMS_AT_ONCE * ROWS] ALIGNED;
    uint counts[ROWS * ROW_PITCH] ALIGNED;
    uint row_counts[ROWS] ALIGNED;
    uint accepted;
} Board;

INLINE uint item(void)
{
    return (uint)get_local_id(0);
}

INLINE uint board_place(void)
{
    return item() / ROW_LENGTH * ROW_PITCH + item() % ROW_LENGTH;
}

// Replaces each of `count` values, at most SUMS_AT_ONCE, by its sum over the group.
INLINE void group_sums(__local Board *board, fp_type *values, const int count)
{
    UNROLL for (int k = 0; k < count; ++k)
        board->terms[k * ROWS * ROW_PITCH + board_place()] = values[k];
    barrier(CLK_LOCAL_MEM_FENCE); // All values are posted.
    if (item() < count * ROWS) {
        const __local fp_type *row = board->terms + item() * ROW_PITCH;
        board->row_sums[item()] = SUM_16(row, 0);
    }
    barrier(CLK_LOCAL_MEM_FENCE); // All rows are combined.
    // Adding zero turns -0 into +0, whatever the padding.
    UNROLL for (int k = 0; k < count; ++k)
        values[k] = SUM_ROWS(board->row_sums, k * ROWS) + (fp_type)0;
}

// Defines the running sum of a tile's entries. It gives the sum for the items before this one, and
// leaves the whole tile's in `total`.
#define DEFINE_RUNNING_SUM(name, type, Storage) \
    INLINE type name(__local Storage *board, type *entries, type *total) \
    { \
        UNROLL for (int k = 1; k < PER_ITEM; ++k) \
            entries[k] += entries[k - 1]; \
        board->counts[board_place()] = entries[PER_ITEM - 1]; \
        barrier(CLK_LOCAL_MEM_FENCE); /* All values are posted. */ \
        if (item() < ROWS) { \
            type running = 0, posted[ROW_LENGTH]; \
            UNROLL for (int k = 0; k < ROW_LENGTH; ++k) \
                posted[k] = board->counts[item() * ROW_PITCH + k]; \
            UNROLL for (int k = 0; k < ROW_LENGTH; ++k) { \
                board->counts[item() * ROW_PITCH + k] = running; \
                running += posted[k]; \
            } \
            board->row_counts[item()] = running; \
        } \
        barrier(CLK_LOCAL_MEM_FENCE); /* All rows are scanned. */ \
        type before = 0, running = 0; \
        UNROLL for (int row = 0; row < ROWS; ++row) { \
            before = row == item() / ROW_LENGTH ? running : before; \
            running += board->row_counts[row]; \
        } \
        *total = running; \
        before += board->counts[board_place()]; \
        EACH(k) entries[k] += before; \
        return before; \
    }

// Weighing calls these three in this order. warps.cl has its own.
#ifndef HAS_WARPS

INLINE fp_rank group_max(__local Board *board, fp_rank value)
{
    board->ranks[board_place()] = value;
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

INLINE void group_sum_pair(__local Board *board, fp_type *values)
{
    group_sums(board, values, 2);
}

DEFINE_RUNNING_SUM(running_sum, uint, Board)

#endif
