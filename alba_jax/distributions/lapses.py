"""A mixture of a model's responses with guesses."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from alba_jax.accumulators.finishing_time import after_start, inside_time_axis
from alba_jax.distributions.base import DecisionDistribution
from alba_jax.distributions.support import split_value
from alba_jax.numerics.batch import Shape, as_float, float_type, pad_axes
from alba_jax.numerics.fusion import stored, sum_leading
from alba_jax.numerics.logspace import log
from alba_jax.rules.decisions import Decision


def _mix(log_model: Array, guess: Array, lapse: Array) -> Array:
    """The weights stay outside the logs, so that a share of 0 keeps its derivative."""
    log_guess = lax.stop_gradient(stored(log(guess)))
    largest = jnp.maximum(lax.stop_gradient(log_model), jnp.where(lapse > 0, log_guess, -jnp.inf))
    empty = largest == -jnp.inf
    shift = stored(jnp.where(empty, 0, largest))
    # With a share of 0 the guesses may dwarf the model, and the derivative must not overflow.
    excess = jnp.minimum(log_guess - shift, 40)
    total = stored((1 - lapse) * jnp.exp(log_model - shift) + lapse * jnp.exp(excess))
    return jnp.where(empty, -jnp.inf, shift + log(jnp.where(empty, 1, total)))


class _Lapsing(Decision):
    """Its time is the whole rt. `shares` has an axis for the responses."""

    static = ("options",)

    def __init__(self, model: Decision, shares: Array, **by_trial: Array) -> None:
        ndim = max(model.ndim, shares.ndim - 1, *(x.ndim for x in by_trial.values()))
        self.model, self.options = model.with_ndim(ndim), model.size
        self.shares = pad_axes(shares, ndim + 1)
        self.t0, self.lapse, self.first, self.last = (pad_axes(x, ndim) for x in by_trial.values())

    @property
    def ndim(self) -> int:
        return self.lapse.ndim

    @property
    def size(self) -> int:
        return self.options

    @property
    def may_never_finish(self) -> bool:
        return self.model.may_never_finish

    def requirements(self) -> dict[str, Array]:
        return self.model.requirements() | {
            "lapse must be from 0 to 1": (self.lapse >= 0) & (self.lapse <= 1),
            "the lapses' rts must rise from 0 or more": (self.first >= 0)
            & (self.last > self.first),
        }

    def guessed_by(self, rt: Array) -> Array:
        return jnp.clip((rt - self.first) / (self.last - self.first), 0, 1)

    def log_density(self, t: Array, response: Array) -> Array:
        log_model = self.model.log_density(inside_time_axis(t - self.t0), response)
        index = jnp.arange(self.options, dtype=response.dtype).reshape((-1,) + (1,) * self.ndim)
        share = sum_leading(jnp.where(index == response, self.shares, 0))
        guess = jnp.where((t >= self.first) & (t <= self.last), share / (self.last - self.first), 0)
        return _mix(stored(after_start(log_model, t - self.t0, -jnp.inf)), guess, self.lapse)

    def log_sf(self, t: Array) -> Array:
        log_model = after_start(self.model.log_sf(inside_time_axis(t - self.t0)), t - self.t0, 0.0)
        return _mix(log_model, 1 - self.guessed_by(t), self.lapse)

    def draw(self, key: Array, shape: Shape) -> tuple[Array, Array]:
        model_key, guess_key = jax.random.split(key)
        t, response = self.model.draw(model_key, shape)
        fate, when, which = jax.random.uniform(guess_key, (3, *shape), float_type(self))
        totals = self.shares.cumsum(-1)
        guess = (which[..., None] * totals[..., -1:] >= totals[..., :-1]).sum(-1)
        lapsed = (fate < self.lapse) & ~jnp.isnan(t)
        guess_time = self.last - when * (self.last - self.first)
        return jnp.where(lapsed, guess_time, t + self.t0), jnp.where(lapsed, guess, response)


class WithLapses(DecisionDistribution):
    """On a share of the trials, the response is a guess among the options on offer.

    Args:
        base: The distribution of the other trials.
        lapse: That share, with one value a trial.
        rts: The least and greatest rt of a guess; it is uniform between them.
    """

    pytree_data_fields = ("base", "lapse", "rts")

    def __init__(
        self,
        base: DecisionDistribution,
        lapse: ArrayLike,
        rts: tuple[ArrayLike, ArrayLike],
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.base, self.lapse, self.rts = base, as_float(lapse), tuple(map(as_float, rts))
        super().__init__(0.0, base.available, validate_args)

    def requirements(self) -> dict[str, Array]:
        return super().requirements() | self.base.requirements()

    def decision(self) -> Any:
        model, (first, last) = self.base.decision(), self.rts
        counts = jnp.ones(model.size, float_type((model, self.lapse)))
        counts = counts if self.available is None else counts * self.available
        shares = counts / counts.sum(-1, keepdims=True)
        return _Lapsing(model, shares, t0=self.base.t0, lapse=self.lapse, first=first, last=last)

    def cdf(self, value: ArrayLike) -> Array:
        (rt, response), lapsing = split_value(value), self.decision()
        share = jnp.where(response[..., None] == jnp.arange(self.n_options), lapsing.shares, 0)
        guess = share.sum(-1) * lapsing.guessed_by(rt)
        return (1 - self.lapse) * self.base.cdf(value) + self.lapse * guess

    def choice_probs(self) -> Array:
        lapse = self.lapse[..., None]
        return (1 - lapse) * self.base.choice_probs() + lapse * self.decision().shares

    def _log_bin_probs(self, edges: Array, rough: bool) -> Array:
        lapsing = self.decision()
        by_edge = lapsing.with_own_axes(2)
        guess = lapsing.shares[..., None] * jnp.diff(by_edge.guessed_by(edges))
        return _mix(self.base._log_bin_probs(edges, rough), guess, by_edge.lapse)
