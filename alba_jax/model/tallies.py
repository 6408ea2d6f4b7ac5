"""The likelihood's terms that depend on no rt: those of omissions, and the trimming's normaliser.

They are computed once for each subject and cell.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from alba_jax.model.design import Cells, Design, Structure
from alba_jax.model.grouping import distinct_rows, even_width, fold
from alba_jax.model.likelihood import Packed

_WIDEST_TILE = 256  # cells
_WIDEST_WITH_INTEGRALS = 16


class Tallies(NamedTuple):
    """Every array leads with [tile, cell]. Padding has counts of 0."""

    cells: Cells
    omitted: Any
    trials: Any

    def log_shares(self, coefficients: Array, structure: Structure) -> Array:
        return jnp.stack(structure.observed(coefficients, self.cells).log_shares())

    def log_likelihood(self, coefficients: Array, structure: Structure) -> Array:
        log_omitted, log_kept = self.log_shares(coefficients, structure)
        of_omissions = self.omitted * jnp.where(self.omitted > 0, log_omitted, 0)
        return (of_omissions - self.trials * log_kept).sum()


def pack_tallies(
    design: Design, subject: NDArray[np.intp], omitted: NDArray[np.bool_]
) -> Packed | None:
    """Its `trials` give each trial's tile and place there, or -1 if it has no such term."""
    counted = omitted | design.structure.recording.trims
    if not counted.any():
        return None
    cell, owner = design.cell_of_trial[counted], subject[counted]
    tally, firsts = distinct_rows(np.column_stack([owner, cell]))
    counts = np.bincount(owner[firsts], minlength=subject.max() + 1)
    widest = _WIDEST_TILE if design.cells.no_go is None else _WIDEST_WITH_INTEGRALS
    index, real, tiles_of_subject = fold(np.arange(len(firsts)), counts, even_width(counts, widest))
    omissions, trials = (
        np.bincount(tally, x[counted])[index] * real for x in (1.0 * omitted, 1.0 * counted)
    )
    places = np.full((len(subject), 2), -1)
    places[counted] = np.argwhere(real)[tally]
    tiles = Tallies(design.cells.take(cell[firsts[index]]), omissions, trials)
    return Packed.of(tiles, tiles_of_subject, places)
