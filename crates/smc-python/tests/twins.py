"""Models that Rust has too, with the same operations in the same order."""

import numpy as np
import smckit as smc

POSITIVE = smc.Bounds.POSITIVE


@smc.state_space_model
def volatility(m):
    mu = m.parameter("mu", 1.2, prior=smc.Normal(0, 2))
    rho = m.parameter("rho", 0.97, smc.Bounds.FINITE.above(-1).below(1), prior=smc.Beta(9, 1))
    sigma = m.parameter("sigma", 0.2, POSITIVE, prior=smc.HalfNormal(0.5))
    m.skip_weekends(True)
    x = m.state("x", smc.Normal(mu, sigma / np.sqrt((1 - rho) * (1 + rho))))
    mean = rho.mul_add(x.previous, mu * (1 - rho))
    y = m.observe("y", smc.Normal(0, np.exp(m.transition(x, smc.Normal(mean, sigma)) / 2)))
    half = 0.5 * sigma * sigma
    rough = np.log1p(half * y * y * np.exp(half - mean))
    lambert = rough * (1 - np.log1p(rough) / (2 + rough))
    shift = lambert - half
    m.propose(x, smc.Normal(mean + shift, sigma))
    cost = (shift / sigma) ** 2 + np.log1p(lambert)
    m.look_ahead(smc.Normal(0, np.exp((mean + shift) / 2)).log_density(y) - 0.5 * cost)


@smc.state_space_model
def dam(m):
    drop, since = m.parameter("drop", 250), m.parameter("since", 1899)
    level = m.state("level", smc.Normal(1000, 300))
    level = m.transition(level, smc.Normal(level.previous, 10))
    flow = level - np.where(m.covariate("year") >= since, drop, 0)
    m.derived("flow", flow)
    m.observe("volume", smc.Normal(flow, 125))


@smc.state_space_model
def weekly_report(m):
    priors = dict(drift=(-3, 0.7), weekend=(0, 0.5), monday=(0, 0.5), size=(3, 1))
    drift, weekend, monday, size = [
        m.parameter(name, 1, POSITIVE, prior=smc.LogNormal(*prior))
        for name, prior in priors.items()
    ]
    generation, contacts = (
        m.parameter("generation", 5, POSITIVE),
        m.parameter("contacts", 1, POSITIVE),
    )
    m.time_step("day")
    day = m.weekday(m.time("date"))
    log_r, log_cases = m.state("log_r", smc.Normal(0, 0.3)), m.state("log_cases", smc.Normal(4, 2))
    log_r = m.transition(log_r, smc.Normal(log_r.previous, drift))
    growth = (log_r + np.log(contacts)) / generation
    log_cases = m.transition(log_cases, log_cases.previous + growth)
    m.derived("R", contacts * np.exp(log_r))
    reported = np.where(day > 5, weekend, np.where(day < 2, monday, 1))
    m.observe("cases", smc.NegativeBinomial(reported * np.exp(log_cases), size))


@smc.state_space_model
def age_groups(m):
    ages = np.arange(16)
    sizes, gaps = 80_000 - 3000 * ages, smc.Real(ages[:, None] - ages)
    contacts = (0.25 + 3 * np.exp(-gaps * gaps / 2)) / sizes
    values = dict(beta=0.04, size=10, sigma=0.33, gamma=0.25)
    beta, size, sigma, gamma = [m.parameter(*pair, POSITIVE) for pair in values.items()]
    rho = m.parameter("rho", 0.3, smc.Bounds.PROBABILITY)
    m.time_step(1)
    time = m.time_with_lead("step", 1)
    states = [
        m.state("S", sizes - 10),
        m.state("E", [5] * 16),
        m.state("I", [5] * 16),
        m.accumulators("C", 16),
    ]

    def quarter(step, s, e, i, c):
        def leave(counts, rates):
            return np.concatenate(
                [m.draw(smc.EulerMultinomial(n, [rate], step.dt)) for n, rate in zip(counts, rates)]
            )

        infected = leave(s, contacts @ i * beta)
        onsets, recovered = leave(e, [sigma] * 16), leave(i, [gamma] * 16)
        return s - infected, e + infected - onsets, i + onsets - recovered, c + onsets

    for age, onsets in enumerate(m.euler_transition(time, 0.25, states, quarter)[-1]):
        m.observe(f"cases{age}", smc.NegativeBinomial(rho * onsets + 1e-6, size))


@smc.bayes_model
def regression(m):
    sd = m.parameter("sd", 30, POSITIVE)
    intercept, slope = (
        m.unknown("intercept", smc.Normal(0, 100)),
        m.unknown("slope", smc.Normal(0, 10)),
    )
    m.observe("glu", smc.Normal(intercept + slope * m.covariate("age"), sd))
