"""Each subject's trials as counts between quantiles, packed for quantile maximum probability."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from alba_jax import losses
from alba_jax.data.columns import condition_columns, labels
from alba_jax.errors import InputError
from alba_jax.model.design import Cells, Design, Structure
from alba_jax.model.grouping import distinct_rows, even_width, fold
from alba_jax.model.likelihood import Packed
from alba_jax.model.merging import merge_options
from alba_jax.model.record import Record, digest
from alba_jax.numerics.batch import Floats

_WIDEST_TILE = 16  # conditions
_FEWEST_TRIALS = 10


class BinTiles(NamedTuple):
    """Every array leads with [tile, condition, 1]. Padding has counts of 0."""

    cells: Cells
    bins: losses.Bins

    @property
    def length(self) -> int:
        """About as many trials would take as much memory."""
        return 20 * self.bins.counts[0].size

    def log_likelihood(self, coefficients: Array, structure: Structure) -> Array:
        return -losses.qmp(structure.observed(coefficients, self.cells), self.bins)


class RoughBinTiles(BinTiles):
    def log_likelihood(self, coefficients: Array, structure: Structure) -> Array:
        return -losses.qmp(structure.observed(coefficients, self.cells), self.bins, rough=True)


class Binned(NamedTuple):
    """The trials as the objective takes them.

    Attributes:
        first_edges: For each trial, the lowest quantile of its condition and response, or inf.
    """

    design: Design
    packed: Packed
    first_edges: Floats


def bin_trials(record: Record, by: Sequence[str]) -> Binned:
    """A condition is a cell of the model, split further by the columns `by`."""
    design, response = merge_options(record.design, record.response)
    keys = [labels(record.trials, name).codes for name in condition_columns(record.trials, by)]
    condition, firsts = distinct_rows(
        np.column_stack([record.subject, design.cell_of_trial, *keys])
    )
    sizes, subject = np.bincount(condition), record.subject[firsts]
    if np.median(sizes[condition]) < _FEWEST_TRIALS:
        raise InputError(
            f"Most trials are in conditions of under {_FEWEST_TRIALS} trials, which have no "
            "quantiles to fit. Cut any covariate into a few levels, or use the likelihood."
        )

    trials, real, _ = fold(np.argsort(condition), sizes, sizes.max())
    value = np.stack([record.rt[trials], response[trials]], -1)
    bins = jax.device_get(
        losses.quantile_bins(
            value, 2 if design.cells.wrong is not None else design.structure.n_options, where=real
        )
    )
    counts = np.bincount(subject)
    width = even_width(counts, _WIDEST_TILE)
    index, real, tiles_of_subject = fold(np.arange(len(sizes)), counts, width)
    padded = jax.tree.map(lambda x: x[index], bins)
    tiles = BinTiles(
        design.cells.take(design.cell_of_trial[firsts[index, None]]),
        padded._replace(
            counts=padded.counts * real[..., None, None, None],
            withheld=padded.withheld * real[..., None] if bins.withheld.any() else None,
        ),
    )
    first_edges = np.where(
        response < 0, np.inf, bins.edges[condition, 0, response, 0].astype(float)
    )
    return Binned(design, Packed.of(tiles, tiles_of_subject, None), first_edges)


def bins_ids(record: Record, packed: Packed) -> list[str]:
    """For each subject, a name that only the same bins will get."""
    ids = []
    for name, tiles in zip(record.trials_ids(), itertools.pairwise(packed.first_tile), strict=True):
        edges, counts = (x[slice(*tiles)] for x in packed.tiles.bins[:2])
        rows = np.concatenate([edges, counts], -1)[counts.any(-1)].astype(float).round(9)
        ids.append("q" + digest(name, rows[np.lexsort(rows.T)])[:15])
    return ids
