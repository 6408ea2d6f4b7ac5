"""Pictures of a recovery study and of a landscape."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alba_jax.plots.style import colour, panels
from alba_jax.studies.mimicry import Landscape
from alba_jax.studies.recovery import Recovery

_FENCE = 3  # interquartile ranges; anything further out is drawn at the edge
_BARS = 60


def _limits(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    if not len(values):
        return 0, 1
    low, high = np.quantile(values, [0.25, 0.75])
    reach = _FENCE * (high - low)
    return max(values.min(), low - reach), min(values.max(), high + reach)


def recovery_figure(recovery: Recovery) -> Figure:
    table = recovery.table.set_index("parameter")
    figure, axes = panels(len(table), 3 if len(table) < 10 else 4, (2.0, 2.0))
    groups = recovery.estimates.groupby("parameter", observed=True)
    for panel, (name, rows), about in zip(axes, groups, table.to_dict("records"), strict=True):
        low, high = _limits(rows.estimate.to_numpy())
        low, high = min(low, rows.true.min()), max(high, rows.true.max())
        shown, good = rows.estimate.clip(low, high), rows.converged
        opacity = float(np.clip(10 / np.sqrt(len(rows)), 0.03, 0.8))
        panel.axline((low, low), slope=1, color="0.5", linewidth=0.7)
        panel.scatter(
            rows.true[good], shown[good], 10, colour(0), alpha=opacity, lw=0, rasterized=True
        )
        panel.plot(rows.true[~good], shown[~good], "x", color=colour(1))
        correlation = f"r = {about['correlation']:.2f}, " * bool(np.isfinite(about["correlation"]))
        panel.set_title(f"{name}\n{correlation}95% covers {about['coverage_95']:.0%}")
    figure.supxlabel("True value", size="medium")
    figure.supylabel("Estimate", size="medium")
    crosses = " Crosses: not converged." * (not recovery.estimates.converged.all())
    figure.suptitle(f"Estimates far out are drawn at the edge.{crosses}", size="medium")
    return figure


def landscape_figure(landscape: Landscape) -> Figure:
    pairs = list(itertools.combinations(landscape.names, 2))
    figure, axes = panels(len(pairs), 2, (4.6 if len(pairs) == 1 else 3.4, 2.3))
    for panel, pair in zip(axes, pairs, strict=True):
        _draw_pair(panel, landscape, pair)
    criterion = landscape.criterion.upper().replace("LOG_LIKELIHOOD", "log likelihood")
    figure.supxlabel(f"The generator's advantage in {criterion}", size="medium")
    figure.supylabel("Data sets", size="medium")
    figure.suptitle("The outermost bars hold all that lies beyond them.", size="medium")
    return figure


def _draw_pair(panel: Axes, landscape: Landscape, pair: tuple[str, str]) -> None:
    both = [landscape.advantages(*pair), landscape.advantages(*pair[::-1])]
    low, high = _limits(np.concatenate(both))
    width = max(high - low, 1) / _BARS
    edges = width * np.arange(min(low, 0) // width - 1, max(high, 0) // width + 2)
    for generator, values in zip(pair, both, strict=True):
        failed, shade = np.isnan(values), colour(landscape.names.index(generator))
        label = f"Data from {generator}: rival better on {(values < 0).mean():.1%}"
        label += f"; {failed.sum():,} failed" * bool(failed.any())
        heights, _ = np.histogram(values[~failed].clip(edges[0], edges[-1]), edges)
        panel.stairs(heights, edges, color=shade, fill=True, alpha=0.15)
        panel.stairs(heights, edges, color=shade, label=label)
    panel.axvline(0, color="0.3", linewidth=0.7, linestyle=":")
    panel.set_ylim(top=1.25 * panel.get_ylim()[1])
    panel.legend(loc="upper right")
