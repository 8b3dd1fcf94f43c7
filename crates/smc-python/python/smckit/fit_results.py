"""What fits and profiles give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import native, plots
from .draws import to_arviz
from .errors import SettingError
from .model import StateSpaceModel, checked_model
from .options import (
    Data,
    EngineOptions,
    Path,
    ReadOptions,
    UpdateOptions,
    as_list,
    checked,
    count,
    only,
)
from .paths import Paths
from .predictive import PathOptions, Predictive
from .results import (
    Array,
    Columns,
    Estimates,
    Marginal,
    Observed,
    Run,
    Summary,
    Tabular,
    Times,
    position,
    with_error,
    with_run,
)
from .saved_options import from_command, to_command

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from typing_extensions import Unpack


@dataclass(frozen=True, eq=False)
class SearchTrace:
    first_pass: int
    #: By pass and parameter.
    values: Array
    log_likelihoods: Array


@dataclass(frozen=True, eq=False)
class Maximum:
    """The maximum of the likelihood."""

    estimate: dict[str, float]
    log_likelihood: float
    log_likelihood_se: float
    aic: float
    #: The bound of each estimate that lies on one.
    on_bound: dict[str, float]
    #: The parameters that the data hardly determine.
    on_ridge: list[str]
    #: How many searches reached the best log-likelihood.
    agreeing: int
    #: For each search.
    log_likelihoods: Array
    traces: list[SearchTrace]

    @classmethod
    def _of(cls, fields: Mapping[str, Any], names: Sequence[str]) -> Maximum:
        by_name = {
            "estimate": dict(zip(names, fields["estimate"])),
            "on_bound": {
                name: bound for name, bound in zip(names, fields["on_bound"]) if bound is not None
            },
            "on_ridge": [name for name, is_on in zip(names, fields["on_ridge"]) if is_on],
            "traces": [SearchTrace(**trace) for trace in fields["traces"]],
        }
        return cls(**{**fields, **by_name})


@dataclass(frozen=True)
class Origin:
    """What a fit was made from, for the calls that go on from it."""

    model: StateSpaceModel
    #: An `Inputs` of `src/jobs/inputs.rs`.
    inputs: Mapping[str, Any]
    options: Mapping[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self.model, self.inputs, {**self.options, "progress": None})


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Run, Tabular):
    """A posterior of a state-space model's parameters, or the maximum of its likelihood.

    Its table has a row for each draw, or for each search.
    """

    method: str
    #: The fitted parameters, and then any derived quantities that depend on them alone.
    names: list[str]
    #: By chain, iteration and name. For a maximum, a chain is a search, and the first is the estimate.
    draws: Array
    #: These two are empty for a maximum. The second has `r_hat`, `ess_bulk` and `ess_tail`, if there are chains.
    marginals: dict[str, Marginal]
    convergence: dict[str, dict[str, float]]
    maximum: Maximum | None
    #: What particle Gibbs found of the states.
    states: Estimates | None
    acceptance: float | None
    log_evidence: float | None
    log_evidence_se: float | None
    particles: int
    filter: str
    #: False after Ctrl-C.
    is_complete: bool
    #: Every parameter's value. For a maximum, they are at the estimate.
    parameters: dict[str, float]
    #: None for a panel.
    data: Observed | None
    _table: str
    _saved: bytes | None
    _units: dict[str, Any]
    _origin: Origin

    @classmethod
    def _of(cls, found: Mapping[str, Any], notes: Sequence[str], origin: Origin) -> Fit:
        fields, data = with_run(found["fit"], notes), found["data"]
        names = fields["names"] = fields["names"] + fields.pop("derived_names")
        fields["draws"] = np.concatenate([fields["draws"], fields.pop("derived_draws")], axis=2)
        fields["marginals"] = {each["name"]: Marginal(**each) for each in fields["marginals"]}
        fields["convergence"] = dict(zip(names, fields["convergence"]))
        fields["maximum"] = fields["maximum"] and Maximum._of(fields["maximum"], names)
        fields["parameters"] = dict(fields["parameters"])
        fields["data"] = data and Observed.of(
            data, origin.model.observation_names, Times.of([data])
        )
        fields["states"] = fields["states"] and Estimates(fields["data"].times, **fields["states"])
        units = {unit["name"]: unit for unit in fields.pop("units") or []}
        return cls(
            _table=fields.pop("table"),
            _saved=fields.pop("saved"),
            _units=units,
            _origin=origin,
            **fields,
        )

    @property
    def estimate(self) -> dict[str, float]:
        """The maximum, or the posterior means."""
        return (
            dict(self.maximum.estimate)
            if self.maximum
            else {name: each.mean for name, each in self.marginals.items()}
        )

    def summary(self) -> Summary:
        """A table with a row for each name."""
        if self.maximum:
            return Summary(
                {name: {"estimate": value} for name, value in self.maximum.estimate.items()}
            )
        return Summary.of(self.marginals, self.convergence)

    def _keys(self) -> Columns:
        chain, iteration = np.indices(self.draws.shape[:2]).reshape(2, -1) + 1
        return {"search": chain} if self.maximum else {".chain": chain, ".iteration": iteration}

    def _values(self) -> Columns:
        likelihoods = {"log_likelihood": self.maximum.log_likelihoods} if self.maximum else {}
        return likelihoods | {
            name: self.draws[:, :, k].ravel() for k, name in enumerate(self.names)
        }

    def to_arviz(self) -> Any:
        """The draws and the observations, as ArviZ holds them."""
        if self.maximum:
            raise SettingError(
                "a maximum has no posterior draws; fit.to_pandas() gives its searches"
            )
        observed = dict(zip(self.data.names, self.data.values.T)) if self.data else {}
        return to_arviz(dict(zip(self.names, np.moveaxis(self.draws, 2, 0))), observed)

    def plot(self, show: str | Sequence[str] | None = None) -> Figure:
        """Each parameter's histogram in each chain, or for a maximum the path of each search."""
        if not self.maximum:
            return plots.posterior(dict(zip(self.names, np.moveaxis(self.draws, 2, 0))), show)
        traces = self.maximum.traces
        fitted = self.names[: traces[0].values.shape[1]] if traces else []
        lines = {name: [trace.values[:, k] for trace in traces] for k, name in enumerate(fitted)}
        return plots.searches(
            {"log_likelihood": [trace.log_likelihoods for trace in traces], **lines}, show
        )

    def __repr__(self) -> str:
        parts = [f"{self.method} fit, by the {self.filter} filter", self._table]
        if self.maximum:
            top = with_error(
                "log-likelihood", self.maximum.log_likelihood, self.maximum.log_likelihood_se
            )
            parts.append(f"{top}, AIC {self.maximum.aic:.2f}")
        elif self.log_evidence is not None:
            parts.append(with_error("log evidence", self.log_evidence, self.log_evidence_se))
        return self._report(*parts)

    # What follows from it

    def _held(self, refusal: str) -> Any:
        if self._saved is None:
            raise SettingError(f"this fit is of a panel, so {refusal}")
        return {"model": self._origin.inputs["model"], "file": self._saved}

    def _options(self, seed: int, given: Mapping[str, Any]) -> dict[str, Any]:
        return {"seed": seed, **self._origin.options, **checked(given, PathOptions)}

    def predictive(self, data: Data = None, **options: Unpack[PathOptions]) -> Predictive:
        """Mixes over the posterior, or takes the maximum. Other `data`, such as those held out, leave the fit as it is."""
        origin, held = self._origin, self._held("choose a unit with fit.predictive_of(unit)")
        rows = origin.inputs["data"] if data is None else origin.model._data(data, origin.options)
        return Predictive._of(
            {"Fit": [held, rows]}, origin.model, self._options(self.seed, options)
        )

    def predictive_of(self, unit: str, **options: Unpack[PathOptions]) -> Predictive:
        """As `predictive`, for one independent unit of a panel."""
        position(unit, [*self._units], "unit")
        own = self._units[unit]
        draws = self.draws[:, :, own["places"]].reshape(-1, len(own["places"]))
        values = [*zip(own["names"], draws[0])] if self.maximum else []
        posterior = None if self.maximum else [own["names"], draws]
        basis = {
            "inputs": self._origin.inputs,
            "unit": unit,
            "values": values,
            "posterior": posterior,
        }
        return Predictive._of(
            {"Model": basis}, self._origin.model, self._options(own["seed"], options)
        )

    def smooth(self, **options: Unpack[PathOptions]) -> Paths:
        """Joint paths of the states at the data's steps, given all the data."""
        return self.predictive(**options).smooth()

    def forecast(
        self, steps: int | None = None, *, future: Data = None, **options: Unpack[PathOptions]
    ) -> Paths:
        """Joint paths after the data, for so many steps or for those of a table of `future` covariates."""
        return self.predictive(**options).forecast(steps, future=future)

    def simulate(self, **options: Unpack[PathOptions]) -> Paths:
        """Joint paths from the model's start, given the parameters alone."""
        return self.predictive(**options).simulate()

    def update(
        self,
        data: Data,
        *,
        seed: int | None = None,
        covariate_table: Data = None,
        **options: Unpack[UpdateOptions],
    ) -> Fit:
        """The fit to all of these data, old rows and new. It takes far less time than a fresh one."""
        held, model = self._held("it cannot be updated"), self._origin.model
        given = {**self._origin.options, **checked(options, UpdateOptions)}
        if covariate_table is not None:
            edit = {"CovariateTable": model._covariate_table(covariate_table, given)}
            held["model"] = {**held["model"], "edits": [*held["model"]["edits"], edit]}
        rows = model._data(data, given)
        found, notes = native.run(
            {"Saved": {"Update": [held, rows, count(seed)]}}, given, keeps=is_partial
        )
        fit = Fit._of(found, notes, Origin(model, {"model": held["model"], "data": rows}, given))
        fit._warn()
        return fit

    def save(self, path: Path) -> None:
        """Writes the file that Rust's `Fit::load` and the command's `--from` read too."""
        held = self._held("it cannot be saved; pickle it instead")
        parameters = native.run({"Describe": held["model"]}).result["parameters"]
        priors = {each["name"]: each["prior"] for each in parameters}
        words = to_command(self._origin.options, self.parameters, priors)
        native.run({"Saved": {"Save": [held, path, words]}})

    @classmethod
    def load(cls, path: Path, model: StateSpaceModel, **options: Unpack[UpdateOptions]) -> Fit:
        """Opens a fit of this model that any language saved. The options are for the calls that go on from it."""
        note = native.run({"Saved": {"Note": path}}).result
        given = from_command(note) | checked(options, UpdateOptions)
        # The fit's call may have overridden the priors that the model declares.
        declared = {name for name, each in checked_model(model).parameters.items() if each.prior}
        edits: list[Any] = [
            {"RemovePrior": name} for name in given.get("hold", ()) if name in declared
        ]
        edits += [
            {"SetPrior": [name, {"Text": text}]}
            for name, text in given.get("priors", {}).items()
            if name in declared
        ]
        spec = model._with(*edits)
        found, notes = native.run({"Saved": {"Load": [spec, path]}})
        # The reader finds the rows' dates and their step again, which forecasts go on from.
        saved = found["data"]
        columns = dict(zip(saved["names"], saved["values"].T))
        if saved["labels"] is not None:
            name = next(
                (name for name in columns if name.lower() == saved["label_name"].lower()),
                saved["label_name"],
            )
            columns[name] = saved["labels"]
        inputs = {
            "model": spec,
            "data": model._data(columns, {"step": "row", "fill_check": False}),
        }
        return cls._of(
            {**found, "data": native.run({"Read": inputs}).result},
            notes,
            Origin(model, inputs, given),
        )


