"""Improve the surrogate from a window of warm-up draws."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from alba_jax.inference.sampling.target import Target
from alba_jax.inference.sampling.transport import (
    Frame,
    Surrogate,
    Transported,
    diagonal_matrices,
    natural_change,
    split,
)
from alba_jax.model.box import Links
from alba_jax.numerics.batch import Floats

# Ridges are straightest in about this power of the natural values. A wide posterior reaches towards
# its bound, where the likelihood is smooth only in the natural value itself.
USUAL_POWER = 0.6
_WIDE = 0.5  # posterior sd on the linked scale
_WEIGHT_OF_OLD_CURVATURE = 3  # in draws


class Lesson(NamedTuple):
    """What one draw tells. `gradient` is the log likelihood's, by the `linked` values."""

    linked: Any
    gradient: Any
    precision: Any  # the diagonal of the group's
    mu: Any


def lesson(target: Target, surrogate: Surrogate, moved: Transported, energy_slope: Array) -> Lesson:
    """Undo the chain rule on `energy_slope`, the gradient that a sampler has by the residuals."""
    mu, spread, subjects = moved.position
    linked, group = target.box.unclipped(subjects), target.group(mu, spread)
    slope, turn = jax.jvp(
        lambda steps: natural_change(target.hierarchy.links, surrogate.frame, steps)[1],
        (linked - surrogate.frame.centre,),
        (jnp.ones_like(linked),),
    )
    jacobian = moved.on_natural * slope[:, None] + diagonal_matrices(moved.on_linked)
    by_residuals = -split(target, energy_slope).subjects[..., None]
    by_pull = solve_triangular(moved.factors, by_residuals, lower=True, trans="T")
    of_volume = -turn * jnp.linalg.diagonal(jnp.linalg.solve(jacobian, moved.on_natural))
    of_group = (target.hierarchy.loadings @ group.mu - linked) @ moved.precision
    gradient = (jacobian * by_pull).sum(-2) - of_volume - of_group
    return Lesson(linked, gradient, jnp.diag(moved.precision), group.mu)


def refit(old: Surrogate, links: Links, lessons: Lesson) -> Surrogate:
    """From draws along axis 0."""
    wideness = -np.expm1(-((lessons.linked.std(0) / _WIDE) ** 4)) * np.asarray(links.bends)
    frame = _frame(links, lessons.linked, USUAL_POWER + (1 - USUAL_POWER) * wideness)
    steps = lessons.linked - frame.centre
    changes, slopes = jax.device_get(natural_change(links, frame, steps))
    stretch = np.asarray(natural_change(links, old.frame, frame.centre - old.frame.centre)[1])
    old_curvature = old.curvature * outer(stretch)
    precision = np.median(lessons.precision, 0)
    # Coordinates that the old surrogate makes standard.
    factors = np.linalg.cholesky(old_curvature + np.diag(precision))
    whiten = np.linalg.inv(factors)

    # Regressing gradients on values gives the average curvature, which serves better than that at
    # any one point. The old curvature steadies a short window.
    moves = factors.mT @ (changes - changes.mean(0)).transpose(1, 2, 0)
    turns = whiten @ (lessons.gradient / slopes).transpose(1, 2, 0)
    curvature = np.linalg.solve(
        moves @ moves.mT + _WEIGHT_OF_OLD_CURVATURE * np.eye(len(precision)),
        _WEIGHT_OF_OLD_CURVATURE * whiten @ old_curvature @ whiten.mT - moves @ turns.mT,
    )

    # A likelihood that presses towards a bound is curved on the linked scale by the link itself.
    logs, gradient = np.log(slopes), lessons.gradient.mean(0)
    pressed = np.maximum(-gradient * (logs * steps).sum(0) / (steps**2).sum(0), 0)
    # Where a wide posterior reaches towards a bound, only the group's precision is left to hold it,
    # and the transport would crowd that tail. This much on the linked scale keeps it open.
    on_linked = wideness * np.maximum(np.sqrt(precision / (whiten**2).sum(1)) - precision, 0)
    correction = whiten @ diagonal_matrices(pressed - on_linked) @ whiten.mT
    on_natural = factors @ never_negative((curvature + curvature.mT) / 2 + correction) @ factors.mT

    gradient += (on_natural @ changes.mean(0)[..., None])[..., 0] + on_linked * steps.mean(0)
    return old._replace(
        frame=frame,
        gradient=gradient,
        on_natural=on_natural,
        on_linked=on_linked,
        mu=lessons.mu.mean(0),
    )


def _frame(links: Links, linked: Floats, power: Floats) -> Frame:
    """Centred where the slope is the mean slope, so that a linearisation holds on average."""
    mean = linked.mean(0)
    slopes = np.asarray(natural_change(links, Frame(mean, power), linked - mean)[1])
    logs = np.log(slopes)
    steps_a_log = (logs * (linked - mean)).sum(0) / ((logs**2).sum(0) + 1e-9)
    return Frame(mean + np.log(slopes.mean(0)) * steps_a_log, power)


def outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


def never_negative(curvature: Floats) -> Floats:
    """The nearest positive semi-definite matrices."""
    sizes, directions = np.linalg.eigh(curvature)
    return (directions * np.maximum(sizes, 0)[..., None, :]) @ directions.mT
