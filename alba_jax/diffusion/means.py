"""The log of a passage's mean density, with its derivatives from the same pass over the nodes."""

import functools
import operator
from typing import cast

import jax
import jax.numpy as jnp
from jax import Array, lax

from alba_jax.diffusion.nodes import EFFORT, Effort, StartNodes, TimeNodes, place_nodes
from alba_jax.diffusion.passage import Passage
from alba_jax.diffusion.series import Instant, instant
from alba_jax.numerics.fusion import stored
from alba_jax.numerics.logspace import exp, log

# A mean and, if they are wanted, its derivatives, in a unit that the caller knows.
_Mean = tuple[Array, Passage | None]


def _exp(exponent: Array) -> Array:
    """Of an exponent less about its largest value. The limits lie beyond all that counts, and act
    only where the two are so huge that their difference is rounding."""
    return exp(jnp.clip(exponent, -50, 40))


def _zeros(like: Array, passage: Passage, sloped: bool) -> _Mean:
    zero = jnp.zeros_like(like)
    return zero, jax.tree.map(lambda _: zero, passage) if sloped else None


def _add(first: _Mean, second: _Mean) -> _Mean:
    return jax.tree.map(operator.add, first, second)


def _at_point(
    now: Instant, distance: Array, share: Array | None, unit: Array, sloped: bool
) -> _Mean:
    value, by = now.mantissa(distance, unit)
    by_variance = None if now.variance is None else by.variance
    by_width = None if share is None else by.distance * share
    return value, Passage(by.drift, by_variance, by.distance, by_width, by.time) if sloped else None


def _over_starts(
    passage: Passage, nodes: StartNodes | None, shift: Array, factor: Array | float, sloped: bool
) -> _Mean:
    """At one time, times `factor`, in units of exp(shift)."""
    now = instant(passage.drift, passage.variance, passage.time)
    if nodes is None:
        unit = stored(factor * now.scale() * _exp(now.exponent(passage.distance) - shift))
        return _at_point(now, passage.distance, None, unit, sloped)
    now = now.shifted(shift)

    def add(total: _Mean, node: Array, weight: Array) -> _Mean:
        share = nodes.share(node)
        distance = passage.distance + cast(Array, passage.width) * share
        unit = weight * _exp(now.exponent(distance))
        return _add(total, _at_point(now, distance, share, unit, sloped))

    scale = stored(factor * now.scale() * nodes.covered)
    return jax.tree.map(lambda x: x * scale, nodes.rule.fold(add, _zeros(shift, passage, sloped)))


def _over_times(
    passage: Passage, starts: StartNodes | None, times: TimeNodes, shift: Array, sloped: bool
) -> _Mean:
    def add(total: _Mean, node: Array, weight: Array) -> _Mean:
        share, stretch = times.share_and_slope(node)
        at_node = Passage(
            *passage[:4], stored(passage.time + cast(Array, passage.duration) * share)
        )
        value, slopes = _over_starts(at_node, starts, shift, weight * stretch, sloped)
        by_weights = None
        if passage.weights is not None:
            by_weights = value * (1 - share), value * share
            height = passage.weights[0] * (1 - share) + passage.weights[1] * share
            value, slopes = jax.tree.map(lambda x: x * height, (value, slopes))
        if slopes is not None:
            slopes = slopes._replace(duration=slopes.time * share, weights=by_weights)
        return _add(total, (value, slopes))

    return times.rule.fold(add, _zeros(shift, passage, sloped))


@jax.jit(static_argnums=2, inline=True)
def log_mean_and_slopes(
    passage: Passage, effort: Effort, sloped: bool
) -> tuple[Array, Passage | None]:
    if passage.width is None and passage.duration is None:
        now = instant(passage.drift, passage.variance, passage.time)
        shift = now.exponent(passage.distance)
        value, slopes = _at_point(now, passage.distance, None, now.scale(), sloped)
    else:
        # Nodes keep their shares of each range, so derivatives pass under the integral.
        starts, times, shift = place_nodes(lax.stop_gradient(passage), effort)
        if times is None:
            value, slopes = _over_starts(passage, starts, shift, 1.0, sloped)
        else:
            value, slopes = _over_times(passage, starts, times, shift, sloped)
    return shift + log(value), jax.tree.map(lambda x: x / value, slopes)


def _effort(passage: Passage, rough: bool) -> Effort:
    return EFFORT["rough" if rough else passage.time.dtype.name]


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def log_mean_density(passage: Passage, rough: bool) -> Array:
    return log_mean_and_slopes(passage, _effort(passage, rough), False)[0]


@log_mean_density.defjvp
def _derivative(
    rough: bool, primals: tuple[Passage], tangents: tuple[Passage]
) -> tuple[Array, Array]:
    log_mean, slopes = log_mean_and_slopes(*primals, _effort(*primals, rough), True)
    return log_mean, jax.tree.reduce(operator.add, jax.tree.map(operator.mul, slopes, *tangents))
