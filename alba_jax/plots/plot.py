"""One entry for every picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import matplotlib as mpl
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from alba_jax.data.files import FilePath, check_writable, replacing
from alba_jax.errors import InputError, listing
from alba_jax.inference.predict import record_behind, repeat_trials
from alba_jax.inference.results.storage import Result
from alba_jax.plots.checks import cdf_figure, quantile_figure
from alba_jax.plots.conditions import Comparison, find_conditions, find_outcomes
from alba_jax.plots.estimates import subject_figure
from alba_jax.plots.studies import landscape_figure, recovery_figure
from alba_jax.plots.style import STYLE
from alba_jax.studies.mimicry import Landscape
from alba_jax.studies.recovery import Recovery

_CHECKS = {"cdf": cdf_figure, "quantiles": quantile_figure}


def plot(
    result: Result | Recovery | Landscape,
    kind: Literal["cdf", "quantiles", "subjects"] = "cdf",
    *,
    by: str | Sequence[str] | None = None,
    draws: int = 100,
    seed: int = 0,
    out: FilePath | None = None,
    progress: bool = False,
) -> Figure:
    """Draw fits, a posterior, a prior or a study.

    Args:
        result: From `fit`, `sample`, `sample_prior` or `load`; or from `recover` or `landscape`,
            which each have one picture.
        kind: "cdf" for defective CDFs with the data's deciles; "quantiles" for accuracy and the
            .1, .5 and .9 quantiles by condition; "subjects" for each subject's estimates.
        by: The columns that make the conditions, which can include "subject". By default, the
            factors in the model's formulas.
        draws: Simulated repeats of the trials, for the predictive intervals.
        seed: Seed of those.
        out: A file to write, whose ending gives its format: .pdf, .png, .svg and others.
        progress: Whether to show progress on standard error.
    """
    if kind not in (*_CHECKS, "subjects"):
        raise InputError(f"Unknown plot {kind!r}. Choose from: {listing([*_CHECKS, 'subjects'])}.")
    file_format = None if out is None else picture_format(out)
    with mpl.rc_context(STYLE):
        if isinstance(result, Recovery):
            figure = recovery_figure(result)
        elif isinstance(result, Landscape):
            figure = landscape_figure(result)
        elif kind == "subjects":
            figure = subject_figure(result, record_behind(result))
        else:
            record = record_behind(result)
            conditions, outcomes = find_conditions(record, by), find_outcomes(record)
            repeats = repeat_trials(result, record, draws, seed, progress)
            figure = _CHECKS[kind](Comparison(record, conditions, outcomes, repeats))
        if out is not None:
            with replacing(out) as partial:
                figure.savefig(partial, format=file_format)
    return figure


def picture_format(path: FilePath) -> str:
    check_writable(path)
    ending = Path(path).suffix[1:].lower()
    if ending not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot tell a picture format from {path}. End it in .pdf, .png or .svg.")
    return ending
