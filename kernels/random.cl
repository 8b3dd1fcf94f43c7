// Philox4x32-10 and the draws made from it: the twin of smc-core's random.rs.
// Needs fp_type and the generated maths.

#define SMC_PURPOSE_SHARED 0u
#define SMC_PURPOSE_LOOP 1u
#define SMC_PURPOSE_NATIVE 2u
#define SMC_PURPOSE_RESAMPLING 3u
#define SMC_SITES (1u << 18)
#define SMC_PHILOX_ROUNDS 10
#define SMC_NUMBERS_PER_CALL (SMC_FP64 ? 2 : 4)

// What fixes a stage's draws, apart from the particle and the site.
typedef struct {
    uint2 key;
    uint step;
    uint slot;
} smc_stream;

static inline uint4 smc_philox(uint2 key, uint4 counter)
{
    uint a = counter.x, b = counter.y, c = counter.z, d = counter.w;
#pragma unroll
    for (int round = 0; round < SMC_PHILOX_ROUNDS; ++round) {
        const ulong first = (ulong)a * 0xD2511F53u, second = (ulong)c * 0xCD9E8D57u;
        a = (uint)(second >> 32) ^ b ^ key.x;
        c = (uint)(first >> 32) ^ d ^ key.y;
        b = (uint)second;
        d = (uint)first;
        key += (uint2)(0x9E3779B9u, 0xBB67AE85u);
    }
    return (uint4)(a, b, c, d);
}

static inline uint4 smc_call(smc_stream stream, uint purpose, uint site, uint who, uint attempt)
{
    const uint word = (stream.slot * 4u + purpose) * SMC_SITES + site;
    return smc_philox(stream.key, (uint4)(who, stream.step, word, attempt));
}

// The bits behind one of a call's SMC_NUMBERS_PER_CALL numbers.
static inline fp_bits smc_call_bits(uint4 words, int position)
{
#if SMC_FP64
    return position == 0 ? upsample(words.y, words.x) : upsample(words.w, words.z);
#else
    return position == 0 ? words.x : position == 1 ? words.y : position == 2 ? words.z : words.w;
#endif
}

// The draws at one site for the neighbours that share a call.
static inline void smc_shared_uniforms(fp_type *draws, smc_stream stream, uint site, uint group)
{
    const uint4 words = smc_call(stream, SMC_PURPOSE_SHARED, site, group, 0);
#pragma unroll
    for (int k = 0; k < SMC_NUMBERS_PER_CALL; ++k)
        draws[k] = smc_uniform_from(smc_call_bits(words, k));
}

static inline void smc_shared_normals(fp_type *draws, smc_stream stream, uint site, uint group)
{
    const uint4 words = smc_call(stream, SMC_PURPOSE_SHARED, site, group, 0);
#pragma unroll
    for (int k = 0; k < SMC_NUMBERS_PER_CALL; k += 2)
        smc_normals_from(smc_call_bits(words, k), smc_call_bits(words, k + 1), draws + k);
}
