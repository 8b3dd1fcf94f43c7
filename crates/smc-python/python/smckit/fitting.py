"""Infers a state-space model's parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import native
from .fit_results import Fit, Origin, Profile, is_partial, later_options
from .inputs import inputs
from .model import StateSpaceModel
from .options import Data, Options, as_list, checked, settings
from .tables import table
from .tracing.laws import Distribution
from .tracing.state_space import prior_spec

if TYPE_CHECKING:
    from typing_extensions import Unpack


class FitOptions(Options, total=False):
    #: Infers these parameters too, or under other priors.
    priors: Mapping[str, Distribution | str]
    #: The parameters to hold fixed: their names, or a dict of their values.
    hold: str | Sequence[str] | Mapping[str, float]
    #: Where the searches for a maximum start: a dict of each parameter's low and high ends, or a table.
    box: Mapping[str, Sequence[float]] | Data
    #: The method of the filter inside.
    filter: str
    #: Each filter's size.
    particles: int
    #: Chains, or the searches for a maximum.
    chains: int
    #: The draws kept from each chain, or the passes of IF2.
    iterations: int
    warmup: int
    rounds: int
    parameter_particles: int
    resampling: str
    ess_threshold: float
    seed: int


_SETTINGS = "filter particles chains iterations warmup rounds parameter_particles resampling ess_threshold seed".split()


def _edits(options: Mapping[str, Any]) -> list[Any]:
    edits: list[Any] = [
        {"SetPrior": [name, prior_spec(prior, {})]}
        for name, prior in options.get("priors", {}).items()
    ]
    box, held = options.get("box", {}), options.get("hold", ())
    if isinstance(box, Mapping) and not {"low", "high"} <= box.keys():
        edits += [{"SetSearchBox": [name, *as_list(ends)]} for name, ends in box.items()]
    else:
        edits.append({"SearchBox": table(box, "box", options)})
    if isinstance(held, Mapping):
        edits += [{"Set": pair} for pair in held.items()]
    return edits + [{"Hold": name} for name in as_list(held)]


def _job(
    model: StateSpaceModel, data: Data, method: str, options: Mapping[str, Any]
) -> tuple[dict[str, Any], Origin]:
    given = inputs(model, data, options, _edits(options))
    chosen = settings(method=method, **{name: options.get(name) for name in _SETTINGS})
    return {"inputs": given, "settings": chosen}, Origin(
        model.copy(), given, later_options(options)
    )


def fit(
    model: StateSpaceModel, data: Data, *, method: str = "pmmh", **options: Unpack[FitOptions]
) -> Fit:
    """Gives the posterior of the parameters that have priors, or with `method="if2"` the maximum likelihood.

    It chooses its filter and its size. Ctrl-C gives back the fit so far, whose `is_complete` is false.

    Args:
        method: "pmmh", "gibbs", "smc2" or "if2".
        priors: a dict of further priors, or of others in place of the model's.
        hold: the parameters to hold fixed: their names, or a dict of their values.
        box: where the searches for a maximum start: a dict of each parameter's two ends, or a table.
        chains: the chains, or the searches for a maximum.
        iterations: the draws kept from each chain, or the passes of IF2.
        filter: the method of the filter inside, whose size is `particles`.
        specific: with `unit=`, the parameters of which each unit has its own.
        options: `seed`, `warmup`, `rounds`, `parameter_particles`, and the options of `smc.filter`.
    """
    given = checked(options, FitOptions)
    job, origin = _job(model, data, method, given)
    result = Fit._of(*native.run({"Fit": job}, given, keeps=is_partial), origin)
    result._warn()
    return result


def profile(
    model: StateSpaceModel, data: Data, parameter: str, **options: Unpack[FitOptions]
) -> Profile:
    """Gives one parameter's profile likelihood and its 95% interval. The options are those of `smc.fit`."""
    given = checked(options, FitOptions)
    job, origin = _job(model, data, "if2", given)
    found, notes = native.run({"Fit": {**job, "profiled": parameter}}, given)
    fields = found["profile"]
    result = Profile(_table=fields.pop("table"), fit=Fit._of(found["fit"], notes, origin), **fields)
    result.fit._warn()
    return result
