"""The families of distributions, with the names and arguments that they have in Rust."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import TracingError
from .laws import Distribution, Multivariate, Univariate, single_law
from .real import Objects, RealLike, operands, whole


class Normal(Univariate):
    """Normal, with this standard deviation."""

    def __init__(self, mean: RealLike, sd: RealLike) -> None:
        super().__init__(mean, sd)

    def truncated(self, low: RealLike = -np.inf, high: RealLike = np.inf) -> Univariate:
        mean, sd = self._arguments
        return TruncatedNormal(mean, sd, low, high)


class LogNormal(Univariate):
    """The exponential of a normal with this mean and sd."""

    def __init__(self, log_mean: RealLike, log_sd: RealLike) -> None:
        super().__init__(log_mean, log_sd)


class Uniform(Univariate):
    """Uniform between two ends."""

    def __init__(self, low: RealLike, high: RealLike) -> None:
        super().__init__(low, high)


class Exponential(Univariate):
    """Exponential, with mean 1 / rate."""

    def __init__(self, rate: RealLike) -> None:
        super().__init__(rate)


class Gamma(Univariate):
    """Gamma, with mean shape / rate."""

    def __init__(self, shape: RealLike, rate: RealLike) -> None:
        super().__init__(shape, rate)


class GammaNoise(Univariate):
    """The step of a gamma process, with mean dt and variance sigma² dt: pomp's `rgammawn`."""

    def __init__(self, sigma: RealLike, dt: RealLike) -> None:
        super().__init__(sigma, dt)


class StudentT(Univariate):
    """Student's t."""

    def __init__(self, location: RealLike, scale: RealLike, df: RealLike) -> None:
        super().__init__(location, scale, df)


class HalfNormal(Univariate):
    """The absolute value of a normal with mean 0."""

    def __init__(self, scale: RealLike) -> None:
        super().__init__(scale)


class HalfCauchy(Univariate):
    """The absolute value of a Cauchy about 0."""

    def __init__(self, scale: RealLike) -> None:
        super().__init__(scale)


class HalfStudentT(Univariate):
    """The absolute value of a Student t about 0."""

    def __init__(self, scale: RealLike, df: RealLike) -> None:
        super().__init__(scale, df)


class TruncatedNormal(Univariate):
    """A normal, given that it lies between two ends, which may be infinite."""

    def __init__(self, mean: RealLike, sd: RealLike, low: RealLike, high: RealLike) -> None:
        super().__init__(mean, sd, low, high)


class Cauchy(Univariate):
    """Cauchy, whose quartiles are location ± scale."""

    def __init__(self, location: RealLike, scale: RealLike) -> None:
        super().__init__(location, scale)


class Laplace(Univariate):
    """Laplace, or double exponential."""

    def __init__(self, location: RealLike, scale: RealLike) -> None:
        super().__init__(location, scale)


class Weibull(Univariate):
    """Weibull, whose survival is exp(−(y / scale)^shape)."""

    def __init__(self, shape: RealLike, scale: RealLike) -> None:
        super().__init__(shape, scale)


class InverseGamma(Univariate):
    """The reciprocal of a gamma whose rate is this scale."""

    def __init__(self, shape: RealLike, scale: RealLike) -> None:
        super().__init__(shape, scale)


class Beta(Univariate):
    """Beta, with mean alpha / (alpha + beta)."""

    def __init__(self, alpha: RealLike, beta: RealLike) -> None:
        super().__init__(alpha, beta)


class Bernoulli(Univariate):
    """1 with probability `p`, and otherwise 0."""

    def __init__(self, p: RealLike) -> None:
        super().__init__(p)

    @classmethod
    def from_logit(cls, logit: RealLike) -> Bernoulli:
        """1 with these log odds."""
        law = cls(logit)
        law._name = "Bernoulli.from_logit"
        return law


class Binomial(Univariate):
    """The successes in `n` trials."""

    def __init__(self, n: RealLike, p: RealLike) -> None:
        super().__init__(n, p)


class Poisson(Univariate):
    """Counts whose variance is their mean."""

    def __init__(self, mean: RealLike) -> None:
        super().__init__(mean)


class NegativeBinomial(Univariate):
    """Counts with variance mean + mean² / size."""

    def __init__(self, mean: RealLike, size: RealLike) -> None:
        super().__init__(mean, size)


class BetaBinomial(Univariate):
    """A binomial whose probability is beta."""

    def __init__(self, n: RealLike, alpha: RealLike, beta: RealLike) -> None:
        super().__init__(n, alpha, beta)


class WrappedNormal(Univariate):
    """A normal wrapped around the circle, in radians."""

    def __init__(self, mean: RealLike, sd: RealLike) -> None:
        super().__init__(mean, sd)


class VonMises(Univariate):
    """An angle in radians."""

    def __init__(self, mean: RealLike, concentration: RealLike) -> None:
        super().__init__(mean, concentration)


class Categorical(Univariate):
    """An index from 0, with these weights, which are scaled to sum to 1."""

    def __init__(self, weights: RealLike) -> None:
        super().__init__(weights)
        if operands(weights).ndim != 1:
            raise TracingError("a Categorical needs a list of weights")

    def _laws(self) -> Objects:
        return np.array({"Family": [self._name, [operands(self._arguments[0]).tolist()]]}, object)


class Multinomial(Multivariate):
    """A count for each weight, which add up to `n`."""

    def __init__(self, n: RealLike, weights: RealLike) -> None:
        super().__init__([0, 1], n, weights)


class EulerMultinomial(Multivariate):
    """How many of `n` leave by each exit in a time `dt`: pomp's `reulermultinom`."""

    def __init__(self, n: RealLike, rates: RealLike, dt: RealLike) -> None:
        super().__init__([0, 1, 0], n, rates, dt)


class Dirichlet(Multivariate):
    """Positive numbers that sum to 1."""

    def __init__(self, concentrations: RealLike) -> None:
        super().__init__([1], concentrations)


class MultivariateNormal(Multivariate):
    """A normal vector."""

    def __init__(self, mean: RealLike, covariance: RealLike) -> None:
        super().__init__([1, 2], mean, covariance)


class MultivariateStudentT(Multivariate):
    """A Student t vector, with a scale matrix."""

    def __init__(self, location: RealLike, scale: RealLike, df: RealLike) -> None:
        super().__init__([1, 2, 0], location, scale, df)


class Sorted(Distribution):
    """So many independent draws of a continuous distribution, in rising order."""

    def __init__(self, distribution: Univariate, count: int) -> None:
        super().__init__()
        self._each, self._count = distribution, whole(count, "the count")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._count,)

    def _law(self) -> Any:
        return {"Sorted": [single_law(self._each), self._count]}


@dataclass(frozen=True)
class Flat:
    """An improper prior of a Bayesian model's unknown. The model then has no evidence."""

    low: float | None = None
    high: float | None = None

    @classmethod
    def above(cls, low: float) -> Flat:
        return cls(low=low)

    @classmethod
    def below(cls, high: float) -> Flat:
        return cls(high=high)


@dataclass(frozen=True)
class Lkj:
    """The prior of a correlation matrix of this size. The unknown is its lower Cholesky factor."""

    size: int
    concentration: RealLike
