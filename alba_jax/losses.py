"""Scalar objectives for `jax.grad` and Optax."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from numpyro.distributions import Distribution


def nll(distribution: Distribution, value: ArrayLike, *, where: ArrayLike | None = None) -> Array:
    """Negative log likelihood, summed over the trials `value[..., 2]` = (rt, response).

    It is inf if any trial is impossible, as when `t0` is not below its rt. Trials where `where` is
    False are left out, so data sets of unequal length can be padded with anything.
    """
    log_prob = distribution.log_prob(value)
    return -jnp.sum(log_prob if where is None else jnp.where(where, log_prob, 0))
