"""Values that stand for something else, and times in the wrong unit."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import where
from alba_jax.errors import InputError
from alba_jax.numerics.batch import Floats

# No speeded choice takes this many seconds.
IMPLAUSIBLE_RT = 100.0
_NINES = re.compile(r"-?9{2,}")
_MARKER_TIMES = (0.999, 9.999, 99.0, 99.999)  # most of them were milliseconds
_RARE = 0.15


def _declare(column: str, marker: str) -> str:
    return (
        f"If it marks a missing value, say so with --missing {column}={marker}, or with "
        "read_trials(missing=[...])"
    )


def looks_like_marker(label: str, given: pd.Categorical) -> bool:
    """Such as 999 among small codes; or -1 or None, if rare beside two or more other labels."""
    nines = _NINES.fullmatch(label)
    if not nines and label not in ("None", "[]", "-1"):
        return False
    others = [x for x in given.categories if x != label]
    if nines:
        longest = max((len(x) for x in others if x.isdecimal()), default=0)
        return longest < len(label.lstrip("-")) and (len(label) > 2 or longest == 1)
    odd = label != "-1" or all(x.isdecimal() for x in others)
    return odd and len(others) > 1 and bool((given == label).mean() < _RARE)


def check_no_marker(trials: pd.DataFrame, name: str, values: Floats) -> None:
    """For a covariate or an input: all nines and far from the rest, or -1 beside ratings from 1."""
    known = np.unique(values[~np.isnan(values)])
    sizes, marked = np.unique(np.abs(known)), np.zeros(len(values), bool)
    if len(sizes) > 2 and _NINES.fullmatch(f"{sizes[-1]:.15g}") and sizes[-1] > 8 * sizes[-2]:
        marked = np.abs(values) == sizes[-1]
    elif len(known) > 4 and known[0] == -1 and known[1] >= 1:
        marked = values == -1
    if marked.any():
        marker = f"{values[marked][0]:g}"
        raise InputError(
            f"{name} is {marker} at {where(trials, marked)}, apart from its other values. "
            f"{_declare(name, marker)}. If it is real, rescale the column."
        )


def check_positive(trials: pd.DataFrame, rt: Floats) -> None:
    if (rt <= 0).any():
        marker = f"{rt[rt <= 0][0]:g}"
        raise InputError(
            f"rt is {marker} at {where(trials, rt <= 0)}, but it must be above 0. "
            f"{_declare('rt', marker)}. An anticipation can be trimmed with --min-rt."
        )


def check_times(trials: pd.DataFrame, rt: Floats, counted: NDArray[np.bool_]) -> None:
    """`rt` has every trial's time, and `counted` says which of those the likelihood will see."""
    if not counted.any():
        raise InputError("No trial has a response that counts. Check the deadline, and its unit.")
    check_positive(trials, np.where(counted, rt, 1))
    values, counts = np.unique(rt[np.isfinite(rt)], return_counts=True)
    slowest = rt[counted].max()
    if (
        slowest == values[-1]
        and len(values) > 10
        and counts[-1] >= max(5, 3 * counts[-11:-1].max())
    ):
        raise InputError(
            f"rt is exactly {slowest:g}, the slowest of all, at {where(trials, rt == slowest)}. If "
            f"the time ran out there, use --deadline {slowest:g}, or Model(deadline={slowest:g}). "
            f"{_declare('rt', 'VALUE')}."
        )
    for marker in _MARKER_TIMES:
        count = (counted & (rt == marker)).sum()
        piled = count >= max(5, 4 * counts[values != marker].max(initial=0))
        if piled or (count and marker == slowest > 9 and slowest > 3 * np.median(rt[counted])):
            raise InputError(
                f"rt is {marker:g} s at {where(trials, rt == marker)}, which looks like a marker. "
                f"{_declare('rt', 'VALUE')}."
            )


def check_not_endless(trials: pd.DataFrame, rt: Floats) -> None:
    """A ballistic model's own tail reaches that far, but not with round numbers or in one leap."""
    slow, ordinary = (rt > IMPLAUSIBLE_RT) & (rt < np.inf), rt[rt <= IMPLAUSIBLE_RT].max(initial=0)
    slow &= (rt.round(1) == rt) | (rt[slow].min(initial=np.inf) > 50 * ordinary)
    if slow.any():
        raise InputError(
            f"rt is {rt[slow][0]:g} at {where(trials, slow)}, which looks like milliseconds or a "
            f"marker. Put every rt in one unit. {_declare('rt', 'VALUE')}; if it is real, set "
            "--max-rt."
        )
