"""Merge options that a model cannot tell apart, so that cost follows the distinct accumulators.

One target among seven equal distractors becomes two options, with counts 1 and 7.
"""

import dataclasses

import jax
import numpy as np
from numpy.typing import NDArray

from alba_jax.model.design import Design
from alba_jax.model.grouping import distinct_rows
from alba_jax.numerics.batch import Floats


def merge_options(design: Design, response: NDArray[np.intp]) -> tuple[Design, NDArray[np.intp]]:
    """An equivalent design with as few options and cells as can be, and the responses to it.

    A merged option's density is its count times that of each option in it.
    """
    cells, n_options = design.cells, design.structure.n_options
    n_cells, family = design.n_cells, design.structure.family
    # A user's own function may weigh each input against all the others.
    if not all(function.built_in for function in family.functions):
        return design, response
    on_offer = np.ones((n_cells, n_options), bool) if cells.available is None else cells.available
    traits = [np.where(on_offer, 0.0, 1.0)[..., None]]  # so that absent options sort last
    traits += [matrix for matrix in cells.matrices.values() if matrix.shape[1] > 1]
    traits += [x[..., None] for x in (cells.inputs, cells.wrong, cells.no_go) if x is not None]
    kinds = distinct_rows(np.concatenate(traits, -1).reshape(n_cells * n_options, -1))[0]
    kinds = kinds.reshape(n_cells, n_options)

    # Sorting alone already joins cells that differ only in which option is the target.
    order = np.argsort(kinds, -1, kind="stable")
    is_new = np.diff(np.take_along_axis(kinds, order, -1), prepend=-1) != 0
    n_kinds = (is_new & np.take_along_axis(on_offer, order, -1)).sum(-1).max()
    merging = n_kinds < n_options
    sorted_slot = is_new.cumsum(-1) - 1 if merging else np.arange(n_options)
    slot = np.empty_like(order)
    np.put_along_axis(slot, order, sorted_slot, -1)

    cell, option = np.nonzero(on_offer)
    counts = np.zeros((n_cells, n_kinds), np.int32)
    np.add.at(counts, (cell, slot[cell, option]), 1)
    stands_for = np.repeat(order[:, :1], n_kinds, -1)  # an empty slot copies an option on offer
    stands_for[cell, slot[cell, option]] = option

    def pick(x: Floats) -> Floats:
        return x if x.shape[1] == 1 else x[np.arange(n_cells)[:, None], stands_for]

    available = None if (counts == 1).all() else counts if counts.max() > 1 else counts > 0
    merged = jax.tree.map(pick, cells._replace(available=None, deadline=None))
    merged = merged._replace(available=available, deadline=cells.deadline)
    rows = np.column_stack([x.reshape(n_cells, -1) for x in jax.tree.leaves(merged)])
    new_cell, kept = distinct_rows(rows)
    if cells.wrong is None:
        response = np.where(response < 0, response, slot[design.cell_of_trial, response])
    return dataclasses.replace(
        design,
        structure=dataclasses.replace(design.structure, n_options=int(n_kinds)),
        cells=merged.take(kept),
        cell_of_trial=new_cell[design.cell_of_trial],
    ), response