def is_partial(found: Mapping[str, Any]) -> bool:
    return not found["fit"]["is_complete"]


def later_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that hold for the calls that go on from a fit, and the names of what it held or gave priors."""
    overrides = {name: as_list(options.get(name)) for name in ("hold", "priors")}
    return only(options, EngineOptions) | only(options, ReadOptions) | overrides


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Tabular):
    """One parameter's profile likelihood. Its table has a row for each point."""

    parameter: str
    #: The top of the profile.
    estimate: float
    log_likelihood: float
    #: At 95%, and how far below the top it ends.
    interval: list[float]
    cutoff: float
    #: For each end: "crossing", "bound" or "open".
    ends: list[str]
    #: For each point.
    values: Array
    log_likelihoods: Array
    log_likelihood_ses: Array
    #: By point and fitted parameter.
    estimates: Array
    #: Rows of a value and the log-likelihood there.
    curve: Array
    #: The search for the maximum.
    fit: Fit
    _table: str

    def _keys(self) -> Columns:
        return {self.parameter: self.values}

    def _values(self) -> Columns:
        others = {
            name: values
            for name, values in zip(self.fit.names, self.estimates.T)
            if name != self.parameter
        }
        return {
            "log_likelihood": self.log_likelihoods,
            "log_likelihood_se": self.log_likelihood_ses,
            **others,
        }

    def plot(self) -> Figure:
        """The points, the curve, the cut-off and the interval."""
        points = (self.values, self.log_likelihoods, self.log_likelihood_ses)
        return plots.profile(
            self.parameter, points, self.curve, self.log_likelihood - self.cutoff, self.interval
        )

    def __repr__(self) -> str:
        return self._table.rstrip()
