"""The ballistic accumulator's log density, log CDF and log survivor, with their derivatives.

Measure drifts as standard scores x. A drift of zero is at z0 = -v / sv. To have finished by time
t, the accumulator needs x above a point that is uniform, like its start, on [lo, hi]:

    lo = z0 + gap,    gap = B / (t sv)
    hi = lo + width,  width = A / (t sv)

So, before truncation, and with means taken over that interval,

    CDF = mean Q(x),    survivor = mean Phi(x),    t * density = mean (x - z0) phi(x).

Truncation takes Phi(z0) from the survivor and divides all three by Q(z0). Only the smaller of CDF
and survivor is computed, as a mantissa and an exponent; the larger is one minus it.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from alba_jax.accumulators.finishing_time import Logs
from alba_jax.numerics.fusion import spread, stored
from alba_jax.numerics.logspace import exp, log, log_complement
from alba_jax.numerics.normal import PHI_AT_ZERO, hazard_excess, magnitude
from alba_jax.numerics.normal_means import Interval, interval_means


class _Scale(NamedTuple):
    """A mean times `factor * exp(exponent)` is a probability."""

    factor: Array | float
    exponent: Array
    log_by_z0: Array | float  # derivative of the log of the truncation's 1 / Q(z0)


class _Smaller(NamedTuple):
    """The smaller of CDF and survivor."""

    is_survivor: Array
    value: Array
    log: Array
    log_by_mean: Array  # derivative of `log` by mean Phi(x)
    log_by_z0: Array


def _untruncated(interval: Interval) -> tuple[_Scale, _Smaller]:
    mantissa = PHI_AT_ZERO * interval.tail
    log_by_mean = jnp.where(interval.mirrored, 1, -1) / interval.tail
    return _Scale(PHI_AT_ZERO, interval.log_unit, 0.0), _Smaller(
        is_survivor=interval.mirrored,
        value=mantissa * interval.unit,
        log=interval.log_unit + log(mantissa),
        log_by_mean=log_by_mean,
        log_by_z0=log_by_mean * interval.phi,
    )


def _truncated(interval: Interval, z0: Array, gap: Array, width: Array) -> tuple[_Scale, _Smaller]:
    mirrored = interval.mirrored
    # With a negative mean drift, Q(z0) may underflow, so it goes in units of phi(z0).
    negative = z0 >= 0
    mills = 1 / (magnitude(z0) + hazard_excess(magnitude(z0)))
    bell = exp(-0.5 * z0 * z0)
    factor = 1 / jnp.where(negative, mills, 1 / PHI_AT_ZERO - bell * mills)
    hazard = factor * jnp.where(negative, 1, bell)  # phi(z0) / Q(z0)
    # The smaller of phi(z0) and phi(anchor) over the larger, wherever it is used.
    log_ratio = interval.log_unit_over_origin
    ratio = exp(-magnitude(jnp.where(mirrored, log_ratio, -log_ratio)))
    exponent = jnp.where(negative, log_ratio, interval.log_unit)
    unit = jnp.where(negative, ratio, interval.unit)

    # Truncation can lift the CDF above 1/2 though the mean tail is below it. The survivor is then
    # not exponentially small, and needs no exponent.
    cdf = stored(jnp.where(mirrored, 0, factor * unit * interval.tail))
    lifted = cdf > 0.5
    is_survivor = mirrored | lifted
    at_z0 = jnp.where(mirrored, factor * ratio, hazard)  # the hazard, in the mantissa's unit
    late, series, series_by_z0 = _late_survivor(z0, gap, width)
    subtracted = jnp.where(mirrored, at_z0 * mills, 0)
    mantissa = jnp.where(lifted, 1 - cdf, factor * interval.tail - subtracted)
    mantissa = stored(jnp.where(late, at_z0 * series, mantissa))
    value = stored(jnp.where(lifted, mantissa, mantissa * unit))

    log_by_mean = jnp.where(is_survivor, factor, -factor) * jnp.where(lifted, unit, 1) / mantissa
    by_cut = at_z0 * jnp.where(late, series_by_z0, value - 1) / mantissa
    by_interval = jnp.where(late, hazard - z0, log_by_mean * interval.phi)
    return _Scale(factor, exponent, hazard), _Smaller(
        is_survivor=is_survivor,
        value=value,
        log=jnp.where(lifted, 0, exponent) + log(mantissa),
        log_by_mean=log_by_mean,
        log_by_z0=by_interval + jnp.where(is_survivor, by_cut, hazard),
    )


def _late_survivor(z0: Array, gap: Array, width: Array) -> tuple[Array, Array, Array]:
    """Mean (Phi(x) - Phi(z0)) / phi(z0) as a series, for an interval that has closed in on z0.

    phi(z0 + u) / phi(z0) is the sum of c_n u**n, with c_n = (-1)**n He_n(z0) / n!. Returns where
    the series applies (its first omitted term is then below the subtraction's rounding error),
    its value, and its derivative by z0.
    """
    limit, terms = (0.02, 5) if gap.dtype == jnp.float64 else (0.2, 4)
    late = (gap + width) * (1 + jnp.abs(z0)) < limit
    lo, hi = jnp.where(late, gap, 0), jnp.where(late, gap + width, 0)
    previous, coefficient = jnp.zeros_like(z0), jnp.ones_like(z0)
    lo_power, power_sum = lo, lo + hi  # power_sum / (n + 2) is the mean of u**(n + 1)
    value = by_z0 = jnp.zeros_like(z0)
    for n in range(terms):
        weight = 1 / ((n + 1) * (n + 2))
        value += coefficient * weight * power_sum
        by_z0 -= previous * weight * power_sum
        previous, coefficient = coefficient, (z0 * coefficient + previous) * (-1 / (n + 1))
        lo_power *= lo
        power_sum = power_sum * hi + lo_power
    return late, value, by_z0


class _Evaluation(NamedTuple):
    logs: Logs
    interval: Interval
    scale: _Scale
    smaller: _Smaller
    density: Array  # mean (x - z0) phi(x)
    near: Array  # x - z0 is near + rise * r
    rise: Array


@jax.jit(static_argnums=0, inline=True)
def _evaluate(truncated: bool, z0: Array, gap: Array, width: Array, per_time: Array) -> _Evaluation:
    interval = interval_means(z0, gap, width)
    scale, smaller = _truncated(interval, z0, gap, width) if truncated else _untruncated(interval)
    near = jnp.where(interval.mirrored, gap + width, gap)
    rise = jnp.where(interval.mirrored, -width, width)
    density = stored(near * interval.phi + rise * interval.r_phi)
    log_smaller, log_larger = stored(smaller.log), stored(log_complement(smaller.value))
    logs = Logs(
        pdf=stored(scale.exponent + log(scale.factor * density * per_time)),
        cdf=jnp.where(smaller.is_survivor, log_larger, log_smaller),
        sf=jnp.where(smaller.is_survivor, log_smaller, log_larger),
    )
    return _Evaluation(logs, interval, scale, smaller, density, near, rise)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def ballistic_logs(truncated: bool, z0: Array, gap: Array, width: Array, per_time: Array) -> Logs:
    """The three logs, from the standardised parameters above and `per_time` = 1 / t."""
    return _evaluate(truncated, z0, gap, width, per_time).logs


@ballistic_logs.defjvp
def _derivatives(
    truncated: bool, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Logs, Logs]:
    """Derivatives of means are means too, so they need no further tail or exponential."""
    logs, interval, scale, smaller, density, near, rise = _evaluate(truncated, *primals)
    mirrored, like = interval.mirrored, density
    d_z0, d_gap, d_width = (spread(tangent, like) for tangent in tangents[:3])
    d_log_per_time = spread(tangents[3] / primals[3], like)

    # A change of width moves x by s, which is r, or 1 - r where the interval is mirrored.
    s_phi = jnp.where(mirrored, interval.phi - interval.r_phi, interval.r_phi)
    d_mean = interval.phi * d_gap + s_phi * d_width
    d_smaller = smaller.log_by_mean * d_mean + smaller.log_by_z0 * d_z0
    d_smaller = stored(d_smaller, like)
    odds = smaller.value / (smaller.value - 1)

    slope = stored(near * interval.x_phi + rise * interval.r_x_phi)  # mean (x - z0) |x| phi(x)
    r_slope = near * interval.r_x_phi + rise * interval.rr_x_phi
    d_density = (
        d_mean
        + jnp.where(mirrored, slope, -slope) * (d_z0 + d_gap)
        + jnp.where(mirrored, slope - r_slope, -r_slope) * d_width
    )
    return logs, Logs(
        pdf=stored(d_density / density + scale.log_by_z0 * d_z0 + d_log_per_time, like),
        cdf=jnp.where(smaller.is_survivor, odds, 1) * d_smaller,
        sf=jnp.where(smaller.is_survivor, 1, odds) * d_smaller,
    )
