// What a hand-written kernel uses to reach its particle: the state, the weight, the monitored
// values and the random stream. Needs random.cl, and SMC_COMPONENTS or SMC_STRUCT.

typedef struct {
    uint particles;
    uint filters;
    // The distance between two filters in a column.
    uint stride;
    uint iteration;
    uint slot;
    // How many values a monitor gives, and 0 in a move.
    uint values;
} smc_launch;

typedef struct {
    // False in the work-items that pad the last group, which must not touch the population.
    bool exists;
    uint index;
    uint filter;
    uint particles;
    uint iteration;

    __global void *states;
    __global fp_type *scratch;
    size_t at;
    size_t column_pitch;
    uint values;

    smc_stream stream;
    uint calls;
    uint4 words;
    uint words_left;
    fp_type spare_normal;
    bool has_spare_normal;
} smc_particle;

// A kernel's first parameters.
#define SMC_PARAMETERS \
    __global void *smc_states, __global fp_type *smc_scratch, const __global uint2 *smc_keys, \
    smc_launch smc_sizes

// Declares `smc_particle *p` in every work-item, for a kernel with barriers.
#define SMC_WORK_ITEM(p) \
    smc_particle smc_located = smc_locate(smc_states, smc_scratch, smc_keys, smc_sizes), *const p = &smc_located

// Declares `smc_particle *p`, and ends the work-items that have none.
#define SMC_PARTICLE(p) SMC_WORK_ITEM(p); if (!p->exists) return

#ifdef SMC_STRUCT
#define SMC_STATE(p) (((__global SMC_STRUCT *)(p)->states)[(p)->at])
#else
#define SMC_STATE(p, k) (((__global fp_type *)(p)->states)[(k) * (p)->column_pitch + (p)->at])
#endif

static inline smc_particle smc_locate(
    __global void *states, __global fp_type *scratch, const __global uint2 *keys, smc_launch launch)
{
    const size_t item = get_global_id(0);
    // A division of 64 bits is slow on a GPU, and one filter is the usual case.
    const uint filter = launch.filters == 1 ? item >= launch.particles : item / launch.particles;
    const uint index = item - (size_t)filter * launch.particles;
    const smc_particle p = {
        filter < launch.filters, index, filter, launch.particles, launch.iteration,
        states, scratch, (size_t)filter * launch.stride + index,
        (size_t)launch.filters * launch.stride, launch.values,
        {keys[min(filter, launch.filters - 1)], launch.iteration, launch.slot},
        0, (uint4)0, 0, 0, false};
    return p;
}

// Multiplies the particle's weight by exp(increment), in an initialiser or a move.
static inline void smc_add_log_weight(smc_particle *p, fp_type increment)
{
    if (p->values > 0)
        return;
    // Under finite maths, a sum with -inf or NaN may be anything, so those go by their bits.
    __global fp_bits *total = (__global fp_bits *)p->scratch + p->at;
    const fp_bits infinity = ~(fp_bits)0 >> 1 >> SMC_FRACTION_BITS << SMC_FRACTION_BITS;
    const fp_bits old = *total, added = smc_as_bits(increment);
    if ((old & infinity) != infinity)
        *total = (added & infinity) == infinity ? added : smc_as_bits(smc_as_fp(old) + increment);
}

// Counts the particle towards the move's acceptance rate.
static inline void smc_accept(smc_particle *p)
{
    if (p->values == 0)
        p->scratch[p->column_pitch + p->at] = 1;
}

// Gives the k-th quantity of a monitor, or the integrand of a path as quantity 0.
static inline void smc_record(smc_particle *p, uint k, fp_type value)
{
    if (k < p->values)
        p->scratch[k * p->column_pitch + p->at] = value;
}

// The next 32 bits of the stream: the twin of smc-core's ParticleRng.
static inline uint smc_random_word(smc_particle *p)
{
    if (p->words_left == 0) {
        p->words = smc_call(p->stream, SMC_PURPOSE_NATIVE, 0, p->index, p->calls++);
        p->words_left = 4;
    }
    const uint word = p->words.x;
    p->words = p->words.yzwx;
    --p->words_left;
    return word;
}

static inline fp_bits smc_random_bits(smc_particle *p)
{
    const uint low = smc_random_word(p);
#if SMC_FP64
    return upsample(smc_random_word(p), low);
#else
    return low;
#endif
}

// A draw from (0, 1).
static inline fp_type smc_standard_uniform(smc_particle *p)
{
    return smc_uniform_from(smc_random_bits(p));
}

static inline fp_type smc_standard_normal(smc_particle *p)
{
    p->has_spare_normal = !p->has_spare_normal;
    if (!p->has_spare_normal)
        return p->spare_normal;
    const fp_bits radial = smc_random_bits(p), angular = smc_random_bits(p);
    fp_type pair[2];
    smc_normals_from(radial, angular, pair);
    p->spare_normal = pair[1];
    return pair[0];
}
