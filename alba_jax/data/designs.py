"""Designs: tables of trials that are yet to be simulated."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from alba_jax.data.trials import with_standard_names
from alba_jax.errors import InputError

MOST_TRIALS = 50_000_000


def make_design(trials: int, subjects: int = 1, **factors: Sequence[object]) -> pd.DataFrame:
    """A design to simulate: `trials` for each subject, cycling through the crossed factors.

    For example, `make_design(600, subjects=10, stimulus=["left", "right"], cue=["fast", "slow"])`.
    """
    for name, levels in factors.items():
        if isinstance(levels, str) or not len(levels):
            raise InputError(f"The factor {name} needs a list of levels, not {levels!r}.")
    combinations = int(np.prod([float(len(levels)) for levels in factors.values()]))
    if trials < combinations or subjects < 1:
        raise InputError(
            f"The factors have {combinations} combinations, so a design needs at least that many "
            f"trials for each of 1 or more subjects, not {trials} trials and {subjects} subjects."
        )
    check_size(trials * subjects)
    cycle = np.tile(np.arange(trials) % combinations, subjects)
    indices = np.unravel_index(cycle, [*(len(levels) for levels in factors.values()), 1])
    columns = {
        name: pd.Index(list(levels))[index]
        for (name, levels), index in zip(factors.items(), indices[:-1], strict=True)
    }
    return pd.DataFrame({"subject": np.repeat(np.arange(subjects) + 1, trials), **columns})


def as_design(table: pd.DataFrame) -> pd.DataFrame:
    """With standard names. Any responses stay, since they show the options."""
    trials = with_standard_names(table, {})
    blank = "response" in trials and trials["response"].isna().all()
    return trials.drop(columns="response") if blank else trials


def check_size(trials: int) -> None:
    if trials > MOST_TRIALS:
        raise InputError(f"That is {trials:,} trials, but the limit is {MOST_TRIALS:,} at a time.")
