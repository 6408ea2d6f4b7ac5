"""A change of variables under which the posterior is nearly standard normal.

Suppose that each subject's likelihood were Gaussian. Given the group's sds and correlations, the
group means and the subjects' values would then be jointly Gaussian, with known moments. The
samplers work with their standardised residuals. Those are centred effects where a subject's trials
say much, non-centred where they say little, and uncorrelated.

Likelihoods are nearest to Gaussian on the natural scale, where parameters trade off along straight
lines, while the group is Gaussian on the linked scale. `_balance` keeps each on its own scale.

The supposition affects only speed: the density that is sampled is the exact one.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import cho_solve, solve_triangular

from alba_jax.inference.sampling.target import Position, Target
from alba_jax.model.box import Links
from alba_jax.numerics.batch import Floats

_MOST_NEWTON_STEPS = 100
# Newton's method squares its error, and one more step follows.
_LAST_NEWTON_STEP = 1e-3


class Frame(NamedTuple):
    """For [subject, coefficient]: a `power` of the natural values, about a linked `centre`."""

    centre: Any
    power: Any


class Surrogate(NamedTuple):
    """Gaussian stand-ins for the subjects' likelihoods and for the means' priors.

    At `steps` from its frame's centre, the gradient of a subject's log likelihood is taken to be
    `gradient - on_natural @ natural_change(steps) - on_linked * steps`.
    """

    frame: Frame
    gradient: Any
    on_natural: Any
    on_linked: Any
    mu: Any  # where the group means are taken to lie
    prior_mean: Any
    prior_precision: Any

    @property
    def curvature(self) -> Any:
        return self.on_natural + diagonal_matrices(self.on_linked)


class Transported(NamedTuple):
    """`factors` are Cholesky factors of the subjects' precisions; see `_balance` for the rest."""

    position: Position
    log_volume: Array  # of the map, less a constant
    precision: Array  # of the group distribution
    factors: Array
    on_natural: Array
    on_linked: Array


def n_dimensions(target: Target) -> int:
    return len(target.hierarchy.free) + target.n_spread + target.box.centre.size


def split(target: Target, flat: Any) -> Position:
    means = len(target.hierarchy.free)
    group = means + target.n_spread
    return Position(flat[:means], flat[means:group], flat[group:].reshape(target.box.centre.shape))


def rough_variances(target: Target) -> Floats:
    """Of the residuals, before any draws. Only the sds and correlations are not standardised."""
    variances = np.ones(n_dimensions(target))
    split(target, variances).spread[:] = 1 / (1 + 1.5 * len(target.box.centre))
    return variances


def diagonal_matrices(vectors: Any) -> Any:
    return vectors[..., None] * np.eye(vectors.shape[-1], dtype=vectors.dtype)


def _times(matrices: Any, vectors: Any) -> Any:
    return (matrices * vectors[..., None, :]).sum(-1)


@jax.jit
def natural_change(links: Links, frame: Frame, steps: Array) -> tuple[Array, Array]:
    """The change on a frame's scale for steps on the linked one, and its slope, which is 1 at 0."""
    before, after = links.invert(frame.centre), links.invert(frame.centre + frame.power * steps)
    unit = links.slope(before)
    return (after - before) * unit / frame.power, jnp.maximum(unit / links.slope(after), 1e-20)


def _balance(
    links: Links, frame: Frame, on_natural: Array, on_linked: Array, pull: Array, start: Array
) -> tuple[Array, Array]:
    """Solve `on_natural @ change(steps) + on_linked * steps = pull`; with log |d steps / d pull|.

    As a function of the change, the left side is the gradient of a convex function, so there is
    exactly one solution. Where Newton's method misses it, the result is NaN, and so a divergence.
    """

    def factor_at(slope: Array, on_natural: Array, on_linked: Array) -> Array:
        return jnp.linalg.cholesky(on_natural + diagonal_matrices(on_linked / slope))

    def newton_step(steps: Array, on_natural: Array, on_linked: Array, pull: Array) -> Array:
        change, slope = natural_change(links, frame, steps)
        factor = lax.stop_gradient(factor_at(slope, on_natural, on_linked))
        excess = _times(on_natural, change) + on_linked * steps - pull
        return -cho_solve((factor, True), excess[..., None])[..., 0] / slope

    fixed = lax.stop_gradient((on_natural, on_linked, pull))

    def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        steps, step = state[0], newton_step(state[0], *fixed)
        # Past the centre, a scale that steepens does so exponentially. A whole step overshoots.
        way = links.steepening(frame.centre + frame.power * steps)
        beyond = jnp.maximum(way * step - jnp.maximum(-way * steps, 0), 0)
        damped = step - way * (beyond - jnp.log1p(beyond))
        return steps + damped, jnp.abs(step * links.bends).max(), state[2] + 1

    steps, size, _ = lax.while_loop(
        lambda state: (state[1] > _LAST_NEWTON_STEP) & (state[2] < _MOST_NEWTON_STEPS),
        improve,
        (lax.stop_gradient(start), jnp.ones((), start.dtype), jnp.array(0)),
    )
    # This last step, from the root, carries the root's derivatives.
    steps += newton_step(steps, on_natural, on_linked, pull)
    steps = jnp.where(size > _LAST_NEWTON_STEP, jnp.nan, steps)
    slope = natural_change(links, frame, steps)[1]
    diagonal = jnp.linalg.diagonal(factor_at(slope, on_natural, on_linked))
    return steps, -jnp.log(slope * diagonal**2).sum()


