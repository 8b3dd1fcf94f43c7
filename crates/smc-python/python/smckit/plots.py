"""Figures. matplotlib is imported only when one is drawn."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .options import as_list
from .results import Array, Estimates, Observed, Times, position

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Layers: TypeAlias = Mapping[str, Estimates | None]
Show: TypeAlias = str | Sequence[str] | None

_MOST_SERIES, _MOST_PARAMETERS, _MOST_UNITS = 10, 24, 40
_COLOURS = {"predicted": "C2", "forecast": "C1", "scenario": "C3"}


def _text(name: str) -> str:
    """matplotlib would read the text between two dollar signs as a formula."""
    return name.replace("$", r"\$")


def _grid(
    names: Sequence[str], most: int, columns: int, size: tuple[float, float], **shared: Any
) -> tuple[Figure, dict[str, Any]]:
    """A panel for each of the first names, with that title."""
    from matplotlib import pyplot

    shown = names[:most]
    columns = max(1, min(columns, len(shown)))
    rows = max(1, math.ceil(len(shown) / columns))
    inches = (size[0] * columns, size[1] * rows + 0.4)
    figure, axes = pyplot.subplots(
        rows, columns, figsize=inches, squeeze=False, layout="constrained", **shared
    )
    for panel, name in zip(axes.flat, shown):
        panel.set_title(_text(name), loc="left", fontsize="medium")
        panel.spines[["top", "right"]].set_visible(False)
    for panel in axes.flat[len(shown) :]:
        panel.remove()
    if len(names) > most:
        figure.suptitle(f"the first {most} of {len(names)}", fontsize="small")
    return figure, dict(zip(shown, axes.flat))


def _chosen(names: Sequence[str], show: Show) -> list[str]:
    """`x` stands for `x[1]`, `x[2]` and so on."""
    if show is None:
        return [*names]
    parts = (
        [name for name in names if name.startswith(f"{wanted}[")]
        or [names[position(wanted, names)]]
        for wanted in as_list(show)
    )
    return [*dict.fromkeys(name for part in parts for name in part)]


def _names(data: Observed, layers: Layers) -> list[str]:
    return [
        *dict.fromkeys(
            [*data.names, *(name for layer in layers.values() if layer for name in layer.names)]
        )
    ]


def _label_times(panel: Any, times: Times) -> None:
    from matplotlib import dates, ticker

    if times.values.dtype.kind == "M":
        locator = dates.AutoDateLocator(maxticks=8)
        panel.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    elif times.values.dtype.kind == "U":
        panel.xaxis.set_major_locator(ticker.MaxNLocator(6))


def _draw(panel: Any, name: str, data: Observed, layers: Layers) -> None:
    for label, layer in layers.items():
        if layer is None or name not in layer.names:
            continue
        k, times, colour = layer.names.index(name), layer.times.values, _COLOURS.get(label, "C0")
        quantiles = dict(zip(np.round(layer.probabilities, 12), layer.quantiles[:, k].T))
        mean, sd = layer.mean[:, k], layer.sd[:, k]
        bands = [
            (quantiles[p], quantiles[q])
            for p in quantiles
            if p < 0.5 and (q := round(1 - p, 12)) in quantiles
        ]
        # The first prediction is the model's start, whose width would hide the rest.
        shown = np.s_[int(label == "predicted") :]
        for low, high in bands or [(mean - 2 * sd, mean + 2 * sd)]:
            panel.fill_between(
                times[shown], low[shown], high[shown], color=colour, alpha=0.2, linewidth=0
            )
        panel.plot(
            times[shown], quantiles.get(0.5, mean)[shown], color=colour, linewidth=1.2, label=label
        )
    if name in data.names:
        values = data.values[:, data.names.index(name)]
        panel.plot(
            data.times.values,
            values,
            ".",
            color="0.2",
            markersize=3 if len(values) < 500 else 1,
            label="data",
        )
    _label_times(panel, data.times)


def series(data: Observed, layers: Layers, show: Show, share_times: bool = True) -> Figure:
    figure, panels = _grid(
        _chosen(_names(data, layers), show), _MOST_SERIES, 1, (8, 2), sharex=share_times
    )
    for name, panel in panels.items():
        _draw(panel, name, data, layers)
    legend = {
        label: line
        for panel in panels.values()
        for line, label in zip(*panel.get_legend_handles_labels())
    }
    figure.legend(
        [*legend.values()],
        [*legend],
        loc="outside lower center",
        ncols=len(legend) or 1,
        frameon=False,
    )
    return figure


def units(each: Mapping[str, tuple[Observed, Layers]], show: str | None) -> Figure:
    data, layers = next(iter(each.values()))
    names = _names(data, layers)
    name = names[position(show, names)] if show else names[min(len(data.names), len(names) - 1)]
    figure, panels = _grid([*each], _MOST_UNITS, 4, (3.2, 1.8))
    for unit, panel in panels.items():
        _draw(panel, name, *each[unit])
    figure.supylabel(_text(name))
    return figure


def lines(times: Times, values: Mapping[str, Array], show: Show) -> Figure:
    figure, panels = _grid(_chosen([*values], show), _MOST_SERIES, 1, (8, 2), sharex=True)
    for name, panel in panels.items():
        panel.plot(times.values, values[name], linewidth=1.2)
        _label_times(panel, times)
    return figure


def posterior(draws: Mapping[str, Array], show: Show) -> Figure:
    """Each is by chain and draw. Several chains get a histogram each, so that any disagreement shows."""
    figure, panels = _grid(_chosen([*draws], show), _MOST_PARAMETERS, 3, (3, 2))
    for name, panel in panels.items():
        chains = draws[name]
        if not (finite := chains[np.isfinite(chains)]).size:
            continue
        edges = np.histogram_bin_edges(np.quantile(finite, [0.002, 0.998]), 40)
        panel.hist(finite, edges, density=True, color="C0", alpha=0.3)
        for chain in chains[:6] if len(chains) > 1 else []:
            panel.hist(chain, edges, density=True, histtype="step", linewidth=0.7)
        panel.set_yticks([])
    return figure


def searches(traces: Mapping[str, Sequence[Array]], show: Show) -> Figure:
    figure, panels = _grid(_chosen([*traces], show), _MOST_PARAMETERS, 3, (3, 2), sharex=True)
    for name, panel in panels.items():
        for trace in traces[name][:12]:
            panel.plot(trace, linewidth=0.8)
    figure.supxlabel("pass")
    return figure


def profile(
    name: str,
    points: tuple[Array, Array, Array],
    curve: Array,
    level: float,
    interval: Sequence[float],
) -> Figure:
    figure, panels = _grid(["log-likelihood"], 1, 1, (6, 3.5))
    (panel,) = panels.values()
    # A scout that went far down would squeeze the peak into a corner.
    is_near = points[1] > level - 15
    values, heights, errors = (column[is_near] for column in points)
    panel.errorbar(values, heights, 2 * errors, fmt=".", color="0.2")
    panel.plot(*curve[curve[:, 1] > level - 15].T)
    panel.axhline(level, color="C1", linestyle=":")
    panel.axvspan(*np.clip(interval, values.min(), values.max()), color="C0", alpha=0.1)
    panel.set_xlabel(_text(name))
    return figure
