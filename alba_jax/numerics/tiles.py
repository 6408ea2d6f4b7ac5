"""Evaluate a function of many trials a tile at a time, so that its temporaries stay in cache.

Reverse-mode autodiff through a loop would store every temporary of every tile, or compute each
twice. So each tile works out its trials' partial derivatives while it is still in cache, and only
those are kept.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from alba_jax.numerics.batch import Shape, float_type, is_float
from alba_jax.numerics.fusion import kept_apart, stored

# Numbers in one temporary. A CPU's tile fits its second-level cache; an accelerator's only bounds
# the memory.
_CPU_TILE = 2048
_ACCELERATOR_TILE = 2**22
_VECTOR = 16

Leaves = Sequence[Array]


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def map_on_device(function: Callable[[Any], Any], jobs: Any) -> Any:
    """A CPU core takes one job after another, each in cache; an accelerator takes all together."""
    return lax.map(function, jobs) if on_cpu() else jax.vmap(function)(jobs)


def tile_length(numbers_per_trial: int) -> int:
    """Trials in a tile, on the default device."""
    numbers = _CPU_TILE if on_cpu() else _ACCELERATOR_TILE
    return max(3, numbers // (numbers_per_trial * _VECTOR)) * _VECTOR


def trials_last(tree: Any) -> Any:
    """Reverse every array's axes once and for all, or each loop would read it with a stride."""

    def turn(x: Array) -> Array:
        return stored(x.T if is_float(x) else x.T.astype(jnp.float32)).astype(x.dtype)

    return jax.tree.map(turn, tree)


def _flatten_batch(tree: Any, shape: Shape) -> Any:
    """Merge the leading axes `shape` into one, which has length 1 in an array that is shared."""

    def flatten(x: Array) -> Array:
        own = x.shape[len(shape) :]
        if math.prod(x.shape[: len(shape)]) == 1:
            return x.reshape(1, *own)
        return jnp.broadcast_to(x, shape + own).reshape(math.prod(shape), *own)

    return jax.tree.map(flatten, tree)


def map_trials(function: Callable[..., Array], arguments: tuple[Any, ...], shape: Shape) -> Array:
    """One number a trial, for arguments whose arrays lead with axes that broadcast to `shape`.

    `function` sees those axes merged into one, and all axes reversed. It must not close over
    traced values.
    """
    trials = math.prod(shape)
    leaves, structure = jax.tree.flatten(_flatten_batch(arguments, shape))
    own_shapes = [x.shape[1:][::-1] for x in leaves]
    tile = tile_length(max(math.prod(own) for own in own_shapes))

    def on_leaves(*leaves: Array) -> Array:
        return function(*jax.tree.unflatten(structure, leaves))

    if trials <= tile:
        return on_leaves(*trials_last(leaves)).reshape(shape)
    # Equal tiles, so that the last overlaps its neighbour by little. Their length is an odd number
    # of vectors, since arrays that lie a power of 2 apart compete for the same lines of the cache.
    vectors = math.ceil(trials / math.ceil(trials / tile) / _VECTOR)
    tile = _VECTOR * (vectors | 1)
    return _tiled(on_leaves, tile, *leaves).reshape(shape)


def _starts(leaves: Leaves, tile: int) -> tuple[int, Array]:
    trials = max(len(x) for x in leaves)
    return trials, jnp.minimum(jnp.arange(0, trials, tile), trials - tile)


def _cut(leaves: Leaves, start: Array, tile: int) -> list[Array]:
    def cut(x: Array) -> Array:
        if len(x) == 1:
            # Tied to the loop, or JAX would hoist its broadcasts out as full arrays.
            return lax.optimization_barrier((x.T, start))[0]
        return trials_last(lax.dynamic_slice_in_dim(x, start, tile))

    return [cut(x) for x in leaves]


def _joined(tiles: Array, trials: int) -> Array:
    """From [tile, trial], where the last tile overlaps the one before it."""
    return jnp.concatenate([tiles[:-1].ravel(), tiles[-1, tiles.size - trials :]])


def _written(whole: Array, piece: Array, start: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(whole, kept_apart(piece), start, 0)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _tiled(function: Callable[..., Array], tile: int, *leaves: Array) -> Array:
    trials, starts = _starts(leaves, tile)

    def step(values: Array, start: Array) -> tuple[Array, None]:
        return _written(values, function(*_cut(leaves, start, tile)), start), None

    return lax.scan(step, jnp.empty(trials, float_type(leaves)), starts)[0]


def _tiled_derivatives(
    function: Callable[..., Array], tile: int, leaves: Leaves, tangents: Leaves
) -> tuple[Array, Array]:
    trials, starts = _starts(leaves, tile)
    moving = [i for i, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)]
    shared = [i for i in moving if len(leaves[i]) == 1]

    def step(results: tuple[Array, dict[int, Array]], start: Array) -> tuple[Any, Any]:
        pieces = _cut(leaves, start, tile)
        value, pull_back = jax.vjp(
            lambda moved: function(*(moved.get(i, piece) for i, piece in enumerate(pieces))),
            {i: jnp.broadcast_to(pieces[i], (*pieces[i].shape[:-1], tile)) for i in moving},
        )
        (new,) = pull_back(jnp.ones_like(value))
        # A shared array's partials stay in tiles; the others go back to their array's layout.
        by_trial = {
            i: lax.dynamic_update_slice_in_dim(old, stored(new[i]).T, start, 0)
            for i, old in results[1].items()
        }
        by_tile = {i: new[i].reshape(-1, tile) for i in shared}
        return (_written(results[0], value, start), by_trial), by_tile

    dtype = float_type(leaves)
    empty = {i: jnp.empty(leaves[i].shape, dtype) for i in moving if i not in shared}
    (values, by_trial), by_tile = lax.scan(step, (jnp.empty(trials, dtype), empty), starts)
    changes = [(tangents[i] * x).reshape(trials, -1).sum(1) for i, x in by_trial.items()]
    if shared:
        products = (
            jnp.einsum(
                "sk,skt->st", jnp.tile(tangents[i].T.ravel(), (len(x), 1)), x, precision="highest"
            )
            for i, x in by_tile.items()
        )
        changes.append(_joined(functools.reduce(jnp.add, products), trials))
    return values, sum(changes, jnp.zeros_like(values))


_tiled.defjvp(_tiled_derivatives, symbolic_zeros=True)
