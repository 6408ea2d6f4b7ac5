"""The Wald law's log density, log CDF and log survivor over a range of starts, with derivatives.

In units of the noise so far, let c be the drift's travel and y the distance to the threshold. Then

    CDF = Q(y - c) + T,    survivor = Phi(y - c) - T,    t * density = y phi(y - c),

with T = exp(2 c y) Q(y + c), are averaged over y from `gap` to `gap + width`. Each mean is a
difference of antiderivatives at the two ends or, where the range is narrow, a Hermite rule on the
values and derivatives there. Of CDF and survivor, only the one that can be very small is computed.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from alba_jax.accumulators.finishing_time import Logs
from alba_jax.numerics.fusion import kept_apart, spread, stored, sum_leading
from alba_jax.numerics.logspace import log, log_one_minus
from alba_jax.numerics.normal import PHI_AT_ZERO, hazard_excess, magnitude


class _Limits(NamedTuple):
    """Below each, a series or rule errs less than the subtraction that it replaces."""

    narrow: float  # the width, times the log's slope
    close: float  # half the distance between two tails
    late: float  # y, times the log's slope
    far: float  # above this one, a continued fraction does


def _limits(x: Array) -> _Limits:
    return _Limits(0.02, 0.01, 1e-3, 50) if x.dtype == jnp.float64 else _Limits(0.6, 0.17, 0.05, 9)


class _Curve(NamedTuple):
    """A function of y at both ends, along axis 0: its antiderivative, value and derivatives."""

    area: Array
    value: Array
    slope: Array


class _Integrand(NamedTuple):
    curve: _Curve
    curvature: Array
    by_travel: _Curve  # its derivative by c


class _Moments(NamedTuple):
    """Integrals of (x - point)**n phi(x) upwards from a point. Each falls at about the next."""

    tail: Array
    first: Array
    second: Array
    third: Array


def _moments(point: Array, tail: Array, first: Array) -> _Moments:
    second = tail - point * first
    return _Moments(tail, first, second, 2 * first - point * second)


def _tail_drop(lower: _Moments, upper: _Moments, half: Array) -> tuple[Array, Array, Array]:
    """The fall of Mills' ratio for each unit between two points `2 * half` apart; where they are
    close; and there, its derivative by `half`."""
    close = half < _limits(half).close
    by_half = (lower.second - upper.second) * 0.2 - half * (lower.third + upper.third) * (1 / 30)
    drop = jnp.where(
        close, (lower.first + upper.first) / 2 - half * by_half, lower.tail - upper.tail
    )
    return drop / jnp.where(close, 1, 2 * half), close, by_half


def _second_moment(point: Array, moments: _Moments) -> Array:
    """Without the cancellation that a distant point brings."""
    far = point > _limits(point).far
    per_square = 1 / jnp.where(far, point, 1) ** 2
    fraction = (2 + per_square * (30 + 48 * per_square)) / (1 + per_square * (18 + 57 * per_square))
    return jnp.where(far, moments.first * fraction * point * per_square, moments.second)


def _late_survivor(c: Array, y: Array, phi: Array, slope: Array, curvature: Array) -> Array:
    """It is 0 at y = 0, so a Taylor series from y back to there gives it."""
    # Each is y**n times the n-th derivative.
    first, second, lead, source = y * slope, y * y * curvature, y * (y - c), 2 * y * y * (y * phi)
    third = 2 * c * y * second + source * (lead - 1)
    fourth = 2 * c * y * third + source * (2 * lead + y * y - lead * lead)
    return first - second / 2 + third * (1 / 6) - fourth * (1 / 24)


def _integrands(c: Array, y: Array, mirrored: Array, late: Array) -> tuple[_Integrand, _Integrand]:
    """The density, and the survivor where `mirrored | late` or else the CDF; in `_Range.units`."""
    speed, forward = magnitude(c), c >= 0
    point, image = stored(jnp.where(mirrored, speed - y, y - speed)), y + speed
    inside = point < 0
    phi = stored(jnp.exp(-0.5 * jnp.where(inside, point * point, 0)))
    excess, image_excess = hazard_excess(magnitude(point)), hazard_excess(image)
    tail, image_mills = phi / (magnitude(point) + excess), 1 / (image + image_excess)
    first = stored(jnp.where(inside, tail * excess - point / PHI_AT_ZERO, tail * excess))
    direct = _moments(point, stored(jnp.where(inside, 1 / PHI_AT_ZERO - tail, tail)), first)
    reflected = _moments(image, phi * image_mills, phi * image_mills * image_excess)
    drop, close, drop_by_half = _tail_drop(direct, reflected, jnp.where(mirrored, y, speed))

    # A negative drift exchanges the parts that the two tails play.
    height, x = jnp.where(forward, phi, 1), y - c
    mass = jnp.where(forward, jnp.where(mirrored, direct.tail, -direct.tail), -image_mills)
    area = y * mass - jnp.where(forward, direct.first, image_mills * image_excess)
    value, slope, bend = y * height, (1 - y * x) * height, ((y * x - 2) * x - y) * height
    by_travel = _Curve(mass - value, height - slope, -x * height - bend)
    density = _Integrand(_Curve(area, value, slope), bend, by_travel)

    both, term = (
        direct.tail + reflected.tail,
        stored(jnp.where(forward, reflected.tail, direct.tail)),
    )
    rise = stored(2 * jnp.where(forward, reflected.first + y * term, phi + speed * term))
    bend, per_c = 2 * (c * rise - y * phi), 1 / jnp.where(speed < _limits(c).close / 2, 1, c)
    cdf_area = -drop - jnp.where(forward, direct.first, reflected.first)
    cdf_area_by_travel = -jnp.where(forward, direct.tail, reflected.tail) - jnp.where(
        close,
        x * drop + jnp.where(forward, drop_by_half, -drop_by_half),
        (phi - y * term - drop) * per_c,
    )
    survivor_area = (y * (direct.first + drop) - _second_moment(point, direct)) * per_c
    survivor_area_by_travel = (direct.first + (0.5 * per_c - y) * both) * per_c
    value = jnp.where(late, _late_survivor(c, y, phi, rise, bend), both)
    value = stored(jnp.where(mirrored, 2 * y * drop, value))
    sign = jnp.where(mirrored | late, 1.0, -1.0)
    by_travel = _Curve(
        kept_apart(jnp.where(mirrored, survivor_area_by_travel, cdf_area_by_travel)),
        -2 * sign * y * term,
        -2 * sign * (term + y * (2 * c * term - phi)),
    )
    area = kept_apart(jnp.where(mirrored, survivor_area, cdf_area))
    return density, _Integrand(_Curve(area, value, sign * rise), sign * bend, by_travel)


class _Range(NamedTuple):
    side: Array  # along axis 0: -1 at its low end, and 1 at its high one
    width: Array
    per_width: Array  # 0 marks a narrow range, as in `interval_means`
    mirrored: Array

    def units(
        self, near: Array, log_gain: tuple[Array | float, Array | float]
    ) -> tuple[Array, Array]:
        """An end's unit is phi(max(point, 0)), times a gain. Returns the log of the larger one, at
        the point `near`, and both over that. `log_gain` is there, and its change to the other."""
        anchor, far = jnp.where(near < 0, 0, near), near + self.width
        fall = jnp.where(near < 0, jnp.where(far < 0, 0, far), self.width) * (anchor + far)
        ratio = stored(jnp.exp(log_gain[1] - 0.5 * fall))
        is_far = (self.side > 0) != self.mirrored
        return log_gain[0] - 0.5 * anchor * anchor, stored(jnp.where(is_far, ratio, 1))

    def mean(self, of: _Integrand, units: Array) -> tuple[Array, list[Array]]:
        """The mean, and its log's derivatives by the travel, the gap and the width."""
        (area, value, slope), side, width = of.curve, self.side, self.width

        def total(difference: Array, rule: Array) -> Array:
            terms = jnp.where(self.per_width == 0, rule, side * self.per_width * difference)
            return sum_leading(kept_apart(units * terms))

        def cubic(curve: _Curve) -> Array:
            return total(curve.area, curve.value / 2 - side * (1 / 12) * width * curve.slope)

        quintic = value / 2 + width * (width * of.curvature * (1 / 120) - side * 0.1 * slope)
        mean = stored(total(area, quintic))
        tilted = (0.25 + side / 10) * slope - (1 + 5 * side) / 120 * width * of.curvature
        by_width = total(jnp.where(side > 0, value, 0), tilted) - mean * self.per_width
        slopes = cubic(of.by_travel), cubic(_Curve(value, slope, of.curvature)), by_width
        return mean, [x / mean for x in slopes]


