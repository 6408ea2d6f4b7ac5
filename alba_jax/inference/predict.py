"""Simulated repeats of the trials behind a result."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.designs import check_size
from alba_jax.errors import InputError, check_seed
from alba_jax.inference.fitting.fits import Fits
from alba_jax.inference.results.draws import coefficient_draws, draws_of
from alba_jax.inference.results.records import record_of
from alba_jax.inference.results.storage import Result
from alba_jax.inference.simulate import draw_trials, table_of_draws
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats


class Repeats(NamedTuple):
    """[repeat, trial]. Where no response comes, `rt` is inf and `response` is -1."""

    rt: Floats
    response: NDArray[np.intp]


def record_behind(result: Result) -> Record:
    if isinstance(result, Fits):
        return result.record
    draws_of(result)
    return record_of(result)


def repeat_trials(result: Result, record: Record, draws: int, seed: int, progress: bool) -> Repeats:
    check_seed(seed)
    if draws < 1:
        raise InputError(f"draws must be 1 or more, not {draws}.")
    check_size(draws * len(record.trials))
    if isinstance(result, Fits):
        coefficients = result.coefficients()[None]
    else:
        coefficients = coefficient_draws(draws_of(result), record, draws)
    row = (np.arange(draws) % len(coefficients))[:, None] * len(record.subjects) + record.subject
    rows = coefficients.reshape(-1, coefficients.shape[-1])
    from_prior = not isinstance(result, Fits) and result.attrs["kind"] == "prior"
    settings = seed, progress, from_prior
    rt, response = draw_trials(record.design, record.trials, rows, row.ravel(), *settings)
    return Repeats(rt.reshape(draws, -1), response.reshape(draws, -1))


def predict(
    result: Result, *, draws: int = 100, seed: int = 0, progress: bool = False
) -> pd.DataFrame:
    """Simulate the trials again, `draws` times over.

    Each repeat uses one draw of a posterior or a prior, or else the estimates of a fit.

    Returns:
        The trials' columns, with new `response` and `rt`, indexed by `draw` and `trial`.
    """
    record = record_behind(result)
    rt, response = repeat_trials(result, record, draws, seed, progress)
    index = pd.MultiIndex.from_product([range(n) for n in rt.shape], names=["draw", "trial"])
    trials = record.trials.iloc[index.get_level_values("trial")].set_axis(index)
    return table_of_draws(trials, record.design.responses, rt.ravel(), response.ravel())
