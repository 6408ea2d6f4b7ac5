"""Where to evaluate the density, for its mean over starts and over times.

Each range is first cut to where the density is not negligible beside its largest value there, so
that a far tail keeps its relative accuracy. The rule's order then follows from how much the density
can vary in what is left. scripts/fit_diffusion_orders.py derives the weights of those measures.
"""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from alba_jax.diffusion.passage import Passage
from alba_jax.diffusion.series import instant
from alba_jax.numerics.fusion import stored
from alba_jax.numerics.legendre import Legendre, legendre
from alba_jax.numerics.logspace import log

_SQUARINGS = 6


class Effort(NamedTuple):
    drop: float  # of the log density, beyond which it is negligible
    start_weights: tuple[float, ...]
    time_weights: tuple[float, ...]
    fewest: tuple[float, float] = (2, 2)  # starts and times


EFFORT = {
    "float64": Effort(20.0, (23.5, 2.3, 10.6, 2.9, 2.4), (7.4, 2.5, 2.5, 1.9)),
    "float32": Effort(13.0, (3.9, 1.0, 4.5, 1.4, 0.0), (2.3, 0.8, 0.9, 2.0)),
    "rough": Effort(9.0, (0.0,) * 5, (0.0,) * 4, fewest=(3, 6)),
}


class StartNodes(NamedTuple):
    """Evenly spaced over the shares of the width from `first` to `first + covered`."""

    rule: Legendre
    first: Array
    covered: Array
    measures: list[Array]

    def share(self, node: Array | float) -> Array:
        return self.first + self.covered * node


class TimeNodes(NamedTuple):
    """Evenly spaced in the 64th root of time, which is nearly its log, and far cheaper to undo."""

    rule: Legendre
    first: Array  # share of the duration
    origin: Array  # the time there, over the duration
    rise: Array  # of the root over the range, relative to its start
    measures: list[Array]

    def share_and_slope(self, node: Array) -> tuple[Array, Array]:
        growth = self.rise * node
        per_root = 1 / (1 + growth)
        for _ in range(_SQUARINGS):
            growth *= 2 + growth
        growth = stored(self.origin * growth)
        return self.first + growth, (self.origin + growth) * per_root * (2**_SQUARINGS * self.rise)


def place_nodes(
    passage: Passage, effort: Effort
) -> tuple[StartNodes | None, TimeNodes | None, Array]:
    """The nodes, and about the largest of the density's exponents at them."""
    starts, ends = None, [passage.distance]
    points = []
    if passage.width is not None:
        starts = _start_nodes(passage, passage.width, effort)
        shares = starts.share(starts.rule.least_node), starts.share(1 - starts.rule.least_node)
        ends = [stored(passage.distance + passage.width * share) for share in shares]
        # The likeliest start may lie between the ends.
        middle = _likeliest_time(passage, (ends[0] + ends[1]) / 2)
        points.append((jnp.clip(passage.drift * middle, *ends), middle))
    points += [(distance, _likeliest_time(passage, distance)) for distance in ends]
    heights = (instant(passage.drift, passage.variance, t).exponent(x) for x, t in points)
    times = None if passage.duration is None else _time_nodes(passage, ends[0], ends[-1], effort)
    return starts, times, stored(functools.reduce(jnp.maximum, heights))


def _rule(fewest: float, weights: tuple[float, ...], measures: list[Array]) -> Legendre:
    terms = [weight * x for weight, x in zip(weights, measures, strict=True)]
    return legendre(fewest + jnp.sqrt(sum(terms[1:], terms[0])))


def _filled(passage: Passage) -> tuple[Array, Array, Array]:
    """The variance, and the first and last times."""
    zero = jnp.zeros_like(passage.drift)
    variance, duration = (zero if x is None else x for x in (passage.variance, passage.duration))
    return variance, passage.time, passage.time + duration


def _likeliest_time(passage: Passage, distance: Array) -> Array:
    """Within the range. It is exact for the exponent below if the drift has no variance."""
    if passage.duration is None:
        return passage.time
    variance, first, last = _filled(passage)
    speed = jnp.maximum(jnp.abs(passage.drift + variance * distance) - variance * distance, 0)
    return stored(jnp.clip(distance / jnp.sqrt(math.pi**2 + speed**2), first, last))


