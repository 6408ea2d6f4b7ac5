"""How one device gets through its jobs, with no word to the host until all are done."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from alba_jax.numerics.batch import zeros_like_shapes


class Loop(NamedTuple):
    """A job that takes one or more steps, each of about the same cost."""

    first: Any
    step: Callable[[Any], Any]
    running: Callable[[Any], Array]
    result: Callable[[Any], Any]

    def run(self) -> Any:
        return self.result(lax.while_loop(self.running, self.step, self.first))


def _job(jobs: Any, index: Array | int) -> Any:
    return jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, index, keepdims=False), jobs)


def _length(jobs: Any) -> int:
    return len(jax.tree.leaves(jobs)[0])


def one_by_one(function: Callable[[Any], Any], jobs: Any, count: Array) -> Any:
    """The first `count` jobs, each while it is in cache. Padding costs nothing."""
    function = jax.jit(function)  # so that it is traced once

    def add(index: Array, results: Any) -> Any:
        result = function(_job(jobs, index))
        return jax.tree.map(lambda rows, x: rows.at[index].set(x), results, result)

    like = jax.eval_shape(function, _job(jobs, 0))
    return lax.fori_loop(0, count, add, zeros_like_shapes(like, _length(jobs)))


def in_lanes(make: Callable[[Any], Loop], jobs: Any, count: Array, lanes: int) -> Any:
    """Many jobs step together. A lane whose job ends takes the next, so none waits for the rest."""

    def advance(index: Array, fresh: Array, state: Any) -> tuple[Any, Array, Any]:
        loop = make(_job(jobs, index))
        state = loop.step(jax.tree.map(lambda *x: jnp.where(fresh, *x), loop.first, state))
        return state, loop.running(state), loop.result(state)

    def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        index, fresh, states, results = carry
        states, running, outcomes = jax.vmap(advance)(index, fresh, states)
        done = ~running & (index < count)
        rows = jnp.where(done, index, _length(jobs))
        results = jax.tree.map(lambda x, new: x.at[rows].set(new, mode="drop"), results, outcomes)
        index = jnp.where(done, index.max() + jnp.cumsum(done, dtype=index.dtype), index)
        return index, ~running, states, results

    def shapes(job: Any) -> tuple[Any, Any]:
        loop = make(job)
        return loop.first, loop.result(loop.first)

    state, result = jax.eval_shape(shapes, _job(jobs, 0))
    index, fresh = jnp.arange(lanes, dtype=count.dtype), jnp.ones(lanes, bool)
    start = index, fresh, zeros_like_shapes(state, lanes), zeros_like_shapes(result, _length(jobs))
    return lax.while_loop(lambda carry: carry[0].min() < count, step, start)[-1]
