"""Gauss-Legendre rules whose order is chosen as the program runs."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from alba_jax.numerics.batch import Floats

State = TypeVar("State")

_ORDERS = np.array([*range(2, 20), *range(20, 40, 2), 40, 44, 48, 56, 64, 80, 96, 128, 192, 256])


def gauss_rule(order: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1]."""
    roots, weights = np.polynomial.legendre.leggauss(order)
    return (roots + 1) / 2, weights / 2


@functools.cache
def _every_rule() -> Floats:
    """Rows of (node, weight) on [0, 1], one rule after another."""
    return np.concatenate([np.column_stack(gauss_rule(order)) for order in _ORDERS])


class Legendre(NamedTuple):
    """A rule on [0, 1], as a range of a table's rows."""

    table: Array
    first: Array
    stop: Array

    @property
    def least_node(self) -> Array:
        return self.table[self.first, 0]

    def fold(self, add: Callable[[State, Array, Array], State], start: State) -> State:
        """Call `add(state, node, weight)` for each node. It has no reverse-mode derivative."""
        return lax.fori_loop(
            self.first, self.stop, lambda row, state: add(state, *self.table[row]), start
        )


def legendre(orders: Array) -> Legendre:
    """One rule for a batch: the shortest with as many nodes as any of them asks for."""
    wanted = jnp.where(jnp.isnan(orders), 0, orders).max(initial=0)
    index = (wanted > _ORDERS[:-1].astype(orders.dtype)).sum()
    ends = jnp.asarray(np.append(0, _ORDERS.cumsum()), jnp.int32)
    return Legendre(jnp.asarray(_every_rule(), orders.dtype), ends[index], ends[index + 1])