class _Evaluation(NamedTuple):
    logs: Logs
    is_survivor: Array
    tail: Array
    density_slopes: list[Array]
    tail_slopes: list[Array]


@jax.jit(inline=True)
def _evaluate(c: Array, gap: Array, width: Array, per_time: Array) -> _Evaluation:
    c, gap, width = stored(c), stored(gap), stored(width)
    limits, middle, against = _limits(c), gap + 0.5 * width, jnp.where(c < 0, c, 0)
    mirrored, steepness = middle < c, 1 + jnp.abs(middle - c) - against
    late, narrow = (gap + width) * steepness < limits.late, width * steepness < limits.narrow
    side = np.array([-1, 1], c.dtype).reshape((2,) + (1,) * mirrored.ndim)
    per_width = jnp.where(narrow, 0, 1) / jnp.where(narrow, 1, width)
    ends = _Range(jnp.asarray(side), width, per_width, mirrored)
    of_density, of_tail = _integrands(
        c, stored(jnp.where(side > 0, gap + width, gap)), mirrored, late
    )

    near = jnp.where(mirrored, c - gap - width, gap - c)
    log_unit, units = ends.units(near, (0.0, 0.0))
    density, density_slopes = ends.mean(of_density, units)
    log_pdf = stored(log_unit + log(PHI_AT_ZERO * density * per_time))

    near = jnp.where(c < 0, gap + c, near)
    log_unit, units = ends.units(near, (2 * against * gap, 2 * against * width))
    mantissa, tail_slopes = ends.mean(of_tail, units)
    log_tail = stored(log_unit + log(PHI_AT_ZERO * mantissa))
    tail, is_survivor = stored(jnp.exp(log_tail)), mirrored | late
    log_rest = stored(log_one_minus(tail))
    logs = Logs(
        pdf=log_pdf,
        cdf=jnp.where(is_survivor, log_rest, log_tail),
        sf=jnp.where(is_survivor, log_tail, log_rest),
    )
    return _Evaluation(logs, is_survivor, tail, density_slopes, tail_slopes)


@jax.custom_jvp
def wald_logs(travel: Array, gap: Array, width: Array, per_time: Array) -> Logs:
    """The three logs, from the standardised parameters above and `per_time` = 1 / t."""
    return _evaluate(travel, gap, width, per_time).logs


@wald_logs.defjvp
def _derivatives(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Logs, Logs]:
    logs, is_survivor, tail, density_slopes, tail_slopes = _evaluate(*primals)
    moves = [spread(tangent, tail) for tangent in tangents[:3]]

    def change(slopes: list[Array]) -> Array:
        return slopes[0] * moves[0] + slopes[1] * moves[1] + slopes[2] * moves[2]

    d_tail, odds = stored(change(tail_slopes), tail), tail / (tail - 1)
    return logs, Logs(
        pdf=stored(change(density_slopes) + spread(tangents[3] / primals[3], tail), tail),
        cdf=jnp.where(is_survivor, odds, 1) * d_tail,
        sf=jnp.where(is_survivor, 1, odds) * d_tail,
    )
