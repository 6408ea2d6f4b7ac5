"""Each subject's estimates, a panel a parameter."""

import math

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from alba_jax.inference.fitting.fits import Fits
from alba_jax.inference.results.draws import INTERVAL, draws_of, named_draws
from alba_jax.inference.results.storage import Result
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats
from alba_jax.plots.style import colour, draw_intervals, panels

_MOST_LABELS = 25


def subject_figure(result: Result, record: Record) -> Figure:
    subjects, groups = _intervals(result)
    count = len(record.subjects)
    columns = 3 if count <= 10 else 2 if count <= 40 else 1
    figure, axes = panels(len(subjects), columns, (6.8 / columns, 1.4), sharex=True)
    x, fitted = np.arange(count), isinstance(result, Fits)
    doubtful = ~result.fitted.converged.to_numpy() if isinstance(result, Fits) else x < 0
    for panel, (name, quantiles) in zip(axes, subjects.items(), strict=True):
        if name in groups:
            panel.axhspan(groups[name][0], groups[name][-1], color="0.9", linewidth=0)
            panel.axhline(groups[name][2], color="0.5", linewidth=0.7, zorder=1)
        draw_intervals(panel, x, quantiles, colour(0))
        panel.plot(x[~doubtful], quantiles[2, ~doubtful], "o", color="black", markersize=2.2)
        panel.plot(x[doubtful], quantiles[2, doubtful], "x", color=colour(1))
        shown = x[:: math.ceil(count / _MOST_LABELS)]
        ticks = [str(label) for label in record.subjects.iloc[shown]]
        crowded = sum(len(tick) + 1 for tick in ticks) > 110 / columns
        panel.set_xticks(shown, ticks, rotation=90 * crowded, size=6.5)
        panel.set(title=name, xlim=(-0.7, count - 0.3))
    figure.supxlabel("Subject", size="medium")
    caption = (
        "Medians, with 50% and 95% intervals. Grey: the group's median, with its 95% interval."
    )
    if fitted:
        caption = "Estimates, with 50% and 95% intervals from their standard errors."
        caption += " Crosses: not converged." * bool(doubtful.any())
    figure.suptitle(caption, size="medium", wrap=True)
    return figure


def _intervals(result: Result) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """By coefficient, quantiles at `INTERVAL`: [level, subject], and the group's [level]."""
    if isinstance(result, Fits):
        subjects = {}
        for position, name in zip(result.record.design.free, result.parameters, strict=True):
            estimate, error = (result.fitted[x].to_numpy() for x in (name, f"{name}_se"))
            ends = estimate + ndtri(INTERVAL)[:, None] * np.nan_to_num(error)
            coefficient = result.record.design.coefficients[position]
            subjects[name] = np.clip(ends, coefficient.lower, coefficient.upper)
        return subjects, {}
    draws = draws_of(result)
    named = named_draws(draws)
    quantiles = {name: np.quantile(x.values, INTERVAL, (0, 1)) for name, x in named.items()}
    subjects = {name: quantiles[name] for name, x in named.items() if "subject" in x.dims}
    # With between-subject terms, the subjects do not share one group median.
    alike = (name for name in subjects if f"{name.partition('[')[0]}_term" not in draws.dims)
    return subjects, {name: quantiles[f"group_{name}"] for name in alike}
