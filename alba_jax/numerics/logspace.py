"""Arithmetic on logarithms.

XLA's float64 `log` and `log1p` call the C library one element at a time, which also stops the
loop around them from being vectorised. These use log(y) = 2 atanh((y - 1) / (y + 1)) instead. Its
float64 `exp` divides, and takes twice as long as a polynomial.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from alba_jax.numerics.fusion import kept_apart, max_leading, stored, sum_leading
from alba_jax.numerics.polynomial import economised, polynomial

_LOG_2 = math.log(2)
_ROOT_HALF = math.sqrt(0.5)
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_BITS_OF_2_TO_52 = 0x4330000000000000
# The first has 20 trailing zero bits, so its product with an exponent is exact.
_LOG_2_PARTS = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_LEAST_EXPONENT = -708.0
_ATANH = {
    dtype: economised([2 / (2 * power + 1) for power in range(12)], (0, 0.172**2), terms)
    for dtype, terms in (("float64", 8), ("float32", 4))
}
_EXPM1 = economised([1 / math.factorial(n) for n in range(1, 16)], (-0.347, 0.347), 12)


def _twice_atanh(z: Array) -> Array:
    """Exact to the dtype for |z| <= 0.172, which is y within a factor sqrt(2)."""
    return z * polynomial(_ATANH[z.dtype.name], z * z)


@jax.custom_jvp
def log(x: Array) -> Array:
    """`jnp.log`, vectorised in float64 too."""
    if x.dtype != jnp.float64:
        return jnp.log(x)
    bits = lax.bitcast_convert_type(x, jnp.int64)
    biased_exponent = (bits + ((1023 << 52) - _ROOT_HALF_BITS)) >> 52
    mantissa = lax.bitcast_convert_type(bits - ((biased_exponent - 1023) << 52), x.dtype)
    # Most processors cannot convert a vector of 64-bit integers, so the bits go through 2**52.
    exponent = lax.bitcast_convert_type(biased_exponent | _BITS_OF_2_TO_52, x.dtype) - (
        2.0**52 + 1023
    )
    finite = exponent * _LOG_2 + _twice_atanh((mantissa - 1) / (mantissa + 1))
    return jnp.where(x > 0, jnp.where(x < jnp.inf, finite, x), jnp.where(x == 0, -jnp.inf, jnp.nan))


log.defjvps(lambda tangent, _, x: tangent / x)


def _exp_parts(x: Array) -> tuple[Array, Array]:
    """2**k and exp(r) - 1, where x = k log(2) + r and |r| <= log(2) / 2."""
    k = lax.round(x * (1 / _LOG_2), lax.RoundingMethod.TO_NEAREST_EVEN)
    r = x - k * _LOG_2_PARTS[0] - k * _LOG_2_PARTS[1]
    bits = lax.bitcast_convert_type(k + (2.0**52 + 1023), jnp.int64) << 52
    growth = r * polynomial(_EXPM1, r)
    return lax.bitcast_convert_type(bits, x.dtype), growth


@jax.custom_jvp
def exp(x: Array) -> Array:
    """`jnp.exp`, for x up to 709."""
    if x.dtype != jnp.float64:
        return jnp.exp(x)
    power, growth = _exp_parts(x)
    return stored(jnp.where(x < _LEAST_EXPONENT, 0, power * (1 + growth)))


exp.defjvps(lambda tangent, value, _: tangent * value)


@jax.custom_jvp
def expm1(x: Array) -> Array:
    """`jnp.expm1`, for x up to 709."""
    if x.dtype != jnp.float64:
        return jnp.expm1(x)
    power, growth = _exp_parts(x)
    return stored(jnp.where(x < _LEAST_EXPONENT, -1, (power - 1) + power * growth))


expm1.defjvps(lambda tangent, _, x: tangent * exp(x))


def log_complement(p: Array) -> Array:
    """log(1 - p) for 0 <= p <= 0.6, with full relative precision however small p is."""
    doubled = p > 1 - _ROOT_HALF
    z = jnp.where(doubled, 1 - 2 * p, -p) / jnp.where(doubled, 3 - 2 * p, 2 - p)
    return _twice_atanh(z) - jnp.where(doubled, _LOG_2, 0).astype(p.dtype)


def log_one_minus(p: Array) -> Array:
    """The same for any p below 1."""
    small = p < 0.5
    return jnp.where(small, log_complement(p), log(1 - p))


def weighted_sum(logs: Array, counts: Array | None) -> Array:
    """log of prod(exp(logs) ** counts) over axis 0. A count of 0 cancels even -inf."""
    if counts is not None:
        logs = jnp.where(counts > 0, logs, 0)
        logs = logs if counts.dtype == bool else logs * counts.astype(logs.dtype)
    return stored(sum_leading(logs))


def log_sum_exp(logs: Array, counts: Array | None = None) -> Array:
    """log of sum(counts * exp(logs)) over axis 0; -inf, with derivative 0, for an empty sum."""
    if counts is not None:
        logs = jnp.where(counts > 0, logs, -jnp.inf)
    largest = lax.stop_gradient(max_leading(logs))
    empty = largest == -jnp.inf
    shift = stored(jnp.where(empty, 0, largest))
    terms = exp(logs - shift)
    if counts is not None and counts.dtype != bool:
        terms = terms * counts.astype(terms.dtype)
    total = stored(sum_leading(terms))
    return kept_apart(jnp.where(empty, -jnp.inf, shift + log(jnp.where(empty, 1, total))))
