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
from alba_jax.model.design import Cells, Structure
from alba_jax.numerics.batch import cast_floats
from alba_jax.numerics.fusion import stored
from alba_jax.numerics.tiles import map_on_device, trials_last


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
