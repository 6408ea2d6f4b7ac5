"""Sort real and simulated trials into the conditions and outcomes that a picture shows."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import (
    condition_columns,
    labels,
    numbers,
    stimulus_labels,
)
from alba_jax.errors import InputError
from alba_jax.inference.predict import Repeats
from alba_jax.model.grouping import distinct_rows
from alba_jax.model.options import option_index, uses_stimulus
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats

MOST_CONDITIONS = 100
_MOST_LEVELS = 12


class Conditions(NamedTuple):
    columns: list[str]
    levels: list[tuple[str, ...]]
    of_trial: NDArray[np.intp]


class Outcomes(NamedTuple):
    """`of_response` is [trial, response]. With `scored`, outcome 0 is the good one."""

    names: list[str]
    of_response: NDArray[np.intp]
    scored: bool


def find_conditions(record: Record, by: str | Sequence[str] | None) -> Conditions:
    trials = record.trials
    if by is None:
        set_size = record.model.recording.set_size
        named = condition_columns(trials, filter(None, [*record.model.conditions, set_size]))
        columns = [name for name in named if name != "subject" and not _is_covariate(trials[name])]
    else:
        columns = condition_columns(trials, [by] if isinstance(by, str) else by)
    factors = [_levels(trials, name) for name in columns]
    codes = np.column_stack([np.zeros(len(trials)), *(factor.codes for factor in factors)])
    of_trial, firsts = distinct_rows(codes)
    if len(firsts) > MOST_CONDITIONS:
        raise InputError(
            f"{', '.join(columns)} make {len(firsts)} conditions, but a picture can show at most "
            f"{MOST_CONDITIONS}. Choose other columns with --by, or by=."
        )
    return Conditions(columns, [tuple(str(x[i]) for x in factors) for i in firsts], of_trial)


def _is_covariate(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and column.nunique() > _MOST_LEVELS


def _levels(trials: pd.DataFrame, name: str) -> pd.Categorical:
    """A covariate is cut at its quartiles."""
    if name != "subject" and _is_covariate(trials[name]):
        return pd.Categorical(pd.qcut(numbers(trials, name), 4, precision=2, duplicates="drop"))
    return labels(trials, name)


def find_outcomes(record: Record) -> Outcomes:
    """Correct or error if the stimulus says; else the highest input or not; else the responses."""
    trials, design = record.trials, record.design
    options = np.arange(len(design.options))
    if design.cells.wrong is not None:
        return Outcomes(["Correct", "Error"], np.tile([0, 1], (len(trials), 1)), scored=True)
    stimuli = stimulus_labels(trials)
    if uses_stimulus(record.model) or (stimuli and stimuli <= set(design.options)):
        wrong = option_index(trials, "stimulus", design.options)[:, None] != options
        return Outcomes(["Correct", "Error"], wrong.astype(np.intp), scored=True)
    if record.model.family.pairwise:
        inputs = design.cells.inputs[design.cell_of_trial]
        lower = inputs != np.nanmax(inputs, -1, keepdims=True)
        return Outcomes(["Highest input chosen", "Another chosen"], lower.astype(np.intp), True)
    each = np.broadcast_to(options, (len(trials), len(options)))
    return Outcomes([f"Response {option}" for option in design.options], each, scored=False)


class Cell(NamedTuple):
    """[repeat, trial] rts of one condition, with NaN on the trials of other outcomes, and inf
    where this outcome was to withhold.

    `observed` has one row, or none for a design that has no responses.
    """

    condition: int
    outcome: int
    observed: Floats
    predicted: Floats


@dataclasses.dataclass(frozen=True)
class Comparison:
    record: Record
    conditions: Conditions
    outcomes: Outcomes
    repeats: Repeats

    def cells(self) -> Iterator[Cell]:
        record = self.record
        observed = Repeats(self.repeats.rt[:0], self.repeats.response[:0])
        if "rt" in record.trials and "response" in record.trials:
            observed = Repeats(record.rt[None], record.response[None])
        for condition in range(len(self.conditions.levels)):
            trials = np.flatnonzero(self.conditions.of_trial == condition)
            for outcome in range(len(self.outcomes.names)):
                rts = (self._rts(x, trials, outcome) for x in (observed, self.repeats))
                yield Cell(condition, outcome, *rts)

    def _rts(self, repeats: Repeats, trials: NDArray[np.intp], outcome: int) -> Floats:
        response = repeats.response[:, trials]
        if no_go := self.record.model.recording.no_go:
            response = np.where(response < 0, self.record.design.options.index(no_go), response)
        chosen = (self.outcomes.of_response[trials, response] == outcome) & (response >= 0)
        return np.where(chosen, repeats.rt[:, trials], np.nan)
