"""Responses in a fixed order, and sketches of them on which to search cheaply."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alba_jax.model.grouping import runs
from alba_jax.numerics.batch import Floats

# Groups for n trials, over the root of n. The error of a log likelihood is then about 0.1.
_GROUPS_BY_ROOT = 0.7
# The fastest responses decide t0, so they stay as they are.
_KEPT_FASTEST = 3
_LARGEST_USEFUL_SHARE = 0.7


class Rows(NamedTuple):
    """Sorted by the first four. A row stands for `weight` trials, from `trial` of the table on."""

    subject: Any
    cell: Any
    response: Any
    rt: Any
    weight: Any
    trial: Any


def sorted_rows(
    subject: NDArray[np.intp],
    cell: NDArray[np.intp],
    response: NDArray[np.intp],
    rt: Floats,
) -> Rows:
    """Of the trials with a response. The order of the file then affects no result, by any bit."""
    answered = np.flatnonzero(response >= 0)
    by_rt = answered[rt[answered].argsort()]
    keys = subject[by_rt], cell[by_rt], response[by_rt]
    run = np.ravel_multi_index(keys, [x.max(initial=0) + 1 for x in keys])
    # NumPy sorts short integers in linear time.
    order = by_rt[run.astype(np.min_scalar_type(run.max(initial=0))).argsort(kind="stable")]
    return Rows(subject[order], cell[order], response[order], rt[order], np.ones(len(order)), order)


def with_sketches(rows: Rows, subjects: int) -> tuple[Rows, NDArray[np.intp]]:
    """Adds a sketch of each subject as a further subject, and says which that is.

    In a sketch, each group of neighbouring rts of one cell and response becomes two rows. Groups
    are smaller in the tails. A subject that this would hardly shrink is its own sketch.
    """
    firsts, lengths = runs(*rows[:3])
    length, rank = np.repeat(lengths, lengths), np.arange(len(rows.rt)) - np.repeat(firsts, lengths)
    angle = np.arcsin(np.sqrt((rank + 0.5) / length)) / (np.pi / 2)
    group = _KEPT_FASTEST + (angle * np.ceil(_GROUPS_BY_ROOT * np.sqrt(length))).astype(np.intp)
    begins = np.flatnonzero((rank <= _KEPT_FASTEST) | (np.diff(group, prepend=-1) != 0))
    rt, weight = _two_point_rules(rows.rt, begins)
    sketch = Rows._make(x[begins].repeat(2) for x in rows)._replace(rt=rt, weight=weight)
    sketch = Rows._make(x[weight > 0] for x in sketch)

    short, full = (np.bincount(x.subject, minlength=subjects) for x in (sketch, rows))
    useful = short < _LARGEST_USEFUL_SHARE * full
    sketch_of = np.where(useful, subjects, 0) + np.arange(subjects)
    kept = useful[sketch.subject]
    sketch = sketch._replace(subject=sketch_of[sketch.subject])
    both = (np.concatenate([x, added[kept]]) for x, added in zip(rows, sketch, strict=True))
    return Rows._make(both), sketch_of


def _two_point_rules(values: Floats, begins: NDArray[np.intp]) -> tuple[Any, Any]:
    """For each group, two weighted values within its range that have its first three moments."""
    count = np.diff(begins, append=len(values))
    mean = np.add.reduceat(values, begins) / count
    deviation = values - mean.repeat(count)
    square = deviation * deviation
    variance, third = (np.add.reduceat(x, begins) / count for x in (square, square * deviation))
    varies = variance > (1e-9 * mean) ** 2
    shift = third / np.where(varies, 2 * variance, np.inf)
    reach = np.sqrt(np.where(varies, variance + shift**2, 0))
    lower_share = np.where(varies, (1 + shift / np.where(varies, reach, 1)) / 2, 1)
    points = np.column_stack([mean + shift - reach, mean + shift + reach])
    weights = count[:, None] * np.column_stack([lower_share, 1 - lower_share])
    return points.ravel(), weights.ravel()
