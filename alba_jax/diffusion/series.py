"""The density of first reaching one boundary at a given time, from a given distance.

With w the distance, u the time, and a drift towards that boundary that is normal over trials,

    density = g(u, w) * exp((variance w**2 + 2 drift w - drift**2 u) / (2 spread)) / sqrt(spread)

where spread = 1 + variance u. The density g without drift has two series (Feller, 1968):

    early:  sum over all k of x exp(-x**2 / (2 u)) / sqrt(2 pi u**3),   x = w + 2 k
    late:   sum over k > 0 of pi k sin(k pi w) exp(-k**2 pi**2 u / 2)

The first term's exponent is kept apart, so that nothing underflows.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from alba_jax.numerics.fusion import stored
from alba_jax.numerics.logspace import exp
from alba_jax.numerics.normal import PHI_AT_ZERO
from alba_jax.numerics.polynomial import polynomial

SLOWEST_DECAY = math.pi**2 / 2

# Here five early terms and four late ones both reach 1e-14.
_SWITCH = 0.3


class Slopes(NamedTuple):
    """Derivatives of a density, in its own unit."""

    drift: Array
    variance: Array
    distance: Array
    time: Array


class _Series(NamedTuple):
    """g and its derivatives, in units of its first term's exponential and constant."""

    value: Array
    by_distance: Array
    by_time: Array


class Instant(NamedTuple):
    """All that does not depend on the distance. `variance` is None if the drift has none."""

    drift: Array
    variance: Array | None
    time: Array
    per_time: Array
    per_spread: Array | float
    base: Array  # of which later terms are powers
    coefficients: tuple[Array, ...]  # of the exponent, as a polynomial in the distance

    @property
    def early(self) -> Array:
        return self.time < _SWITCH

    def scale(self) -> Array:
        """The density is `scale * mantissa * exp(exponent)`."""
        root = jnp.sqrt(jnp.where(self.early, self.per_time, 1) * self.per_spread)
        return root * jnp.where(self.early, PHI_AT_ZERO * self.per_time, math.pi)

    def exponent(self, distance: Array) -> Array:
        constant, linear, quadratic = self.coefficients
        return constant + distance * (linear + distance * quadratic)

    def shifted(self, shift: Array) -> "Instant":
        """With that much taken from its exponent, and made ready for many distances."""
        constant, *others = self.coefficients
        return self._replace(coefficients=tuple(map(stored, (constant - shift, *others))))

    def mantissa(self, distance: Array, unit: Array | float = 1.0) -> tuple[Array, Slopes]:
        """Times `unit`; and the density's derivatives on the same scale."""
        pairs = zip(self._early_series(distance), self._late_series(distance), strict=True)
        value, by_distance, by_time = (unit * jnp.where(self.early, *pair) for pair in pairs)
        value = stored(value)
        lead = (distance - self.drift * self.time) * self.per_spread
        # The mean and variance of the drift, given this passage.
        mean, variance = self.drift, jnp.zeros((), value.dtype)
        if self.variance is not None:
            mean, variance = mean + self.variance * lead, self.variance * self.per_spread
        return value, Slopes(
            drift=value * lead,
            variance=0.5 * value * (lead * lead - self.time * self.per_spread),
            distance=stored(by_distance + value * mean),
            time=stored(by_time - 0.5 * value * (mean * mean + variance)),
        )

    def _early_series(self, distance: Array) -> _Series:
        base, per_time = self.base, self.per_time
        behind = exp(2 * (distance - 1) * per_time)
        ahead = base * base / jnp.maximum(behind, jnp.finfo(base.dtype).tiny ** 0.45)
        weights = {-2: behind, 2: ahead, -4: (behind * base) ** 2, 4: (ahead * base) ** 2}
        count, squares = jnp.ones_like(behind), distance * distance
        value, cubes = distance, squares * distance
        for offset, weight in weights.items():
            image = distance + offset
            term = image * weight
            count, value = count + weight, value + term
            squares, cubes = squares + term * image, cubes + term * image * image
        by_time = 0.5 * per_time * (cubes * per_time - 3 * value)
        return _Series(value, count - squares * per_time, by_time)

    def _late_series(self, distance: Array) -> _Series:
        sine = stored(_sin_pi(jnp.where(distance < 0.5, distance, 1 - distance)))
        cosine = stored(_sin_pi(0.5 - distance))
        # sin(k x) / sin(x) and cos(k x) obey one recurrence.
        ratios, cosines = [jnp.ones_like(cosine), 2 * cosine], [cosine, 2 * cosine * cosine - 1]
        for terms in (ratios, cosines, ratios, cosines):
            terms.append(2 * cosine * terms[-1] - terms[-2])

        def total(power: int, terms: list[Array]) -> Array:
            return terms[0] + sum(
                k**power * self.base ** (k * k - 1) * terms[k - 1] for k in (2, 3, 4)
            )

        by_time = -SLOWEST_DECAY * sine * total(3, ratios)
        return _Series(sine * total(1, ratios), math.pi * total(2, cosines), by_time)


def instant(drift: Array, variance: Array | None, time: Array) -> Instant:
    per_time = 1 / time
    per_spread = 1.0 if variance is None else 1 / (1 + variance * time)
    early = time < _SWITCH
    base = exp(jnp.where(early, -2 * per_time, -SLOWEST_DECAY * time))
    coefficients = (
        -time * (0.5 * per_spread * drift * drift + jnp.where(early, 0, SLOWEST_DECAY)),
        per_spread * drift,
        0.5 * per_spread * jnp.where(early, -per_time, 0 if variance is None else variance),
    )
    return Instant(drift, variance, time, per_time, per_spread, base, coefficients)


def _sin_pi(x: Array) -> Array:
    """sin(pi x) for |x| <= 1/2, by its Taylor series. XLA does not vectorise `sin`."""
    powers = range(1, 21 if x.dtype == jnp.float64 else 13, 2)
    taylor = [(-1) ** (n // 2) * math.pi**n / math.factorial(n) for n in powers]
    return x * polynomial(taylor, x * x)
