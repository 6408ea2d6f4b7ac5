"""NumPyro's interface to a decision."""

import abc
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from alba_jax.distributions import bins, cumulative
from alba_jax.distributions.density import log_prob, log_survivor
from alba_jax.distributions.support import NO_RESPONSE, TrialDistribution, as_value, split_value
from alba_jax.numerics.batch import Shape, as_float, cast_floats, float_type
from alba_jax.rules.decisions import Decision
from alba_jax.rules.members import as_counts

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


class DecisionDistribution(TrialDistribution):
    """The distribution of (rt, response), where rt is a decision's time plus `t0`.

    A value has shape [..., 2]. Responses count from 0. A trial on which no response ever comes is
    (inf, -1).
    """

    pytree_data_fields: tuple[str, ...] = ("t0", "available")
    pytree_aux_fields: tuple[str, ...] = ()

    def __init__(
        self, t0: ArrayLike, available: ArrayLike | None, validate_args: bool | None
    ) -> None:
        self.t0 = as_float(t0)
        self.available = None if available is None else as_counts(available)
        decision = jax.eval_shape(self.decision)
        self.n_options = decision.size
        try:
            batch_shape = jnp.broadcast_shapes(decision.shape, self.t0.shape)
        except ValueError:
            raise ValueError(
                f"t0 has shape {self.t0.shape}, but the trials have shape {decision.shape}. "
                "t0 takes one value a trial, with no axis for options."
            ) from None
        super().__init__(batch_shape, (2,), validate_args=validate_args)

    @abc.abstractmethod
    def decision(self) -> Decision:
        """The model, less its non-decision time."""

    def requirements(self) -> dict[str, Array]:
        """What the parameters must satisfy, in words, and where they do."""
        return {**self.decision().requirements(), "t0 must be at least 0": self.t0 >= 0}

    def validate_args(self, strict: bool = True) -> None:
        """Raise a ValueError that names any impossible parameter whose value is known."""
        with jax.ensure_compile_time_eval():
            requirements = self.requirements()
        for requirement, holds in requirements.items():
            if isinstance(holds, jax.core.Tracer):
                if strict:
                    raise RuntimeError("Cannot validate arguments inside jitted code.")
            elif not np.asarray(holds).all():
                raise ValueError(f"{type(self).__name__} got an invalid parameter: {requirement}.")

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        """Exact draws, of shape `sample_shape + batch_shape + (2,)`."""
        return _sample(self.decision(), self.t0, key, tuple(sample_shape))

    def log_prob(self, value: ArrayLike) -> Array:
        """Joint log density of the response and its rt: -inf, with gradient 0, where rt <= t0."""
        value = as_value(value)
        if self._validate_args:
            self._validate_sample(value)  # for its warning; the result is right without its mask
        return log_prob(self.decision(), value, self.t0)

    def cdf(self, value: ArrayLike) -> Array:
        """The defective CDF: the probability of giving that response, by that rt."""
        rt, response = split_value(value)
        return cumulative.defective_cdf(self.decision(), rt - self.t0, response)

    def log_sf(self, rt: ArrayLike) -> Array:
        """Log probability that there has been no response by `rt`."""
        return log_survivor(self.decision(), jnp.asarray(rt) - self.t0)

    def sf(self, rt: ArrayLike) -> Array:
        """Probability that there has been no response by `rt`."""
        return jnp.exp(self.log_sf(rt))

    def choice_probs(self) -> Array:
        """Probability of each response, of shape `batch_shape + (N,)`."""
        probs = cumulative.choice_probs(self.decision())
        return jnp.broadcast_to(probs, jnp.broadcast_shapes(probs.shape, (*self.t0.shape, 1)))

    def log_bin_probs(self, edges: ArrayLike, *, rough: bool = False) -> Array:
        """Log probability of each response with an rt in each bin, of shape [..., N, K + 1].

        `edges[..., N, K]` are increasing rts, which may end in inf. The first bin lies below them
        all, and the last above. `rough` gives only two or three digits near the data's own
        quantiles, but is smooth and many times quicker, for the first stage of a search.
        """
        return self.log_bin_probs_within(-jnp.inf, edges, jnp.inf, rough)

    def log_bin_probs_within(
        self, first: ArrayLike, edges: ArrayLike, last: ArrayLike, rough: bool
    ) -> Array:
        """The same, for rts from `first` to `last`, which have one value a trial."""
        edges = as_float(edges)
        if edges.shape[-2] not in (1, self.n_options):
            raise ValueError(
                f"edges must have shape [..., {self.n_options}, K], not {edges.shape}."
            )
        low, high = (as_float(x)[..., None, None] for x in (first, last))
        parts = [low, jnp.clip(edges, low, high), high]
        shape = jnp.broadcast_shapes((*self.batch_shape, self.n_options), parts[1].shape[:-1])
        parts = [jnp.broadcast_to(x, (*shape, x.shape[-1])) for x in parts]
        return self._log_bin_probs(jnp.concatenate(parts, -1), rough)

    def _log_bin_probs(self, edges: Array, rough: bool) -> Array:
        """The same, from edges of the full shape, which include both ends."""
        return bins.log_bin_probs(self.decision(), edges - self.t0[..., None, None], rough)

    def quantiles(self, probs: ArrayLike | Sequence[float] = QUANTILES) -> Array:
        """Quantiles of rt given each response, of shape `batch_shape + (N,) + probs.shape`.

        They are NaN for a response that never occurs.
        """
        levels = jnp.asarray(probs)
        rts = cumulative.quantiles(self.decision(), levels.ravel()) + self.t0[..., None, None]
        return rts.reshape(rts.shape[:-1] + levels.shape)


@jax.jit(static_argnames="sample_shape")
def _sample(decision: Decision, t0: Array, key: Array, sample_shape: Shape) -> Array:
    shape = sample_shape + jnp.broadcast_shapes(decision.shape, t0.shape)
    t, response = cast_floats(decision, float_type((decision, t0))).draw(key, shape)
    return jnp.stack([t + t0, jnp.where(t == jnp.inf, NO_RESPONSE, response).astype(t.dtype)], -1)
