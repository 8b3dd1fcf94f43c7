"""smc's ready-made models in JAX. A state has a row for each component."""

import math
from abc import ABC, abstractmethod

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy import stats


class Model(ABC):
    def __init__(self, parameters: dict[str, float], particles: int) -> None:
        self.p, self.n = parameters, particles

    @abstractmethod
    def start(self, key: Array) -> list[Array]:
        """The states that the first observation sees."""

    @abstractmethod
    def move(self, key: Array, state: list[Array]) -> list[Array]: ...

    @abstractmethod
    def log_weight(self, y: Array, state: list[Array]) -> Array: ...


class Volatility(Model):
    def start(self, key: Array) -> list[Array]:
        sd = self.p["sigma"] / math.sqrt(1 - self.p["rho"] ** 2)
        return [self.p["mu"] + sd * jax.random.normal(key, (self.n,))]

    def move(self, key: Array, state: list[Array]) -> list[Array]:
        mean = self.p["mu"] * (1 - self.p["rho"]) + self.p["rho"] * state[0]
        return [mean + self.p["sigma"] * jax.random.normal(key, (self.n,))]

    def log_weight(self, y: Array, state: list[Array]) -> Array:
        return -0.5 * (math.log(math.tau) + state[0] + y[0] * y[0] * jnp.exp(-state[0]))


class Tracking(Model):
    def start(self, key: Array) -> list[Array]:
        noise = jax.random.normal(key, (4, self.n))
        return [2 * noise[0], 2 * noise[1], noise[2], noise[3]]

    def move(self, key: Array, state: list[Array]) -> list[Array]:
        noise = jax.random.normal(key, (4, self.n))
        shift, turn = math.sqrt(self.p["position_var"]), math.sqrt(self.p["velocity_var"])
        positions = [state[k] + self.p["dt"] * state[k + 2] + shift * noise[k] for k in (0, 1)]
        return positions + [state[k] + turn * noise[k] for k in (2, 3)]

    def log_weight(self, y: Array, state: list[Array]) -> Array:
        df, scale = self.p["obs_df"], self.p["obs_scale"]
        constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2)
        constant -= math.log(scale * math.sqrt(math.pi * df))
        a, b = (jnp.log1p((y[k] - state[k]) ** 2 * (1 / (df * scale**2))) for k in (0, 1))
        return 2 * constant - (df + 1) / 2 * (a + b)


class Sir(Model):
    def start(self, key: Array) -> list[Array]:
        infected = jnp.full(self.n, float(self.p["initial_infected"]))
        return self.move(key, [self.p["population"] - infected, infected])

    def move(self, key: Array, state: list[Array]) -> list[Array]:
        (s, i), (first, second) = state, jax.random.split(key)
        risk = -jnp.expm1(-self.p["beta"] / self.p["population"] * i)
        infections = jax.random.binomial(first, s, risk)
        recoveries = jax.random.binomial(second, i, -math.expm1(-self.p["gamma"]))
        return [s - infections, i + infections - recoveries]

    def log_weight(self, y: Array, state: list[Array]) -> Array:
        return stats.poisson.logpmf(y[0], self.p["rho"] * state[1])


MODELS: dict[str, type[Model]] = {"volatility": Volatility, "tracking": Tracking, "sir": Sir}
