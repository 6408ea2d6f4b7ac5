"""A decision's density and survivor function at decision times of any shape and sign."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from alba_jax.accumulators.finishing_time import after_start, at_limit, inside_time_axis
from alba_jax.distributions.support import is_option
from alba_jax.numerics.batch import cast_floats, float_type, pad_axes
from alba_jax.numerics.fusion import stored
from alba_jax.numerics.tiles import map_trials
from alba_jax.rules.decisions import Decision


def _of_tile(options: int, decision: Decision, value: Array, t0: Array) -> Array:
    t, response = value[0] - t0, value[1]
    log_value = decision.log_density(stored(inside_time_axis(t)), response)
    possible = is_option(response, options) & (t < jnp.inf)
    return after_start(jnp.where(possible, log_value, -jnp.inf), t, -jnp.inf)


@jax.jit
def log_prob(decision: Decision, value: Array, t0: ArrayLike) -> Array:
    """Joint log density of (rt, response). At rt = inf, the log probability of no decision ever.

    The value goes into the tiles whole, which saves several passes over all the trials.
    """
    shape = jnp.broadcast_shapes(decision.shape, value.shape[:-1], jnp.shape(t0))
    dtype = float_type((decision, value, t0))
    decision = cast_floats(decision.with_ndim(len(shape)), dtype)
    value = pad_axes(value.astype(dtype), len(shape) + 1)
    t0 = pad_axes(jnp.asarray(t0, dtype), len(shape))
    log_value = map_trials(functools.partial(_of_tile, decision.size), (decision, value, t0), shape)
    if decision.may_never_finish:
        never = value[..., 0] - t0 == jnp.inf
        log_never = lax.cond(
            never.any(),
            lambda: log_survivor(decision, jnp.inf),
            lambda: jnp.zeros(decision.shape, dtype),
        )
        log_value = jnp.where(never, log_never, log_value)
    return log_value


def log_density(decision: Decision, t: Array, response: Array) -> Array:
    """The same, at a decision time."""
    return log_prob(decision, jnp.stack(jnp.broadcast_arrays(t, response.astype(t.dtype)), -1), 0.0)


@jax.jit
def log_survivor(decision: Decision, t: ArrayLike) -> Array:
    """Log probability of no decision by `t`."""
    decision, t = decision.aligned_with(t)
    shape = jnp.broadcast_shapes(decision.shape, t.shape)
    log_value = map_trials(type(decision).log_sf, (decision, inside_time_axis(t)), shape)
    return after_start(at_limit(log_value, t, decision.may_never_finish), t, 0.0)
