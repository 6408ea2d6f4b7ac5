"""What an experiment sees of a model: deadlines, options with no response, and trimmed rts."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from numpyro.distributions.util import validate_sample

from alba_jax.distributions.base import DecisionDistribution
from alba_jax.distributions.support import NO_RESPONSE, TrialDistribution, split_value
from alba_jax.numerics.batch import Shape, as_float
from alba_jax.numerics.logspace import log_sum_exp

_MOST_REDRAWS = 2000


def _log_sum(*logs: Array) -> Array:
    return log_sum_exp(jnp.stack(jnp.broadcast_arrays(*logs)))


class Observed(TrialDistribution):
    """Censoring and truncation. An omission is the value (inf, -1).

    Args:
        base: What the participant does.
        deadline: A response that would come later is an omission.
        no_go: Of shape [..., N], true for an option that is chosen by not responding.
        min_rt, max_rt: Responses outside these were removed, and the rest are renormalised.
            Omissions stay, unless there is a `max_rt` with neither of the above.
    """

    pytree_data_fields = ("base", "deadline", "no_go", "min_rt", "max_rt")

    def __init__(
        self,
        base: DecisionDistribution,
        deadline: ArrayLike | None = None,
        no_go: ArrayLike | None = None,
        min_rt: ArrayLike | None = None,
        max_rt: ArrayLike | None = None,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.n_options = base.n_options
        limits = [None if x is None else as_float(x) for x in (deadline, min_rt, max_rt)]
        self.base, (self.deadline, self.min_rt, self.max_rt) = base, limits
        self.no_go = None if no_go is None else jnp.asarray(no_go, bool)
        shapes = [base.batch_shape, *(x.shape for x in limits if x is not None)]
        if self.no_go is not None:
            if self.no_go.shape[-1:] != (base.n_options,):
                raise ValueError(
                    f"no_go must have shape [..., {base.n_options}], not {self.no_go.shape}."
                )
            shapes.append(self.no_go.shape[:-1])
        super().__init__(jnp.broadcast_shapes(*shapes), (2,), validate_args=validate_args)

    @property
    def _keeps_omissions(self) -> bool:
        return self.deadline is not None or self.no_go is not None or self.max_rt is None

    def _window(self) -> tuple[Array, Array, Array]:
        """The first and last rt that can be seen, and the deadline."""
        first, last, deadline = (
            jnp.asarray(default) if x is None else x
            for x, default in ((self.min_rt, 0.0), (self.max_rt, jnp.inf), (self.deadline, jnp.inf))
        )
        last = jnp.minimum(last, deadline)
        return jnp.minimum(first, last), last, deadline

    def _is_no_go(self, response: Array) -> Array:
        if self.no_go is None:
            return jnp.zeros((), bool)
        return (self.no_go & (response[..., None] == jnp.arange(self.n_options))).any(-1)

    def log_shares(self) -> tuple[Array, Array]:
        """Log probabilities, before any trimming, of an omission and of a trial that is kept."""
        first, last, deadline = self._window()
        log_omitted = self.base.log_sf(deadline) if self._keeps_omissions else jnp.array(-jnp.inf)
        trimmed = self.min_rt is not None or self.max_rt is not None
        if self.no_go is not None:
            edges = jnp.stack(jnp.broadcast_arrays(first, last, deadline), -1)[..., None, :]
            bins, no_go = jnp.broadcast_arrays(
                self.base.log_bin_probs(edges), self.no_go[..., None]
            )
            bins, no_go = (jnp.moveaxis(x, (-1, -2), (0, 1)) for x in (bins, no_go))
            log_omitted = _log_sum(log_omitted, log_sum_exp(log_sum_exp(bins[:3]), no_go[0]))
            log_seen = log_sum_exp(bins[1], ~no_go[1])
        elif trimmed:
            ends = jnp.stack([jnp.broadcast_to(x, self.batch_shape) for x in (first, last)])
            at_first, at_last = self.base.log_sf(ends)
            some = at_last < at_first
            fall = jnp.log(-jnp.expm1(jnp.where(some, at_last - at_first, -1)))
            log_seen = jnp.where(some, at_first + fall, -jnp.inf)
        log_omitted = jnp.broadcast_to(log_omitted, self.batch_shape)
        log_kept = _log_sum(log_seen, log_omitted) if trimmed else jnp.zeros_like(log_omitted)
        return log_omitted, log_kept

    @validate_sample
    def log_prob(self, value: ArrayLike) -> Array:
        (rt, response), (first, last, _) = split_value(value), self._window()
        log_omitted, log_kept = self.log_shares()
        hidden = (rt < first) | (rt > last) | self._is_no_go(response)
        log_seen = jnp.where(hidden, -jnp.inf, self.base.log_prob(value))
        return jnp.where(rt == jnp.inf, log_omitted, log_seen) - log_kept

    def log_bin_probs(self, edges: ArrayLike, *, rough: bool = False) -> Array:
        """As for the base, of the responses that are seen."""
        first, last, _ = self._window()
        logs = self.base.log_bin_probs_within(first, edges, last, rough)
        if not self._keeps_omissions:
            seen = logs.reshape(*logs.shape[:-2], -1)
            return logs - log_sum_exp(jnp.moveaxis(seen, -1, 0))[..., None, None]
        logs = logs - self.log_shares()[1][..., None, None]
        return logs if self.no_go is None else jnp.where(self.no_go[..., None], -jnp.inf, logs)

    def choice_probs(self) -> Array:
        """Of the responses that are seen. What they lack of 1 is the chance of an omission."""
        return jnp.exp(self.log_bin_probs(jnp.zeros((1, 0))))[..., 0]

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        """A trimmed trial is drawn again. It is NaN if thousands of draws are all trimmed."""
        first, last, deadline = self._window()
        shape = (*sample_shape, *self.batch_shape)

        def draw(turn: Array) -> tuple[Array, Array]:
            value = self.base.expand(shape).sample(jax.random.fold_in(key, turn))
            rt, response = split_value(value)
            omitted = (rt > deadline) | (rt == jnp.inf) | (self._is_no_go(response) & (rt > 0))
            trimmed = jnp.where(omitted, not self._keeps_omissions, (rt < first) | (rt > last))
            omission = jnp.array([jnp.inf, NO_RESPONSE], value.dtype)
            return jnp.where(omitted[..., None], omission, value), trimmed

        def redraw(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            values, wanted, turn = state
            value, trimmed = draw(turn)
            return (
                jnp.where((wanted & ~trimmed)[..., None], value, values),
                wanted & trimmed,
                turn + 1,
            )

        like = jax.eval_shape(draw, 0)[0]
        start = jnp.full(like.shape, jnp.nan, like.dtype), jnp.ones(shape, bool), jnp.array(0)
        return lax.while_loop(lambda x: x[1].any() & (x[2] < _MOST_REDRAWS), redraw, start)[0]
