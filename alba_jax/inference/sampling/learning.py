"""Improve the surrogate from a window of warm-up draws."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular
from numpy.typing import NDArray

from alba_jax.distributions.box import Links
from alba_jax.inference.sampling.target import Target
from alba_jax.inference.sampling.transport import (
    Surrogate,
    Tangent,
    Transported,
    diagonal_matrices,
    natural_change,
    split,
)

Floats = NDArray[np.float64]

_WIDE = 0.3  # sd of the log of a slope
_WEIGHT_OF_OLD_CURVATURE = 3  # in draws


class Lesson(NamedTuple):
    """What one draw tells. `gradient` is the log likelihood's, by the `linked` values."""

    linked: Any
    gradient: Any
    precision: Any  # the diagonal of the group's
    mu_position: Any
    mu: Any


def lesson(target: Target, surrogate: Surrogate, moved: Transported, energy_slope: Array) -> Lesson:
    """Undo the chain rule on `energy_slope`, the gradient that a sampler has by the residuals."""
    mu, spread, subjects = moved.position
    linked, group = target.box.centre + target.box.knee * subjects, target.group(mu, spread)
    slope, turn = jax.jvp(
        lambda steps: natural_change(target.hierarchy.links, surrogate.centre, steps)[1],
        (linked - surrogate.centre,),
        (jnp.ones_like(linked),),
    )
    jacobian = moved.on_natural * slope[:, None] + diagonal_matrices(moved.on_linked)
    by_residuals = -split(target, energy_slope).subjects[..., None]
    by_pull = solve_triangular(moved.factors, by_residuals, lower=True, trans="T")
    of_volume = -turn * jnp.linalg.diagonal(jnp.linalg.solve(jacobian, moved.on_natural))
    of_group = (target.hierarchy.loadings @ group.mu - linked) @ moved.precision
    gradient = (jacobian * by_pull).sum(-2) - of_volume - of_group
    return Lesson(linked, gradient, jnp.diag(moved.precision), mu, group.mu)


def refit(old: Surrogate, links: Links, lessons: Lesson) -> Surrogate:
    """Regress each subject's gradients on its values, over draws along axis 0.

    That gives the posterior's average curvature, which serves better than that at any one point.
    """
    centre, gradients = lessons.linked.mean(0), lessons.gradient
    # Centred where the slope is the mean slope, so that linear algebra about it holds on average.
    slopes = np.asarray(natural_change(links, centre, lessons.linked - centre)[1])
    logs, steps = np.log(slopes), lessons.linked - centre
    centre = centre + np.log(slopes.mean(0)) * (logs * steps).sum(0) / ((logs**2).sum(0) + 1e-9)
    changes = np.asarray(natural_change(links, centre, lessons.linked - centre)[0])
    stretch = np.asarray(natural_change(links, old.centre, centre - old.centre)[1])
    old_curvature = old.curvature * outer(stretch)

    # In coordinates that the old surrogate makes standard, so that it can steady a short window.
    precision = np.median(lessons.precision, 0)
    factors = np.linalg.cholesky(old_curvature + np.diag(precision))
    whiten = np.linalg.inv(factors)
    moves = factors.mT @ (changes - changes.mean(0)).transpose(1, 2, 0)
    turns = whiten @ gradients.transpose(1, 2, 0)
    curvature = np.linalg.solve(
        moves @ moves.mT + _WEIGHT_OF_OLD_CURVATURE * np.eye(moves.shape[1]),
        _WEIGHT_OF_OLD_CURVATURE * whiten @ old_curvature @ whiten.mT - moves @ turns.mT,
    )
    # Where a wide posterior reaches towards 0, only the group's precision is left to hold it, and
    # the transport would crowd that tail. This much curvature on the linked scale keeps it open.
    on_linked = np.maximum(np.sqrt(precision / (whiten**2).sum(1)) - precision, 0)
    on_linked *= -np.expm1(-logs.var(0) / _WIDE**2)
    diagonal = diagonal_matrices(on_linked)
    on_natural = never_negative((curvature + curvature.mT) / 2 - whiten @ diagonal @ whiten.mT)
    on_natural = factors @ on_natural @ factors.mT
    curvature = on_natural + diagonal
    gradient = gradients.mean(0) + (on_natural @ changes.mean(0)[..., None])[..., 0]
    gradient += on_linked * (lessons.linked.mean(0) - centre)
    mu_slope = np.copysign(lessons.mu.std(0) / lessons.mu_position.std(0), old.mu.slope)
    mu = Tangent(lessons.mu_position.mean(0), lessons.mu.mean(0), mu_slope)
    return old._replace(
        centre=centre, gradient=gradient, curvature=curvature, on_linked=on_linked, mu=mu
    )


def outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


def never_negative(curvature: Floats) -> Floats:
    """The nearest positive semi-definite matrices."""
    sizes, directions = np.linalg.eigh(curvature)
    return (directions * np.maximum(sizes, 0)[..., None, :]) @ directions.mT
