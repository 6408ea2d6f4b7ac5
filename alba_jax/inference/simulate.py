"""Simulated trials from a model."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from numpy.typing import NDArray

from alba_jax.data.columns import label_text, labels, require_column, where
from alba_jax.data.designs import as_design, check_size
from alba_jax.data.trials import subjects
from alba_jax.distributions.support import NO_RESPONSE
from alba_jax.errors import InputError, check_seed, listing
from alba_jax.inference.batches.devices import Precision, computing_in
from alba_jax.inference.batches.runner import Runner
from alba_jax.inference.values import Parameters, coefficient_rows, parameter_table
from alba_jax.model.binding import bind
from alba_jax.model.design import Design, Structure
from alba_jax.model.model import Model
from alba_jax.numerics.batch import Floats
from alba_jax.progress import reporting

_ACCUMULATORS_AT_ONCE = 2**18
_BLOCKS_AT_ONCE = 32


def simulate(
    model: Model,
    parameters: Parameters,
    design: pd.DataFrame,
    *,
    seed: int,
    precision: Precision = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Simulate one trial for each row of a design.

    Args:
        model: The model.
        parameters: Values by name, such as `{"B[speed]": 0.5, "A": 0.4, ...}`, for everyone; or
            a table with one row a subject, such as the result of `fit`. A parameter's own name
            sets all its cells.
        design: The columns that the model uses. With a table of parameters and no `subject`
            column here, every subject gets the whole design.
        seed: Seed of the random numbers.
        precision: By default "float64", where the device has it; or "float32".
        progress: Whether to show progress on standard error.

    Returns:
        The design with new `response` and `rt` columns. For an omission, or where no response
        ever comes, `rt` is inf and `response` is missing.
    """
    check_seed(seed)
    trials, table = as_design(design), parameter_table(model, parameters)
    if "subject" in table and "subject" not in trials:
        check_size(len(table) * len(trials))
        trials = table[["subject"]].merge(trials, how="cross")
    bound = bind(model, trials)
    row = _row_of_trial(table, trials)
    values = coefficient_rows(bound, table, row)
    rt, response = draw_trials(bound, trials, values, row, seed, progress, precision=precision)
    simulated = table_of_draws(trials, bound.responses, rt, response)
    simulated.attrs["options"] = bound.describe_options()
    return simulated


def draw_trials(
    design: Design,
    trials: pd.DataFrame,
    coefficients: Floats,
    row: NDArray[np.intp],
    seed: int,
    progress: bool,
    from_prior: bool = False,
    precision: Precision = None,
) -> tuple[Floats, NDArray[np.intp]]:
    """An rt and a response for each `row` of `coefficients`, going round and round the trials.

    A draw of a prior may put next to no response within the trimming. Its trials are then NaN.
    """
    block = min(len(row), max(1, _ACCUMULATORS_AT_ONCE // design.structure.n_accumulators))
    starts = np.arange(0, len(row), block)
    shared = coefficients, design.cells, design.cell_of_trial, row.astype(np.int32), np.uint32(seed)
    static, most = (design.structure, block), min(len(starts), _BLOCKS_AT_ONCE)
    with computing_in(precision), reporting("Trials", len(row), progress) as advance:
        runner = Runner(_draw, static, shared, 0, most=most, numbers=_ACCUMULATORS_AT_ONCE)
        draws = runner(starts, lambda blocks: advance(blocks * len(row) / len(starts)))
    rt, response = np.asarray(draws, float).reshape(-1, 2)[: len(row)].T
    impossible = np.isnan(rt).reshape(-1, len(trials)).any(0)
    if impossible.any() and from_prior and design.structure.recording.trims:
        count, response = np.isnan(rt).sum(), np.nan_to_num(response, nan=NO_RESPONSE)
        message = (
            f"{count:,} of {len(rt):,} trials are NaN: their draws leave next to none untrimmed."
        )
        warnings.warn(message, stacklevel=4)
    elif impossible.any():
        first = np.isnan(rt).argmax()
        raise InputError(
            f"The parameters give no valid model at {where(trials, impossible)}. "
            f"{_broken(design, coefficients[row[first]], first % len(trials))}"
        )
    return rt, response.astype(np.intp)


def _broken(design: Design, coefficients: Floats, trial: np.intp) -> str:
    cell = design.cells.take(design.cell_of_trial[[trial]])
    with computing_in():
        needs = design.structure.distribution(jnp.asarray(coefficients), cell).requirements()
        return next(
            (f"There, {need}." for need, holds in needs.items() if not holds.all()),
            "Its responses may all be trimmed.",
        )


def table_of_draws(
    trials: pd.DataFrame, options: list[str], rt: Floats, response: NDArray[np.intp]
) -> pd.DataFrame:
    responses = _original_labels(options, trials).reindex(response)
    return trials.assign(response=responses.to_numpy(), rt=rt)


def _draw(static: tuple[Structure, int], shared: tuple[Any, ...], start: Array) -> Array:
    """A block's random numbers depend only on where it starts, not on who draws it."""
    (structure, block), (coefficients, cells, cell_of_trial, row, seed) = static, shared
    index = (start + jnp.arange(block)) % len(row)
    trials = coefficients[row[index]], cells.take(cell_of_trial[index % len(cell_of_trial)])
    draws = structure.observed(*trials).sample(jax.random.fold_in(jax.random.key(seed), start))
    return jnp.where(draws[:, :1] > structure.distribution(*trials).t0[..., None], draws, np.nan)


def _row_of_trial(table: pd.DataFrame, trials: pd.DataFrame) -> NDArray[np.intp]:
    if "subject" not in table:
        if len(table) > 1:
            require_column(table, "subject", "A table of several rows of parameters needs one.")
        return np.zeros(len(trials), np.intp)
    known = pd.Index(labels(table, "subject"))
    if known.has_duplicates:
        twice = known[known.duplicated()][0]
        raise InputError(f"Subject {twice} has more than one row of parameters. Keep one.")
    codes, wanted = subjects(trials)
    rows = known.astype(str).get_indexer(pd.Index(wanted.map(label_text)))
    if (rows < 0).any():
        raise InputError(f"The parameters have no row for subject {listing(wanted[rows < 0])}.")
    return rows[codes]


def _original_labels(options: list[str], trials: pd.DataFrame) -> pd.Series:
    """The options as the design writes them, so that a response can equal its stimulus."""
    written: dict[str, object] = {text: int(text) for text in options if _is_integer(text)}
    if len(written) < len(options):
        written = {}
    for column in ("response", "stimulus"):
        if column in trials:
            written |= {label_text(value): value for value in trials[column].dropna().unique()}
    return pd.Series([written.get(text, text) for text in options])


def _is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and str(int(text)) == text
