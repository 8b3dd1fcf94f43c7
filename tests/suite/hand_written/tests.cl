// The kernels that the tests of StateCL launch.

#define TEMPERATURES 20

#ifdef SMC_STRUCT
typedef struct {
    float x;
    uint founder;
    uint twice_founder;
} Tagged;
#define X(p) SMC_STATE(p).x
#else
#define X(p) SMC_STATE(p, 0)
#endif

static fp_type log_likelihood(fp_type x)
{
    return -2 * (x - 1) * (x - 1);
}

__kernel void start(SMC_PARAMETERS)
{
    SMC_PARTICLE(p);
    X(p) = smc_standard_normal(p);
#ifdef SMC_STRUCT
    SMC_STATE(p).founder = p->index;
    SMC_STATE(p).twice_founder = 2 * p->index;
#endif
}

__kernel void temper(SMC_PARAMETERS)
{
    SMC_PARTICLE(p);
    smc_add_log_weight(p, log_likelihood(X(p)) / TEMPERATURES);
}

__kernel void walk(SMC_PARAMETERS, fp_type exponent)
{
    SMC_PARTICLE(p);
    const fp_type x = X(p), proposal = smc_normal(p, x, 1);
    const fp_type rise = exponent * (log_likelihood(proposal) - log_likelihood(x))
        + smc_normal_log_density(proposal, 0, 1) - smc_normal_log_density(x, 0, 1);
    if (smc_ln(smc_standard_uniform(p)) < rise) {
        X(p) = proposal;
        smc_accept(p);
    }
}

__kernel void value(SMC_PARAMETERS)
{
    SMC_PARTICLE(p);
    smc_record(p, 0, X(p));
}

__kernel void integrand(SMC_PARAMETERS)
{
    SMC_PARTICLE(p);
    smc_record(p, 0, log_likelihood(X(p)));
}

__kernel void add(SMC_PARAMETERS, fp_type amount)
{
    SMC_PARTICLE(p);
    X(p) += amount;
}

__kernel void multiply(SMC_PARAMETERS, fp_type amount)
{
    SMC_PARTICLE(p);
    X(p) *= amount;
}

__kernel void weigh_by(SMC_PARAMETERS, const __global fp_type *increments)
{
    SMC_PARTICLE(p);
    smc_add_log_weight(p, -1);
    smc_add_log_weight(p, increments[p->index]);
    smc_add_log_weight(p, -1);
}

__kernel void foreign(__global fp_type *x)
{
    x[0] = 0;
}
