"""The posterior and the evidence of a Bayesian model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import native, plots
from .draws import to_arviz
from .errors import ParticleError, SettingError
from .model import BayesModel, Model, checked_model
from .options import Data, EngineOptions, ReadOptions, SeriesOptions, checked, count, only, settings
from .results import Array, Columns, Marginal, Run, Summary, Tabular, with_error, with_run

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from typing_extensions import Unpack


@dataclass(frozen=True, eq=False)
class ByRow:
    """What each draw says of each row of the data."""

    #: By draw and row.
    log_likelihoods: Array
    #: New observations, by draw, row and column.
    observations: Array
    observation_names: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Draws(Tabular):
    """Equally weighted draws, in random order."""

    names: list[str]
    #: By draw and name.
    draws: Array
    #: The job that made them, and where it ran.
    _model: Model
    _job: Mapping[str, Any]
    _options: Mapping[str, Any]

    def by_row(self, data: Data = None, **options: Unpack[ReadOptions]) -> ByRow:
        """Each row's log-likelihood, and new observations, at each draw.

        Other `data` give predictions at their covariates. Their observations may be missing.
        """
        job = {**self._job, "wanted": {"ByRow": self.draws}}
        if data is not None:
            if "Logistic" in job["model"]["source"]:
                raise SettingError(
                    "the ready-made logistic model standardises by its own data, so it takes no others"
                )
            job["data"] = self._model._data(data, checked(options, ReadOptions))
        return ByRow(**native.run({"Sample": job}, self._options).result["result"])

    def _keys(self) -> Columns:
        return {}

    def _values(self) -> Columns:
        return dict(zip(self.names, self.draws.T))

    def plot(self, show: str | Sequence[str] | None = None) -> Figure:
        """A histogram of each quantity, or of those to `show`."""
        return plots.posterior({name: draws[None] for name, draws in self._values().items()}, show)

    def __repr__(self) -> str:
        return f"{len(self.draws)} draws of {', '.join(self.names)}"


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Run, Draws):
    """Its table has a row for each equally weighted draw."""

    marginals: dict[str, Marginal]
    #: These are None under a flat prior, or if the evidence is withheld.
    log_evidence: float | None
    log_evidence_se: float | None
    log_evidence_interval: list[float] | None
    #: All the particles, by particle and name, and their weights.
    particles: Array
    weights: Array
    exponents: Array
    attempts: int
    replicates: int
    _observed: dict[str, Array]
    _table: str

    def summary(self) -> Summary:
        """A table with a row for each name."""
        return Summary.of(self.marginals)

    def to_arviz(self, by_row: bool = False) -> Any:
        """The draws as one chain. `by_row` adds the log-likelihoods that `arviz.loo` needs, and new observations.

        The draws are shuffled, so take effective sizes from `summary()` and not from ArviZ.
        """
        groups = {}
        if by_row:
            rows = self.by_row()
            groups["log_likelihood"] = {
                ",".join(rows.observation_names) or "row": rows.log_likelihoods[None]
            }
            groups["posterior_predictive"] = dict(
                zip(rows.observation_names, np.moveaxis(rows.observations, 2, 0)[:, None])
            )
        return to_arviz(
            {name: draws[None] for name, draws in self._values().items()}, self._observed, **groups
        )

    def __repr__(self) -> str:
        if self.log_evidence is None:
            return self._report(self._table)
        return self._report(
            self._table, with_error("log evidence", self.log_evidence, self.log_evidence_se)
        )


def _run(
    model: BayesModel, data: Data, chosen: Any, wanted: Any, options: Mapping[str, Any]
) -> tuple[dict[str, Any], Any, list[str]]:
    """The fields of `Draws` for later jobs, the reply and its notes."""
    spec = checked_model(model)._with(*model._edits_of(options))
    job = {
        "model": spec,
        "data": None if data is None else model._data(data, options),
        "settings": chosen,
    }
    try:
        found, notes = native.run({"Sample": {**job, "wanted": wanted}}, options)
    except ParticleError as error:
        raise ParticleError(
            f"{error}. That is at a draw from the priors, so give priors under which the model always holds"
        ) from None
    job["settings"] = settings(seed=found["result"].get("run", chosen).get("seed"))
    # Other data must number the groups as these did.
    job["model"] = {**spec, "edits": [*spec["edits"], {"WithLevels": found["levels"]}]}
    where = {**only(options, EngineOptions), "progress": None}
    return {"_model": model, "_job": job, "_options": where}, found, notes


def sample(
    model: BayesModel,
    data: Data = None,
    *,
    seed: int | None = None,
    draws: int = 4000,
    target_ess: int | None = None,
    target_evidence_se: float | None = None,
    method: str | None = None,
    mcmc: str | None = None,
    particles: int | None = None,
    replicates: int | None = None,
    sweeps: int | None = None,
    chain_length: int | None = None,
    resampling: str | None = None,
    ess_threshold: float | None = None,
    **options: Unpack[SeriesOptions],
) -> Posterior:
    """Gives a Bayesian model's posterior and evidence by an SMC sampler, which needs no tuning.

    Args:
        draws: how many equally weighted draws the result has.
        target_ess: the effective sample size to reach for every unknown, by default 2000.
        target_evidence_se: the standard error to reach for the log evidence, by default 0.1.
        method: "waste-free", "tempering" or "ibis".
        mcmc: "auto", "random-walk", "independent", "mala" or "hmc".
        particles: makes one run of this size from the prior, in place of growing to the targets.
    """
    chosen = settings(
        seed=seed,
        target_ess=target_ess,
        target_evidence_se=target_evidence_se,
        method=method,
        mcmc=mcmc,
        particles=particles,
        replicates=replicates,
        sweeps=sweeps,
        chain_length=chain_length,
        resampling=resampling,
        ess_threshold=ess_threshold,
    )
    later, found, notes = _run(
        model, data, chosen, {"Posterior": count(draws)}, checked(options, SeriesOptions)
    )
    fields, rows = with_run(found["result"], notes), found["data"]
    marginals = {each["name"]: Marginal(**each) for each in fields.pop("marginals")}
    observed = dict(zip(model.observation_names, rows["values"].T)) if rows else {}
    posterior = Posterior(
        names=[*marginals],
        marginals=marginals,
        _observed=observed,
        _table=fields.pop("table"),
        **later,
        **fields,
    )
    posterior._warn()
    return posterior


def prior_draws(
    model: BayesModel,
    data: Data = None,
    *,
    draws: int = 4000,
    seed: int | None = None,
    **options: Unpack[SeriesOptions],
) -> Draws:
    """Draws from the prior. Their `by_row()` is a prior predictive check."""
    later, found, _ = _run(
        model,
        data,
        settings(seed=seed),
        {"PriorDraws": count(draws)},
        checked(options, SeriesOptions),
    )
    return Draws(**found["result"], **later)
