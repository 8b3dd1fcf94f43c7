// A target in the plane with almost constant velocity, observed with Student t noise.

enum { PX, PY, VX, VY };

#define DT ((fp_type)1 / 10)
#define POSITION_SD smc_sqrt((fp_type)2 / 100)
#define VELOCITY_SD smc_sqrt((fp_type)1 / 1000)
#define OBSERVATION_SCALE ((fp_type)1 / 10)
#define OBSERVATION_DF 10

static void weigh(smc_particle *p, const __global fp_type *observations)
{
    for (int axis = 0; axis < 2; ++axis) {
        const fp_type seen = observations[2 * p->iteration + axis], position = SMC_STATE(p, PX + axis);
        smc_add_log_weight(p, smc_student_t_log_density(seen, position, OBSERVATION_SCALE, OBSERVATION_DF));
    }
}

__kernel void start(SMC_PARAMETERS, const __global fp_type *observations)
{
    SMC_PARTICLE(p);
    for (int axis = 0; axis < 2; ++axis) {
        SMC_STATE(p, PX + axis) = smc_normal(p, 0, 2);
        SMC_STATE(p, VX + axis) = smc_normal(p, 0, 1);
    }
    weigh(p, observations);
}

__kernel void advance(SMC_PARAMETERS, const __global fp_type *observations)
{
    SMC_PARTICLE(p);
    for (int axis = 0; axis < 2; ++axis) {
        const fp_type position = SMC_STATE(p, PX + axis), velocity = SMC_STATE(p, VX + axis);
        SMC_STATE(p, PX + axis) = smc_normal(p, position + DT * velocity, POSITION_SD);
        SMC_STATE(p, VX + axis) = smc_normal(p, velocity, VELOCITY_SD);
    }
    weigh(p, observations);
}

__kernel void every_component(SMC_PARAMETERS)
{
    SMC_PARTICLE(p);
    for (int k = 0; k < SMC_COMPONENTS; ++k)
        smc_record(p, k, SMC_STATE(p, k));
}
