"""Maximum likelihood for every subject, from several starts."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import pandas as pd

from alba_jax.data.files import FilePath
from alba_jax.errors import ConvergenceWarning, InputError, check_seed, listing
from alba_jax.inference.batches.checkpoint import Checkpoint
from alba_jax.inference.batches.devices import Precision, computing_in, present_precision
from alba_jax.inference.batches.rounds import Advance, Columns, in_rounds, round_size
from alba_jax.inference.fitting.fits import Fits, describe_trials, summarise
from alba_jax.inference.fitting.optima import DEFAULT_STARTS, Searcher
from alba_jax.inference.fitting.problem import prepare
from alba_jax.inference.fitting.search import Found
from alba_jax.inference.fitting.steps import settled_below_responses
from alba_jax.model.model import Model
from alba_jax.model.record import Record
from alba_jax.progress import reporting

Objective = Literal["likelihood", "qmp"]

_MOST_STARTS = 1000


def fit(
    model: Model,
    trials: pd.DataFrame,
    *,
    objective: Objective = "likelihood",
    by: str | Sequence[str] = (),
    starts: int = DEFAULT_STARTS,
    seed: int = 0,
    precision: Precision = None,
    checkpoint: FilePath | None = None,
    progress: bool = False,
) -> Fits:
    """Fit a model to each subject by maximum likelihood, on all the cores, devices and hosts.

    Args:
        model: The model.
        trials: One row a trial, with `rt` in seconds, `response`, and what else the model uses.
        objective: "likelihood", or "qmp" for quantile maximum probability; see `losses.qmp`.
        by: Under QMP, columns that split the model's cells further, so that models with different
            formulas get the same quantiles and can be compared.
        starts: Random starts for each subject. A subject whose best optimum they leave in
            doubt gets 16 more.
        seed: Seed of the starts.
        precision: By default "float64", where the device has it; or "float32".
        checkpoint: A file in which to keep the fits as they come, and from which to resume.
        progress: Whether to show progress on standard error.
    """
    bins_by = checked_search(objective, by, starts, seed)
    record = Record.of(model, trials)
    with computing_in(precision), ThreadPoolExecutor(1) as beside:
        settings = "fit", bins_by, starts, seed, present_precision()
        saved = Checkpoint(checkpoint, record.fingerprint(*settings) if checkpoint else "")
        problem = prepare(record, bins_by, sketched=True)
        about_trials = beside.submit(describe_trials, problem)
        with reporting("Compiling", 1, progress):
            searcher = Searcher(problem, starts, seed)

        def work(subjects: range, advance: Advance) -> Columns:
            return searcher.best(np.array(subjects), advance)._asdict()

        count = len(record.subjects)
        size = round_size(len(record.trials) / count * starts / DEFAULT_STARTS)
        best = Found(**in_rounds(work, count, size, saved, "Subjects", progress))
        fits = summarise(*settled_below_responses(problem, best), about_trials.result())

    failed = fits.table.subject[~fits.table.converged]
    if len(failed):
        warnings.warn(
            f"{len(failed)} of {len(fits.table)} subjects did not converge: {listing(failed)}. "
            "The table's message column says why.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return fits


def checked_search(
    objective: Objective, by: str | Sequence[str], starts: int, seed: int
) -> list[str] | None:
    """Returns the further columns that make QMP's conditions, or None for the likelihood."""
    check_seed(seed)
    if not 1 <= starts <= _MOST_STARTS:
        raise InputError(f"starts must be 1 or more, and at most {_MOST_STARTS}, not {starts}.")
    if objective not in ("likelihood", "qmp"):
        raise InputError(f"Unknown objective {objective!r}. Choose from: likelihood, qmp.")
    if by and objective != "qmp":
        raise InputError("by sets the conditions of QMP. Remove it, or choose the objective qmp.")
    return None if objective == "likelihood" else [by] if isinstance(by, str) else list(by)
