"""The standard normal's upper tail Q, measured in units of its density phi.

With K(x) = phi(x) / Q(x) - x, for x >= 0 and without cancellation or underflow:

    Q / phi = 1 / (x + K)        Mills' ratio
    L / phi = K / (x + K)        L(x) = phi(x) - x Q(x), the integral of Q from x upwards
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

from alba_jax.numerics import tail_coefficients
from alba_jax.numerics.fusion import stored
from alba_jax.numerics.logspace import log, log_complement
from alba_jax.numerics.polynomial import polynomial

PHI_AT_ZERO = 1 / math.sqrt(2 * math.pi)

# Beyond this cut, `ndtri` loses the digits of a draw's small distance from the cut.
_FAR_CUT = 3.0


@jax.jit
def hazard_excess(x: Array) -> Array:
    """K(x) for x >= 0, to the precision of the dtype."""
    double = x.dtype == jnp.float64
    ratio = tail_coefficients.FLOAT64 if double else tail_coefficients.FLOAT32
    # From this x on the ratio is 1. In this unit, neither of its sides overflows.
    near, unit = jnp.minimum(x, 1e17 if double else 1e7), 2.0 ** (-500 if double else -60)
    above, below = (polynomial([unit * c for c in side], near) for side in ratio)
    return above / (below * (x + 1))


def magnitude(x: Array) -> Array:
    """|x| with slope 1 at 0, so that it agrees there with a branch on `x >= 0`."""
    return jnp.where(x >= 0, x, -x)


def _log_tails(x: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Both logs, and their derivatives."""
    hazard = magnitude(x) + hazard_excess(magnitude(x))
    smaller = PHI_AT_ZERO * jnp.exp(-0.5 * x * x) / hazard
    logs = stored(log_complement(smaller)), stored(log(PHI_AT_ZERO / hazard) - 0.5 * x * x)
    slopes = hazard * smaller / (1 - smaller), -hazard
    return (
        (jnp.where(x >= 0, *logs), jnp.where(x >= 0, *logs[::-1])),
        (jnp.where(x >= 0, slopes[0], hazard), jnp.where(x >= 0, -hazard, -slopes[0])),
    )


@jax.custom_jvp
def log_tails(x: Array) -> tuple[Array, Array]:
    """log Phi(x) and log Q(x)."""
    return _log_tails(x)[0]


@log_tails.defjvp
def _tails_derivatives(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
    logs, slopes = _log_tails(*primals)
    return logs, tuple(slope * tangents[0] for slope in slopes)


def excess_over_cut(cut: Array, tail_share: Array) -> Array:
    """The d >= 0 with Q(cut + d) = tail_share * Q(cut): a truncated normal's inverse survivor."""
    near_cut = jnp.minimum(cut, _FAR_CUT)
    near = -ndtri(tail_share * jax.scipy.special.ndtr(-near_cut)) - near_cut

    drop = -jnp.log(tail_share)
    excess = lax.cond(
        jnp.any(cut >= _FAR_CUT),
        lambda: jnp.where(cut < _FAR_CUT, near, _far_excess(jnp.maximum(cut, _FAR_CUT), drop)),
        lambda: near,
    )
    # Rounding can put a draw that lies on the cut just below it.
    return jnp.maximum(excess, jnp.finfo(cut.dtype).eps * drop)


def _far_excess(cut: Array, drop: Array) -> Array:
    """The d with log Q(cut + d) = log Q(cut) - drop, by Newton's method from within 2%."""
    hazard_at_cut = cut + hazard_excess(cut)
    excess = 2 * drop / (hazard_at_cut + jnp.sqrt(hazard_at_cut**2 + 2 * drop))
    for _ in range(3):
        hazard = cut + excess + hazard_excess(cut + excess)
        excess += (drop - excess * (cut + excess / 2) - jnp.log(hazard / hazard_at_cut)) / hazard
    return excess