def _group_means(
    surrogate: Surrogate, loadings: Array, shrinkage: Array, residuals: Array
) -> tuple[Array, Array]:
    """Their steps from the surrogate's, with the subjects integrated out; and the log volume."""
    mu, curvature = surrogate.mu, surrogate.curvature
    offset = loadings @ mu - surrogate.frame.centre
    shares = (shrinkage @ loadings).reshape(-1, len(mu)).T
    pull = shares @ (surrogate.gradient - _times(curvature, offset)).ravel()
    pull += surrogate.prior_precision * (surrogate.prior_mean - mu)
    precision = shares @ (curvature @ loadings).reshape(-1, len(mu))
    factor = jnp.linalg.cholesky(precision + jnp.diag(surrogate.prior_precision))
    whitened = solve_triangular(factor, pull, lower=True) + residuals
    return solve_triangular(factor, whitened, lower=True, trans="T"), -_log_diagonal(factor)


def _log_diagonal(factors: Array) -> Array:
    return jnp.log(jnp.linalg.diagonal(factors)).sum()


@jax.jit
@jax.default_matmul_precision("highest")
def transport(target: Target, surrogate: Surrogate, standard: Array) -> Transported:
    """From standardised residuals to a position."""
    residuals, frame, mu = split(target, standard), surrogate.frame, surrogate.mu
    loadings, links = target.hierarchy.loadings, target.hierarchy.links
    _, sd, correlation = target.group(residuals.mu, residuals.spread)
    identity = jnp.eye(len(sd), dtype=sd.dtype)
    precision, diagonal = identity / sd**2, 1 / sd**2
    if correlation is not None:
        precision = cho_solve((correlation, True), identity) / jnp.outer(sd, sd)
        # Only a diagonal part keeps `_balance` convex. This much leaves the rest positive definite.
        diagonal /= 1 + jnp.sqrt(((correlation @ correlation.T - identity) ** 2).sum() + 1e-4)
    factors = jnp.linalg.cholesky(surrogate.curvature + precision)
    covariance = cho_solve((factors, True), jnp.broadcast_to(identity, factors.shape))
    mu_step, mu_volume = _group_means(surrogate, loadings, covariance @ precision, residuals.mu)

    offset, rest = loadings @ (mu + mu_step) - frame.centre, precision - jnp.diag(diagonal)
    pull = surrogate.gradient + _times(factors, residuals.subjects)
    start = _times(covariance, pull + offset @ precision)
    pull += offset * diagonal
    if correlation is not None:
        pull += natural_change(links, frame, offset)[0] @ rest
    weights = surrogate.on_natural + rest, surrogate.on_linked + diagonal
    steps, log_volume = _balance(links, frame, *weights, pull, start)

    subjects = (frame.centre + steps - target.box.centre) / target.box.knee
    position = Position((mu + mu_step) / target.mu_box.knee, residuals.spread, subjects)
    log_volume += mu_volume + _log_diagonal(factors)
    return Transported(position, log_volume, precision, factors, *weights)


def residuals_after_move(
    target: Target, frame: Frame, moved: Transported, subjects: Array
) -> Array:
    """The change of the subjects' standardised residuals that takes them to a new position."""

    def pull(subjects: Array) -> Array:
        steps = target.box.unclipped(subjects) - frame.centre
        change = natural_change(target.hierarchy.links, frame, steps)[0]
        return _times(moved.on_natural, change) + moved.on_linked * steps

    change = pull(subjects) - pull(moved.position.subjects)
    return solve_triangular(moved.factors, change[..., None], lower=True)[..., 0]
