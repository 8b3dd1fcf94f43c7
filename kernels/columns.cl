// How the kernels of statistics reach a state or scratch column. Needs tree.cl.

// Set in the number of a scratch column.
#define IS_SCRATCH 0x80000000u

// `columns` numbers the columns that the kernel takes.
#define COLUMN_PARAMETERS \
    smc_launch launch, const __global fp_type *state, const __global fp_type *scratch, const __global uint *columns

// The first filter's values in the kernel's k-th column.
#define COLUMN(k) \
    ((columns[k] & IS_SCRATCH ? scratch : state) + (size_t)(columns[k] & ~IS_SCRATCH) * launch.filters * launch.stride)

// Devices differ in the sign of a NaN, which would decide where it sorts.
INLINE fp_type with_positive_nan(fp_type x)
{
    return x == x ? x : smc_as_fp(QUIET_NAN_BITS);
}
