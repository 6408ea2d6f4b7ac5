"""Round sizes for arrays, so that data of about the same size need no new program."""

from typing import Any

import jax
import numpy as np

_LEAST_ROWS = 64
_LEAST_ROWS_UP_TO = 2**24  # bytes
_POWERS_OF_2_UP_TO = 4096  # rows; beyond, at most an eighth is padding


def padded(tree: Any) -> Any:
    """With rows of zeros after each array's own."""
    return jax.tree.map(
        lambda x: np.pad(x, [(0, _capacity(x) - len(x))] + [(0, 0)] * (x.ndim - 1)), tree
    )


def _capacity(x: Any) -> int:
    step = 1 << (len(x).bit_length() - (0 if len(x) < _POWERS_OF_2_UP_TO else 4))
    least = min(_LEAST_ROWS, _LEAST_ROWS_UP_TO // max(1, x[:1].nbytes))
    return max(least, -(-len(x) // step) * step)
