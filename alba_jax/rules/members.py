"""What groups and decisions share: finishing times along one axis, each with a count."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from alba_jax.accumulators.finishing_time import FinishingTime, Logs
from alba_jax.numerics.batch import Batch, Shape, is_float, pad_axes

State = TypeVar("State")

LARGEST_COUNT = 1023


class Members(Batch):
    """Independent finishing times along the last axis of `times`.

    A count of 0 leaves a member out, and a count of k stands for k independent copies of it.
    """

    times: FinishingTime
    counts: Array | None

    def __init__(
        self, times: FinishingTime, axis: int = -1, counts: ArrayLike | None = None
    ) -> None:
        if not isinstance(times, FinishingTime):
            raise TypeError(
                f"Expected finishing times, such as alba.Ballistic(v, B, A), not {type(times)}."
            )
        if not -times.ndim <= axis < times.ndim:
            raise ValueError(
                f"Finishing times of shape {times.shape} have no axis {axis} to combine. "
                "Give a parameter one entry for each member."
            )
        axis = axis % times.ndim - times.ndim
        if counts is not None:
            counts = as_counts(counts)
            times, counts = _align(times, counts)
        last = times.ndim - 1
        times, self.counts = jax.tree.map(
            lambda x: jnp.moveaxis(x, last + 1 + axis, last), (times, counts)
        )
        self.times = times if self.counts is None else _blank_absent(times, self.counts)

    @property
    def ndim(self) -> int:
        return self.times.ndim - 1

    @property
    def size(self) -> int:
        """Length of the member axis."""
        return max(x.shape[self.ndim] for x in jax.tree.leaves(self))

    @property
    def may_never_finish(self) -> bool:
        return self.times.may_never_finish

    def requirements(self) -> dict[str, Array]:
        return self.times.requirements()

    def member_logs(self, t: Array) -> Logs:
        """The members' logs, along axis 0. Like `logs`, it is called with the axes reversed."""
        logs, counts = self.times.logs(t), self.counts
        if counts is None:
            return logs
        return jax.tree.map(lambda x: jnp.broadcast_arrays(x, counts)[0], logs)

    def fold_draws(
        self, key: Array, shape: Shape, fold: Callable[[State, Array, Array], State], start: State
    ) -> State:
        """Call `fold(state, times, present)` on fresh draws until every copy has been drawn."""
        shape = (*shape, self.size)
        counts = self.counts
        if counts is None or counts.dtype == bool:
            present = jnp.broadcast_to(True if counts is None else counts, shape)
            return fold(start, self.times.draw(key, shape), present)

        def next_copy(copy: Array, state: State) -> State:
            times = self.times.draw(jax.random.fold_in(key, copy), shape)
            return fold(state, times, jnp.broadcast_to(copy < counts, shape))

        return lax.fori_loop(0, counts.max(), next_copy, start)


def as_counts(counts: ArrayLike) -> Array:
    """Booleans or integers, checked where their values are known."""
    if not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(counts)):
        known = np.asarray(counts)
        if not np.all((known >= 0) & (known <= LARGEST_COUNT) & (known % 1 == 0)):
            raise ValueError(
                f"Counts must be booleans or whole numbers from 0 to {LARGEST_COUNT}, not {known}."
            )
    counts = jnp.asarray(counts)
    return counts if counts.dtype == bool else counts.astype(jnp.int32)


def _align(times: FinishingTime, counts: Array) -> tuple[FinishingTime, Array]:
    try:
        ndim = len(jnp.broadcast_shapes(times.shape, counts.shape))
    except ValueError:
        raise ValueError(
            f"Counts of shape {counts.shape} do not broadcast against finishing times of shape "
            f"{times.shape}. Give one count for each member."
        ) from None
    return times.with_ndim(ndim), pad_axes(counts, ndim)


def _blank_absent(times: FinishingTime, counts: Array) -> FinishingTime:
    """Give absent members harmless parameters, since theirs may be NaN and 0 * NaN is NaN."""

    def blank(x: Array) -> Array:
        if not is_float(x) or x.shape[counts.ndim - 1] == 1:
            return x
        return jnp.where(counts.reshape(counts.shape + (1,) * (x.ndim - counts.ndim)) > 0, x, 1)

    return jax.tree.map(blank, times)
