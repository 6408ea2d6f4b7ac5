"""A change of variables under which the posterior is nearly standard normal.

Suppose that each subject's likelihood were Gaussian. Given the group's sds and correlations, the
group means and the subjects' values would then be jointly Gaussian, with known moments. The
samplers work with their standardised residuals. Those are centred effects where a subject's trials
say much, non-centred where they say little, and uncorrelated. The supposition affects only speed:
the density that is sampled is the exact one.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import cho_solve, solve_triangular
from numpy.typing import NDArray

from alba_jax.inference.sampling.target import Position, Target

Floats = NDArray[np.float64]

_WEIGHT_OF_OLD_CURVATURE = 3  # in draws


class Tangent(NamedTuple):
    """Near `position`, a linked value is `value + slope * (x - position)`."""

    position: Any
    value: Any
    slope: Any


class Surrogate(NamedTuple):
    """Gaussian stand-ins, on the linked scale, for the likelihoods and for the means' priors.

    A subject's log likelihood is `gradient @ d - d @ curvature @ d / 2`, at `subjects.value + d`.
    """

    subjects: Tangent
    gradient: Any
    curvature: Any
    mu: Tangent
    prior_mean: Any
    prior_precision: Any


class Transported(NamedTuple):
    position: Position
    log_volume: Array  # of the map, less a constant
    precision: Array  # of the group distribution
    factors: Array  # Cholesky factors of the subjects' precisions


class Lesson(NamedTuple):
    """What a draw tells of the surrogate. `gradient` is the log density's, by `subjects`."""

    subjects: Any
    linked: Any
    gradient: Any
    mu_position: Any
    mu: Any
    precision: Any


def n_dimensions(target: Target) -> int:
    return len(target.hierarchy.free) + target.n_spread + target.box.centre.size


def split(target: Target, flat: Any) -> Position:
    means = len(target.hierarchy.free)
    group = means + target.n_spread
    return Position(flat[:means], flat[means:group], flat[group:].reshape(target.box.centre.shape))


def _times(matrices: Any, vectors: Any) -> Any:
    return (matrices * vectors[..., None, :]).sum(-1)


def transport(target: Target, surrogate: Surrogate, standard: Array) -> Transported:
    """From standardised residuals to a position."""
    residuals, loadings = split(target, standard), target.hierarchy.loadings
    subjects, gradient, curvature, mu = surrogate[:4]
    _, sd, correlation = target.group(residuals.mu, residuals.spread)
    identity = jnp.eye(len(sd), dtype=sd.dtype)
    precision = identity if correlation is None else cho_solve((correlation, True), identity)
    precision /= jnp.outer(sd, sd)
    factors = jnp.linalg.cholesky(curvature + precision)
    whiten = solve_triangular(factors, jnp.broadcast_to(identity, factors.shape), lower=True)
    covariance = whiten.mT @ whiten

    # The group means, with the subjects integrated out.
    offset = loadings @ mu.value - subjects.value
    shares = (covariance @ precision @ loadings).reshape(-1, len(mu.value)).T
    pull = shares @ (gradient - _times(curvature, offset)).ravel()
    pull += surrogate.prior_precision * (surrogate.prior_mean - mu.value)
    mu_precision = shares @ (curvature @ loadings).reshape(-1, len(mu.value))
    mu_factor = jnp.linalg.cholesky(mu_precision + jnp.diag(surrogate.prior_precision))
    mu_step = solve_triangular(mu_factor, pull, lower=True) + residuals.mu
    mu_step = solve_triangular(mu_factor, mu_step, lower=True, trans="T")

    steps = _times(covariance, gradient + (offset + loadings @ mu_step) @ precision)
    steps += _times(whiten.mT, residuals.subjects)
    position = Position(
        mu.position + mu_step / mu.slope,
        residuals.spread,
        subjects.position + steps / subjects.slope,
    )
    log_volume = -sum(jnp.log(jnp.linalg.diagonal(x)).sum() for x in (factors, mu_factor))
    return Transported(position, jnp.asarray(log_volume), precision, factors)


def lesson(target: Target, surrogate: Surrogate, moved: Transported, energy_slope: Array) -> Lesson:
    """`energy_slope` is the gradient of minus the log density, by the standardised residuals."""
    mu, spread, subjects = moved.position
    gradient = -_times(moved.factors, split(target, energy_slope).subjects)
    linked = target.hierarchy.links.apply(target.box.value(subjects))
    group = target.group(mu, spread)
    return Lesson(
        subjects, linked, gradient * surrogate.subjects.slope, mu, group.mu, moved.precision
    )


def _secant(positions: Floats, values: Floats, old: Tangent) -> Tangent:
    spread = positions.std(0)
    slope = np.divide(values.std(0), spread, out=np.array(old.slope), where=spread > 1e-9)
    return Tangent(positions.mean(0), values.mean(0), np.copysign(slope, old.slope))


def refit(old: Surrogate, loadings: Floats, lessons: Lesson) -> Surrogate:
    """Regress each subject's gradients on its values, over draws along axis 0.

    That gives the posterior's average curvature, which serves better than that at any one point.
    """
    subjects = _secant(lessons.subjects, lessons.linked, old.subjects)
    steps = (lessons.subjects - subjects.position) * subjects.slope
    expected = np.einsum("svf,df->dsv", loadings, lessons.mu)
    prior_gradients = (expected - subjects.value - steps) @ lessons.precision
    gradients = lessons.gradient / subjects.slope - prior_gradients

    # In coordinates that the old surrogate makes standard, so that it can steady a short window.
    stretch = old.subjects.slope / subjects.slope
    old_curvature = old.curvature * stretch[:, :, None] * stretch[:, None, :]
    factors = np.linalg.cholesky(
        old_curvature
        + np.median(np.diagonal(lessons.precision, 0, 1, 2), 0) * np.eye(steps.shape[-1])
    )
    whiten = np.linalg.inv(factors)
    moves = factors.mT @ steps.transpose(1, 2, 0)
    turns = whiten @ gradients.transpose(1, 2, 0)
    weight = _WEIGHT_OF_OLD_CURVATURE
    curvature = np.linalg.solve(
        moves @ moves.mT + weight * np.eye(moves.shape[1]),
        weight * whiten @ old_curvature @ whiten.mT - moves @ turns.mT,
    )
    curvature = factors @ never_negative((curvature + curvature.mT) / 2) @ factors.mT
    mu = _secant(lessons.mu_position, lessons.mu, old.mu)
    return old._replace(subjects=subjects, gradient=gradients.mean(0), curvature=curvature, mu=mu)


def never_negative(curvature: Floats) -> Floats:
    """The nearest positive semi-definite matrices."""
    sizes, directions = np.linalg.eigh(curvature)
    return (directions * np.maximum(sizes, 0)[..., None, :]) @ directions.mT
