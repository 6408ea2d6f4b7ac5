"""Positions of rows that belong together: their kinds, their runs, and runs cut to one width."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def distinct_rows(rows: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The number of each row's kind, in sorted order of kinds, and the first row of each kind."""
    table = pd.DataFrame(rows)
    kinds = table.groupby(list(table.columns), dropna=False).ngroup().to_numpy().astype(np.intp)
    return kinds, np.unique(kinds, return_index=True)[1]


def runs(*keys: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of equal keys begins, and its length."""
    firsts = np.flatnonzero(np.any([np.diff(key, prepend=-1) != 0 for key in keys], 0))
    return firsts, np.diff(firsts, append=len(keys[0]))


def fold(
    items: NDArray[np.intp], lengths: NDArray[np.intp], width: int
) -> tuple[NDArray[np.intp], NDArray[np.bool_], NDArray[np.intp]]:
    """Cut consecutive runs of items into rows of `width`, padding each run with its last item.

    Returns the rows, which of their entries are real, and the number of rows of each run.
    """
    rows = -(-lengths // width)
    run = np.repeat(np.arange(len(lengths)), rows * width)
    position = np.arange(len(run)) - ((rows.cumsum() - rows) * width)[run]
    index = (lengths.cumsum() - lengths)[run] + np.minimum(position, lengths[run] - 1)
    return items[index].reshape(-1, width), (position < lengths[run]).reshape(-1, width), rows


def even_width(lengths: NDArray[np.intp], widest: int) -> int:
    """For `fold`: the least width that cuts the longest run into the fewest rows."""
    return int(-(-lengths.max() // -(-lengths.max() // widest)))
