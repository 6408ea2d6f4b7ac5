"""Predictive checks: each statistic is computed alike on the data and on every simulated repeat."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from alba_jax.inference.results.draws import INTERVAL
from alba_jax.numerics.batch import Floats
from alba_jax.plots.conditions import Cell, Comparison
from alba_jax.plots.style import colour, draw_intervals, panels

_DECILES = np.arange(1, 10) / 10
_QUANTILES = (0.1, 0.5, 0.9)
_FEWEST_TRIALS = 5  # for quantiles
_DATA: dict[str, Any] = {"marker": "o", "markerfacecolor": "white", "markeredgewidth": 0.9}


def _shares(rts: Floats) -> Floats:
    return (~np.isnan(rts)).mean(1)


def _timed(rts: Floats) -> Floats:
    return np.where(rts < np.inf, rts, np.nan)


def _quantiles(rts: Floats, probabilities: Any, fewest: int = _FEWEST_TRIALS) -> Floats:
    """[row, probability], with NaN for a row that has too few trials."""
    rts = _timed(rts)
    enough = (~np.isnan(rts)).sum(1) >= fewest
    result = np.full((len(rts), len(probabilities)), np.nan)
    if enough.any():
        result[enough] = np.nanquantile(rts[enough], probabilities, 1).T
    return result


def _intervals(statistics: Floats) -> Floats:
    """[level of INTERVAL, statistic], over the repeats that have the statistics."""
    return _quantiles(statistics.T, INTERVAL, fewest=1).T


def cdf_figure(comparison: Comparison) -> Figure:
    conditions, cells = comparison.conditions, list(comparison.cells())
    count = len(conditions.levels)
    columns = _grid_columns(comparison)
    size = (min(2.6, max(1.4, 6.8 / columns)), 1.5 if count > 4 else 2.1)
    figure, axes = panels(count, columns, size, sharex=True, sharey=True)
    times = np.linspace(0, _longest_shown(cells), 300)
    for cell in cells:
        panel, shade = axes[cell.condition], colour(cell.outcome)
        counts = [np.searchsorted(np.sort(rts), times, "right") for rts in cell.predicted]
        band = np.quantile(counts, INTERVAL, 0) / cell.predicted.shape[1]
        panel.fill_between(times, band[0], band[-1], color=shade, alpha=0.25, linewidth=0)
        panel.plot(times, band[2], color=shade)
        heights = _shares(_timed(cell.observed))[:, None] * _DECILES
        deciles = _quantiles(cell.observed, _DECILES)
        panel.plot(deciles.ravel(), heights.ravel(), color=shade, linestyle="", **_DATA)
    for panel, levels in zip(axes, conditions.levels, strict=True):
        titles = (f"{name}: {x}" for name, x in zip(conditions.columns, levels, strict=True))
        panel.set(title="\n".join(titles), xlim=(0, times[-1]), ylim=(-0.02, 1))
    figure.supxlabel("Response time (s)", size="medium")
    figure.supylabel("Cumulative probability", size="medium")
    handles = [
        *(Patch(color=colour(i), label=name) for i, name in enumerate(comparison.outcomes.names)),
        Line2D([], [], color="0.3", linestyle="", label="Data, deciles", **_DATA),
        Line2D([], [], color="0.3", label="Model, with 95% band"),
    ]
    _legend(figure, handles)
    return figure


def _grid_columns(comparison: Comparison) -> int:
    """The last of several factors runs along the rows, if it fits."""
    levels = comparison.conditions.levels
    last = len({cell[-1:] for cell in levels})
    if last < len(levels) and 1 < last <= 6:
        return last
    return len(levels) if len(levels) <= 4 else max(3, int(np.ceil(np.sqrt(len(levels)))))


def _longest_shown(cells: list[Cell]) -> float:
    """A little past the last decile of the data or, without data, of the predictions."""
    rows = [x.observed if len(x.observed) else x.predicted.reshape(1, -1) for x in cells]
    deciles = np.concatenate([_quantiles(rts, [0.9]).ravel() for rts in rows])
    if np.isnan(deciles).all():
        deciles = np.concatenate([_timed(rts).ravel() for rts in rows])
    return 1.25 * float(np.nanmax(deciles))


def quantile_figure(comparison: Comparison) -> Figure:
    conditions, outcomes = comparison.conditions, comparison.outcomes
    count, cells = len(conditions.levels), list(comparison.cells())
    wide = count > 5
    size = (max(6.8, 0.22 * count), 1.9) if wide else (2.25, 2.4)
    figure, axes = panels(len(outcomes.names) + 1, 1 if wide else 3, size, sharex=True)
    for outcome, name in enumerate(outcomes.names):
        own = [cell for cell in cells if cell.outcome == outcome]
        both = [[_quantiles(rts, _QUANTILES) for rts in cell[2:]] for cell in own]
        _draw_statistics(axes[outcome], comparison, both, colour(outcome))
        axes[outcome].set(title=name, ylabel="RT quantiles .1, .5, .9 (s)")
        if outcome:
            axes[outcome].sharey(axes[0])
        if outcome == 0 or not outcomes.scored:
            both = [[_shares(rts)[:, None] for rts in cell[2:]] for cell in own]
            _draw_statistics(axes[-1], comparison, both, colour(outcome))
    axes[0].autoscale(axis="y")
    title = "Accuracy" if outcomes.names[0] == "Correct" else "Choices"
    share = f"Proportion {outcomes.names[0].lower()}" if outcomes.scored else "Proportion"
    axes[-1].set(title=title, ylabel=share, xlim=(-0.5, count - 0.5))
    ticks = ["\n".join(levels) or "All trials" for levels in conditions.levels]
    longest = max(len(line) for tick in ticks for line in tick.splitlines())
    for panel in axes:
        panel.set_xticks(range(count), ticks, rotation=90 * (longest * count > 14 * size[0]))
    figure.supxlabel(", ".join(conditions.columns), size="medium")
    handles = [
        Line2D([], [], color="black", linewidth=0.6, label="Data", **_DATA),
        Line2D([], [], color="0.45", linewidth=3, label="Model: median, 50%"),
        Line2D([], [], color="0.45", linewidth=0.9, label="95% interval"),
    ]
    _legend(figure, handles)
    return figure


def _draw_statistics(
    panel: Axes, comparison: Comparison, statistics: list[list[Floats]], shade: str
) -> None:
    """`statistics` holds, for each condition, the data's and the repeats' [row, statistic]."""
    conditions = comparison.conditions
    for position, (_, predicted) in enumerate(statistics):
        # Staggered, since the intervals of neighbouring quantiles can overlap.
        beside = position + 0.13 + 0.06 * np.arange(predicted.shape[1])
        intervals = _intervals(predicted)
        draw_intervals(panel, beside, intervals, shade)
        panel.plot(beside, intervals[2], "_", color=shade, markersize=8)
    # Lines join the levels of the last factor, within each level of the others.
    joined = "" if conditions.columns[-1:] == ["subject"] else "-"
    for others in dict.fromkeys(levels[:-1] for levels in conditions.levels):
        x = [i for i, levels in enumerate(conditions.levels) if levels[:-1] == others]
        observed = np.concatenate([statistics[i][0] for i in x])
        if len(observed):
            panel.plot(x, observed, color="black", linewidth=0.6, linestyle=joined, **_DATA)


def _legend(figure: Figure, handles: list[Any]) -> None:
    columns = min(len(handles), int(figure.get_figwidth() / 1.25))
    figure.legend(handles=handles, loc="outside upper center", ncols=columns)
