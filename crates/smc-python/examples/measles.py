"""Measles in a town, from He, Ionides and King (2010). The defaults are London's estimates."""

import numpy as np
import smckit as smc

DAY, TERMS = 1 / 365.25, np.array([(7, 100), (115, 199), (252, 300), (308, 356)]).T
RATES = dict(R0=56.8, alpha=0.976, iota=2.9, sigma=28.9, gamma=30.4, mu=0.02, sigmaSE=0.0878)
RATES |= dict(psi=0.116, S_0=0.0297, E_0=5.17e-5, I_0=5.14e-5, R_0=0.97)
SHARES = dict(amplitude=0.554, cohort=0.557, rho=0.488)


@smc.state_space_model
def measles(m: smc.ModelBuilder) -> None:
    rates = [m.parameter(*pair, smc.Bounds.NON_NEGATIVE) for pair in RATES.items()]
    r0, alpha, iota, sigma, gamma, mu, sigma_se, psi, *start = rates
    amplitude, cohort, rho = [m.parameter(*pair, smc.Bounds.PROBABILITY) for pair in SHARES.items()]
    m.time_step(7 * DAY)
    time = m.time_with_lead("time", 7 * DAY).in_years()
    pop, birthrate = m.interpolated(time, "pop"), m.interpolated(time, "birthrate")
    states = [m.state(x, (y * (pop.initial / sum(start))).round()) for x, y in zip("SEI", start)]

    def day(step: smc.SubStep, s: smc.Real, e: smc.Real, i: smc.Real, c: smc.Real) -> object:
        term = step.of_year_fraction(lambda f: (365.25 * f >= TERMS[0]) & (365.25 * f <= TERMS[1]))
        dt, is_intake = step.dt, step.of_year_fraction(lambda f: abs(f - 251 / 365) < DAY / 2)
        beta = r0 * (1 + amplitude * (term.sum() / 0.7589 - 1)) * -np.expm1(-(gamma + mu) * dt) / dt
        noise = m.draw(smc.GammaNoise(sigma_se, dt))
        force = beta / (pop.at(step) * dt) * (i + iota) ** alpha * noise
        births = m.draw(smc.Poisson(birthrate.at(step) * ((1 - cohort) * dt + cohort * is_intake)))
        exits = [(s, force), (e, sigma), (i, gamma)]
        ds, de, di = [m.draw(smc.EulerMultinomial(n, [rate, mu], dt)) for n, rate in exits]
        return s + births - ds.sum(), e + ds[0] - de.sum(), i + de[0] - di.sum(), c + di[0]

    mean = rho * m.euler_transition(time, DAY, [*states, m.accumulator("C")], day)[-1]
    report = smc.Normal(mean, np.sqrt(mean * (1 - rho + psi * psi * mean)) + 1e-18).rounded()
    m.observe("cases", report.censored_below(0).with_tolerance(1e-18))


if __name__ == "__main__":
    smc.run_command(measles)
