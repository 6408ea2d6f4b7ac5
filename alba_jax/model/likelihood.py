"""Each subject's log likelihood, from trials packed for speed.

A *block* is a few trials of one subject and cell, which share all that depends only on the cell.
A *tile* is as many blocks as fit the cache. A subject has as many tiles as it needs, so unequal
trial counts cost at most one part-filled tile each.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from alba_jax.accumulators.finishing_time import after_start, inside_time_axis
from alba_jax.model.design import Cells, Design, Structure
from alba_jax.model.rows import Rows, runs
from alba_jax.numerics.batch import cast_floats
from alba_jax.numerics.fusion import stored
from alba_jax.numerics.tiles import map_on_device, on_cpu, tile_length, trials_last

_BLOCK_LENGTHS = (1, 2, 4, 8)
_VECTOR = 8
# Rough costs, in evaluations of one accumulator on one trial.
_COST_OF_BLOCK = 0.7  # for each accumulator
_COST_OF_TILE = 100
_COST_OF_LAUNCHES = 1e6  # of an accelerator's kernels, which the subjects share
_WIDTHS_TO_TRY = 200


class Tiles(NamedTuple):
    """Every array leads with an axis for tiles. Padding repeats a trial, with a weight of 0."""

    cells: Cells  # [tile, block, 1, ...]
    rt: Any  # [tile, trial, block]
    response: Any
    weights: Any

    @property
    def length(self) -> int:
        return self.rt[0].size

    def log_likelihood(self, coefficients: Array, structure: Structure) -> Array:
        """Of one tile."""
        return (tile_log_densities(coefficients, structure, self) * self.weights).sum()


class Packed(NamedTuple):
    """Subject s has the tiles from `first_tile[s]` up to `first_tile[s + 1]`."""

    tiles: Any  # `Tiles`, or the like for another objective
    first_tile: Any
    subject_of_tile: Any
    trials: Any  # where each entry of `tiles.rt` stands in the table
    tallies: "Packed | None" = None  # further terms of the likelihood

    @property
    def dtype(self) -> Any:
        return self.tiles.cells.matrices["t0"].dtype

    @classmethod
    def of(cls, tiles: Any, tiles_of_subject: NDArray[np.intp], trials: Any) -> "Packed":
        subject_of_tile = np.repeat(np.arange(len(tiles_of_subject)), tiles_of_subject)
        return cls(tiles, np.append(0, tiles_of_subject.cumsum()), subject_of_tile, trials)


def pack(design: Design, rows: Rows, uses: NDArray[np.float64]) -> Packed:
    """Lay out the rows in the blocks and tiles that cost least, given each subject's `uses`."""
    firsts, run_lengths = runs(rows.subject, rows.cell)
    subject_of_run = rows.subject[firsts]
    block_length, tile_width = _cheapest_layout(design, run_lengths, subject_of_run, uses)

    index, real, blocks_of_run = fold(np.arange(len(rows.rt)), run_lengths, block_length)
    blocks_of_subject = np.bincount(subject_of_run, blocks_of_run, len(uses)).astype(np.intp)
    blocks, real_blocks, tiles_of_subject = fold(
        np.arange(len(index)), blocks_of_subject, tile_width
    )
    index, real = index[blocks], real[blocks] & real_blocks[..., None]
    cells = design.cells.take(rows.cell[index[..., :1]])
    index, real = index.swapaxes(1, 2).copy(), real.swapaxes(1, 2)
    response, weights = rows.response[index], rows.weight[index] * real
    tiles = Tiles(cells, rows.rt[index], response.astype(np.float32), weights.astype(np.float32))
    return Packed.of(tiles, tiles_of_subject, rows.trial[index])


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


