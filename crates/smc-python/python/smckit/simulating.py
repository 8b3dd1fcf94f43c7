"""Draws data from a model."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import native, plots
from .errors import SettingError
from .inputs import units
from .model import StateSpaceModel, checked_model
from .options import Data, Options, checked, settings
from .results import Array, ByUnit, Columns, Tabular, Times
from .tables import table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from typing_extensions import Unpack


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Tabular):
    """One series. Its table has the observations and covariates, as `smc.filter` reads them, and then the states."""

    times: Times
    #: Both are by step and quantity.
    states: Array
    observations: Array
    state_names: list[str]
    observation_names: list[str]
    covariates: dict[str, Array]
    seed: int

    @classmethod
    def _of(cls, fields: Mapping[str, Any]) -> Simulation:
        given = fields["covariates"]
        times = Times.of([given]) if given else Times.counting(len(fields["states"]))
        covariates = dict(zip(given["names"], given["values"].T)) if given else {}
        return cls(**{**fields, "covariates": covariates}, times=times)

    def _keys(self) -> Columns:
        return self.times._keys()

    def _values(self) -> Columns:
        given = {
            name: values for name, values in self.covariates.items() if name != self.times.name
        }
        return (
            dict(zip(self.observation_names, self.observations.T))
            | given
            | dict(zip(self.state_names, self.states.T))
        )

    def plot(self, show: str | Sequence[str] | None = None) -> Figure:
        """Each observation and state, or those to `show`."""
        names, values = [*self.observation_names, *self.state_names], self._values()
        return plots.lines(self.times, {name: values[name] for name in names}, show)

    def __repr__(self) -> str:
        return f"a simulation of {len(self.states)} steps, with seed {self.seed}: {', '.join(self._values())}"


@dataclass(frozen=True, eq=False)
class PanelSimulation(ByUnit):
    """A series for each unit."""

    unit_name: str
    units: dict[str, Simulation]


def simulate(
    model: StateSpaceModel,
    steps: int | Data,
    *,
    seed: int | None = None,
    **options: Unpack[Options],
) -> Simulation | Any:
    """Draws the states and observations of so many `steps`, or of each row of a table of the model's covariates.

    It gives a `Simulation`, or with `unit=` a `PanelSimulation`. The units are those of that table, or with a number
    of steps those of a table of `parameters`.
    """
    given = checked(options, Options)
    job = {
        "model": checked_model(model)._with(*model._edits_of(given)),
        "units": units(given),
        **settings(seed=seed),
    }
    if not isinstance(steps, numbers.Real):
        job["table"] = table(steps, "data", given, model.covariate_names)
    elif job["units"] and "parameters" not in job["units"]:
        raise SettingError("with a number of steps, the units are those of a table of parameters=")
    else:
        job |= settings(steps=steps, table=job["units"] and job["units"]["parameters"])
    found = native.run({"Simulate": job}, given).result
    if "unit" not in given:
        return Simulation._of(found)
    return PanelSimulation(given["unit"], {name: Simulation._of(fields) for name, fields in found})
