"""Means of the normal tail and density over an interval, exact however far out or narrow it is.

The interval is mirrored, if need be, to put its middle above 0. It then runs from its *near* end
to its far end as r runs from 0 to 1, and the mean tail is at most 1/2. All means are in units of
phi(anchor), the density at the interval's point nearest 0, so that none underflows.

Each mean has a closed form in the two ends. These subtract nearly equal numbers when the interval
is narrow, so there the two points move inwards and the two-point Gauss rule takes over, at no
further cost. It is exact at width 0.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from alba_jax.numerics.fusion import stored
from alba_jax.numerics.logspace import exp
from alba_jax.numerics.normal import PHI_AT_ZERO, hazard_excess, magnitude

# The two Gauss-Legendre points on [0, 1].
GAUSS_NEAR = (1 - 1 / math.sqrt(3)) / 2
_GAUSS_FAR = 1 - GAUSS_NEAR


class Interval(NamedTuple):
    """Means over the mirrored interval, and the unit that they are in."""

    tail: Array  # mean Q(x)
    phi: Array  # mean phi(x)
    r_phi: Array  # mean r phi(x)
    x_phi: Array  # mean x phi(x)
    r_x_phi: Array  # mean r x phi(x)
    rr_x_phi: Array  # mean r**2 x phi(x)
    mirrored: Array
    unit: Array  # phi(anchor) / phi(0)
    log_unit: Array
    log_unit_over_origin: Array  # log(phi(anchor) / phi(origin))


def _is_narrow(width: Array, middle: Array) -> Array:
    """With d = width * (slope of log phi), the closed forms err by about eps / d**2 and the Gauss
    rule by d**3 / 500. The limits are where those meet."""
    limit = 0.003 if width.dtype == jnp.float64 else 0.2
    return width * (0.6 + jnp.abs(middle)) < limit


def _tail_and_loss(x: Array, phi: Array) -> tuple[Array, Array]:
    """Q(x) and L(x) for x >= 0, in the unit that `phi` is in."""
    excess = hazard_excess(x)
    tail = phi * (1 / (x + excess))  # XLA would merge a division with the one that stores phi
    return tail, tail * excess


def interval_means(origin: Array, gap: Array, width: Array) -> Interval:
    """Means over [origin + gap, origin + gap + width], from the normal law at two points."""
    # Stored, so that every loop rounds it alike and agrees on the mirror.
    middle = stored(origin) + stored(gap + 0.5 * width)
    mirrored = middle < 0
    tiny = jnp.finfo(width.dtype).tiny ** 0.4
    # Zero marks a narrow interval: reading one stored array is cheaper than testing in every loop.
    per_width = stored(jnp.where(_is_narrow(width, middle), 0, 1 / jnp.maximum(width, tiny)))
    narrow = per_width == 0
    inset = jnp.where(narrow, GAUSS_NEAR * width, 0)
    span = width - 2 * inset
    past_origin = gap + jnp.where(mirrored, width - inset, inset)
    near = stored(jnp.where(mirrored, -(origin + past_origin), origin + past_origin))
    far = near + span

    straddles = near < 0
    anchor = jnp.where(straddles, 0, near)
    bell = exp(-0.5 * near * near)
    phi_near = jnp.where(straddles, bell, 1)
    phi_far = exp(-0.5 * jnp.where(straddles, far, span) * (anchor + far))
    tail_far, loss_far = _tail_and_loss(far, phi_far)
    tail_near, loss_near = _tail_and_loss(magnitude(near), phi_near)
    tail_near = jnp.where(straddles, 1 / PHI_AT_ZERO - tail_near, tail_near)
    loss_near = jnp.where(straddles, loss_near - near / PHI_AT_ZERO, loss_near)

    def mean(difference: Array, at_near: Array, at_far: Array, power_of_r: int = 0) -> Array:
        """The closed form `difference / width`, or the Gauss rule on the two values."""
        near_weight, far_weight = 0.5 * GAUSS_NEAR**power_of_r, 0.5 * _GAUSS_FAR**power_of_r
        return jnp.where(
            narrow, near_weight * at_near + far_weight * at_far, difference * per_width
        )

    tail = stored(mean(loss_near - loss_far, tail_near, tail_far))
    phi = stored(mean(tail_near - tail_far, phi_near, phi_far))
    r_phi = stored(mean(tail - tail_far, phi_near, phi_far, 1))
    x_phi = near * phi_near, far * phi_far
    return Interval(
        tail=tail,
        phi=phi,
        r_phi=r_phi,
        x_phi=mean(phi_near - phi_far, *x_phi),
        r_x_phi=mean(phi - phi_far, *x_phi, 1),
        rr_x_phi=mean(2 * r_phi - phi_far, *x_phi, 2),
        mirrored=mirrored,
        unit=jnp.where(straddles, 1, bell),
        log_unit=-0.5 * anchor * anchor,
        # Factored, so that a distant origin costs no digits.
        log_unit_over_origin=stored(
            jnp.where(straddles, 0.5 * origin**2, -past_origin * (origin + 0.5 * past_origin))
        ),
    )