def _start_nodes(passage: Passage, width: Array, effort: Effort) -> StartNodes:
    """At each time, the density is nearly Gaussian in the distance, and later times favour
    further starts. So the first time bounds the range from below, and the last from above."""
    drift, nearest, limits = passage.drift, passage.distance, jnp.finfo(width.dtype)
    variance, first_time, last_time = _filled(passage)
    drop, width = effort.drop, jnp.maximum(width, limits.eps**2)

    def bell(time: Array) -> tuple[Array, Array, Array]:
        """The offset of the highest point in range, and the log's slope there and curvature."""
        time = jnp.maximum(time, limits.eps**2)
        offset, curvature = jnp.clip(drift * time - nearest, 0, width), 1 / time
        curvature /= 1 + variance * time
        return offset, jnp.abs(nearest + offset - drift * time) * curvature, curvature

    def cut(time: Array, side: int) -> Array:
        offset, slope, curvature = bell(time)
        reach = 2 * drop / (slope + jnp.sqrt(slope**2 + 2 * drop * curvature))
        return jnp.clip((offset + side * (reach + limits.eps)) / width, 0, 1)

    first = cut(first_time, -1)
    covered = cut(last_time, 1) - first
    length = covered * width

    def bend(time: Array) -> Array:
        """A range that ends at this time has a rounded step among the starts that can reach it."""
        reach = jnp.abs(drift) * time + jnp.sqrt(2 * drop * time * (1 + variance * time))
        return length * jnp.clip(reach - nearest, 0, length) / jnp.maximum(time, limits.tiny)

    slope = jnp.minimum(bell(first_time)[1], bell(last_time)[1])
    measures = [
        length * jnp.abs(drift),
        length * slope,
        length * jnp.sqrt(variance),
        jnp.maximum(bend(first_time), bend(last_time)),
    ]
    # The first few nodes are needed for even a little variation.
    measures.append(jnp.sqrt(sum(measures, length)))
    return StartNodes(
        _rule(effort.fewest[0], effort.start_weights, measures), first, covered, measures
    )


def _time_nodes(passage: Passage, nearest: Array, furthest: Array, effort: Effort) -> TimeNodes:
    """The nearest start bounds the range from below, and the furthest from above."""
    _, first_time, last_time = _filled(passage)
    eps = jnp.finfo(last_time.dtype).eps
    duration = jnp.maximum(jnp.asarray(passage.duration), eps**2 * last_time)
    earliest, near_slope, _ = _time_cut(passage, nearest, -1, effort.drop)
    latest, _, curvature = _time_cut(passage, furthest, 1, effort.drop)
    skipped = earliest - first_time
    covered = jnp.where(latest < last_time, latest - first_time, duration) - skipped
    ratio = covered / earliest
    span = jnp.where(ratio < 1e-4, ratio * (1 - ratio * (0.5 - ratio / 3)), log(1 + ratio))
    measures = [span**2, span * near_slope, span**2 * curvature]
    measures.append(jnp.sqrt(sum(measures[1:], span)))
    rule = _rule(effort.fewest[1], effort.time_weights, measures)
    return TimeNodes(
        rule, skipped / duration, earliest / duration, jnp.expm1(span / 2**_SQUARINGS), measures
    )


def _time_cut(passage: Passage, distance: Array, side: int, drop: float) -> tuple[Array, ...]:
    """Where the log density has dropped; and its slope and curvature by log time at its peak.

    From a time p to a time u, the exponent falls by about (u - p) (rate - distance**2 / (u p)) / 2.
    Taking `rate` at the last bound leaves a quadratic, whose root is a tighter bound.
    """
    variance, first, last = _filled(passage)
    eps = jnp.finfo(first.dtype).eps
    peak, square = _likeliest_time(passage, distance), distance * distance
    pull = (passage.drift + variance * distance) ** 2 / (1 + variance * peak)

    def rate_at(time: Array) -> Array:
        return math.pi**2 + pull / (1 + variance * time)

    bound, onset = last if side > 0 else first, square / peak
    for _ in range(2):
        rate = rate_at(bound)
        total = rate * peak + onset
        root = jnp.hypot(rate * peak - onset, 2 * jnp.sqrt(drop * (total + drop)))
        root += total + 2 * drop
        # The margin keeps the range from rounding to nothing.
        margin = 1 + side * 50 * eps
        bound = margin * (root / (2 * rate) if side > 0 else 2 * square / root)
        bound = jnp.clip(bound, first, last)
    decay = rate_at(peak) * peak
    return bound, jnp.abs(decay - onset) / 2, (decay + onset) / 2
