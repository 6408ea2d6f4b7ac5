"""Roots of increasing functions, many at once."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

_MOST_STEPS = 60


def root_in_unit_interval(
    value_and_slope: Callable[[Array], tuple[Array, Array]], guess: Array
) -> Array:
    """Newton's method, bisecting wherever a step would leave the bracket. Not differentiable."""
    tolerance = jnp.finfo(guess.dtype).eps ** 0.6

    def unfinished(state: tuple[Array, ...]) -> Array:
        *_, change, steps = state
        return jnp.any(change > tolerance) & (steps < _MOST_STEPS)

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, low, high, _, steps = state
        value, slope = value_and_slope(x)
        low, high = jnp.where(value < 0, x, low), jnp.where(value > 0, x, high)
        newton = x - value / slope
        new = jnp.where((newton >= low) & (newton <= high), newton, (low + high) / 2)
        return new, low, high, jnp.abs(new - x), steps + 1

    zeros, ones = jnp.zeros_like(guess), jnp.ones_like(guess)
    start: tuple[Array, ...] = (guess, zeros, ones, ones, jnp.array(0))
    return lax.while_loop(unfinished, step, start)[0]
