"""The ready-made models. Each takes the parameters and priors that you do not set from its data."""

from .model import BayesModel, StateSpaceModel
from .options import count


def by_name(name: str) -> StateSpaceModel:
    """The state-space model that the command calls by this name."""
    return StateSpaceModel(name, {"ReadyMade": name})


def local_level() -> StateSpaceModel:
    """A random walk, observed with normal noise."""
    return by_name("local-level")


def volatility() -> StateSpaceModel:
    """Returns whose log variance is autoregressive."""
    return by_name("volatility")


def sir() -> StateSpaceModel:
    """An epidemic in a closed population. Its `population` must be set."""
    return by_name("sir")


def tracking() -> StateSpaceModel:
    """A position and a velocity in the plane, observed with heavy tails."""
    return by_name("tracking")


def logistic() -> BayesModel:
    """A regression of a table's column of 0s and 1s on its other columns, which are standardised."""
    return BayesModel("logistic", {"Logistic": []})


def mixture(components: int = 3) -> BayesModel:
    """A mixture of normal distributions."""
    return BayesModel("mixture", {"Mixture": count(components)})