def _cheapest_layout(
    design: Design,
    run_lengths: NDArray[np.intp],
    subject_of_run: NDArray[np.intp],
    uses: NDArray[np.float64],
) -> tuple[int, int]:
    accumulators = design.structure.n_accumulators
    overhead = _COST_OF_TILE if on_cpu() else max(_COST_OF_TILE, _COST_OF_LAUNCHES / len(uses))
    costs = {}
    for length in _BLOCK_LENGTHS:
        blocks = np.bincount(subject_of_run, np.ceil(run_lengths / length), len(uses))
        widest = min(2 * tile_length(accumulators) // length, int(blocks.max()))
        vectors = np.geomspace(1, -(-widest // _VECTOR), _WIDTHS_TO_TRY).round().astype(int)
        for width in (_VECTOR * np.unique(vectors)).tolist():
            tile_cost = width * accumulators * (length + _COST_OF_BLOCK) + overhead
            costs[length, width] = np.ceil(blocks / width) @ uses * tile_cost
    return min(costs, key=costs.__getitem__)


def tile_log_densities(coefficients: Array, structure: Structure, tile: Tiles) -> Array:
    distribution = structure.distribution(coefficients, tile.cells)
    # A loop that reads straight from a slice of all the tiles is not vectorised.
    rt, response, weights = (stored(x.astype(tile.rt.dtype)) for x in tile[1:])
    t, decision = rt - trials_last(distribution.t0), cast_floats(distribution.decision(), rt.dtype)
    log_density = trials_last(decision).log_density(inside_time_axis(t), response)
    return jnp.where(weights > 0, after_start(log_density, t, -jnp.inf), 0)


def _tile_log_likelihood(coefficients: Array, structure: Structure, tile: Any) -> Array:
    return tile.log_likelihood(coefficients, structure)


def log_likelihood_and_gradient(
    structure: Structure,
    packed: Packed,
    subject: Array,
    coefficients: Array,
    source: Array | None = None,
) -> tuple[Array, Array]:
    """One subject's log likelihood, and its gradient by the coefficients.

    The trials with a response are those of `source`, if that is given, such as a sketch of them.
    """
    source = subject if source is None else source

    def add_tile(index: Array, total: tuple[Array, Array]) -> tuple[Array, Array]:
        tile = jax.tree.map(lambda x: x[index], packed.tiles)
        value, gradient = jax.value_and_grad(_tile_log_likelihood)(coefficients, structure, tile)
        return total[0] + value, total[1] + gradient

    zero = jnp.zeros((), coefficients.dtype), jnp.zeros_like(coefficients)
    if packed.tallies is not None:
        zero = log_likelihood_and_gradient(structure, packed.tallies, subject, coefficients)
    return lax.fori_loop(packed.first_tile[source], packed.first_tile[source + 1], add_tile, zero)


def _sum_over_tiles(
    function: Callable[..., Any], structure: Structure, packed: Packed, coefficients: Array
) -> Any:
    owner = packed.subject_of_tile
    jobs = coefficients[owner].astype(packed.dtype), packed.tiles
    parts = map_on_device(lambda job: function(job[0], structure, job[1]), jobs)
    parts = cast_floats(parts, coefficients.dtype)
    sums = jax.tree.map(
        lambda x: jax.ops.segment_sum(x, owner, len(coefficients), indices_are_sorted=True), parts
    )
    if packed.tallies is None:
        return sums
    further = _sum_over_tiles(function, structure, packed.tallies, coefficients)
    return jax.tree.map(jnp.add, sums, further)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def subject_log_likelihoods(structure: Structure, packed: Packed, coefficients: Array) -> Array:
    """Every subject's, from [subject, coefficient]. Tiles are computed in their own dtype."""
    return _sum_over_tiles(_tile_log_likelihood, structure, packed, coefficients)


# Each tile finds its gradient while in cache, so nothing the size of the data is stored. Under a
# `custom_jvp`, JAX would hoist the loop's constants out as arrays, which stops vectorisation.
subject_log_likelihoods.defvjp(
    functools.partial(_sum_over_tiles, jax.value_and_grad(_tile_log_likelihood)),
    lambda _, gradients, weights: (None, gradients * weights[:, None]),
)
