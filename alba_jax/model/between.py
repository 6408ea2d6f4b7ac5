"""Find the terms of a regression that vary only between subjects.

Within one subject, the column of `age` is a multiple of the intercept's, so its weight has no
value of the subject's own. It moves the expected value of that subject's intercept.
"""

import numpy as np
from numpy.typing import NDArray

from alba_jax.errors import InputError, listing
from alba_jax.model.design import Design
from alba_jax.model.grouping import distinct_rows
from alba_jax.numerics.batch import Floats

_ROUNDING = 1e-11  # share of a column's sum of squares


def between_subject_terms(
    design: Design, subject: NDArray[np.intp]
) -> tuple[NDArray[np.intp], Floats]:
    """The coefficients that vary over subjects, and [subject, varying, free] loadings."""
    size = len(design.coefficients)
    loadings = np.tile(np.eye(size), (subject.max() + 1, 1, 1))
    firsts = distinct_rows(np.column_stack([subject, design.cell_of_trial]))[1]
    cells_of_subjects = np.split(
        design.cell_of_trial[firsts], np.flatnonzero(np.diff(subject[firsts])) + 1
    )
    between = []
    for name, matrix in design.cells.matrices.items():
        positions = design.positions(name)
        if design.coefficients[positions[0]].by_cell:
            continue
        reach = np.abs(matrix).max((0, 1))
        reach[reach == 0] = 1
        own = (matrix[cells].reshape(-1, len(reach)) / reach for cells in cells_of_subjects)
        products = np.stack([rows.T @ rows for rows in own])
        kept: list[int] = []
        for column in np.flatnonzero(np.isin(positions, design.free)).tolist():
            shared, square = products[:, kept, column], products[:, column, column]
            inverse = np.linalg.pinv(products[:, kept][:, :, kept], rtol=_ROUNDING / 100)
            weights = (inverse @ shared[..., None])[..., 0]
            if (square - (shared * weights).sum(-1) > _ROUNDING * square).any():
                kept.append(column)
                continue
            _check_unbounded(design, positions[[*kept, column]])
            between.append(positions[column])
            loadings[:, positions[kept], positions[column]] = weights * reach[column] / reach[kept]
    varying = np.setdiff1d(design.free, between).astype(np.intp)
    return varying, loadings[:, varying][:, :, design.free]


def _check_unbounded(design: Design, positions: NDArray[np.intp]) -> None:
    coefficients = [design.coefficients[i] for i in positions]
    bounded = [c.name for c in coefficients if np.isfinite([c.lower, c.upper]).any()]
    if bounded:
        raise InputError(
            f"{coefficients[-1].name} varies only between subjects, so {listing(bounded)} cannot "
            f"be bounded. Remove the bounds, and give mu_{bounded[0]} a prior in their place."
        )
