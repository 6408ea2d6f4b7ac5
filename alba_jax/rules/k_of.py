"""The time by which k of a group have finished."""

import operator

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from alba_jax.accumulators.finishing_time import FinishingTime, Logs
from alba_jax.numerics.batch import Shape, float_type
from alba_jax.numerics.logspace import log_complement, log_sum_exp
from alba_jax.rules.members import Members
from alba_jax.rules.tally import tally


class KOf(Members, FinishingTime):
    """The time of the k-th member to finish. See `k_of`."""

    static = ("k",)

    def __init__(self, k: int, times: FinishingTime, axis: int, counts: ArrayLike | None) -> None:
        super().__init__(times, axis, counts)
        self.k = operator.index(k)
        if self.k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        if self.k > self.size and counts is None:
            raise ValueError(f"k is {k}, but the group has only {self.size} members.")

    def logs(self, t: Array) -> Logs:
        total = tally(self.k, self.member_logs(t), self.counts)
        log_cdf, log_sf = total.finished[-1], log_sum_exp(total.finished[:-1])
        # A sum near 1 has lost the digits of its distance from 1, which an outer group needs.
        early = log_cdf < log_sf
        log_larger = log_complement(jnp.exp(jnp.where(early, log_cdf, log_sf)))
        return Logs(
            pdf=total.finishing[-1],
            cdf=jnp.where(early, log_cdf, log_larger),
            sf=jnp.where(early, log_larger, log_sf),
        )

    def draw(self, key: Array, shape: Shape) -> Array:
        def keep_earliest(earliest: Array, times: Array, present: Array) -> Array:
            candidates = jnp.concatenate([earliest, jnp.where(present, times, jnp.inf)], -1)
            return jnp.sort(candidates, -1)[..., : self.k]

        none_yet = jnp.full((*shape, self.k), jnp.inf, float_type(self))
        return self.fold_draws(key, shape, keep_earliest, none_yet)[..., -1]


def k_of(
    k: int, times: FinishingTime, axis: int = -1, counts: ArrayLike | None = None
) -> FinishingTime:
    """The time by which `k` of `times` along `axis` have finished.

    `counts` is as in `all_of`. A group with fewer than `k` members never finishes.
    """
    return KOf(k, times, axis, counts)
