"""How many of a group of independent events have happened, as sums of positive terms only."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from alba_jax.accumulators.finishing_time import Logs
from alba_jax.numerics.logspace import log_sum_exp
from alba_jax.rules.members import LARGEST_COUNT


class Tally(NamedTuple):
    """Logs, with the number finished along axis 0."""

    finished: Array  # probability of exactly 0, 1, ..., k - 1, and then of k or more
    finishing: Array  # density of one finishing now, after exactly 0, 1, ..., k - 1 others


def tally(k: int, members: Logs, counts: Array | None) -> Tally:
    """The tally up to `k` of the members along axis 0."""

    def add_member(total: Tally, member: tuple[Logs, Array | None]) -> tuple[Tally, None]:
        logs, count = member
        return _add_copies(total, _single(k, logs), count), None

    never = jnp.full_like(members.pdf[0], -jnp.inf)
    nobody = _single(k, Logs(pdf=never, cdf=never, sf=jnp.zeros_like(never)))
    return lax.scan(add_member, nobody, (members, counts))[0]


def _single(k: int, logs: Logs) -> Tally:
    padding = [jnp.full_like(logs.pdf, -jnp.inf)] * (k - 1)
    return Tally(jnp.stack([logs.sf, logs.cdf, *padding]), jnp.stack([logs.pdf, *padding]))


def _add_copies(total: Tally, member: Tally, count: Array | None) -> Tally:
    if count is None:
        return _join(total, member)

    def add_if(wanted: Array, total: Tally, copies: Tally) -> Tally:
        return jax.tree.map(
            lambda new, old: jnp.where(wanted, new, old), _join(total, copies), total
        )

    if count.dtype == bool:
        return add_if(count, total, member)

    def double(state: tuple[Tally, Tally], bit: Array) -> tuple[tuple[Tally, Tally], None]:
        total, copies = state
        return (add_if((count >> bit) & 1 == 1, total, copies), _join(copies, copies)), None

    bits = jnp.arange(LARGEST_COUNT.bit_length(), dtype=count.dtype)
    total = lax.scan(double, (total, member), bits)[0][0]
    return jax.tree.map(lambda x: jnp.where(count > LARGEST_COUNT, jnp.nan, x), total)


def _join(first: Tally, second: Tally) -> Tally:
    """The tally of two independent groups together."""
    k = len(first.finishing)
    left, right = np.nonzero(np.add.outer(range(k + 1), range(k + 1)) >= k)
    k_or_more = log_sum_exp(first.finished[left] + second.finished[right])
    fewer = log_sum_exp(_pairings(first.finished[:k], second.finished[:k]))
    finishing = jnp.concatenate(
        [
            _pairings(first.finishing, second.finished[:k]),
            _pairings(second.finishing, first.finished[:k]),
        ]
    )
    return Tally(jnp.concatenate([fewer, k_or_more[None]]), log_sum_exp(finishing))


def _pairings(first: Array, second: Array) -> Array:
    """The terms of a convolution: first[i] + second[n - i] at [i, n], and -inf where i > n."""
    rest = -np.subtract.outer(range(len(first)), range(len(first)))
    possible = (rest >= 0).reshape(rest.shape + (1,) * (first.ndim - 1))
    return jnp.where(possible, first[:, None] + second[np.maximum(rest, 0)], -jnp.inf)
