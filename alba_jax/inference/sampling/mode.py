"""A first surrogate, from each subject's posterior mode under a provisional group distribution.

The joint mode would not do: it shrinks the group's sds to nothing.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import biject_to

from alba_jax.errors import InputError, listing
from alba_jax.inference.batches.loops import Loop
from alba_jax.inference.batches.runner import Runner
from alba_jax.inference.fitting.problem import Problem
from alba_jax.inference.fitting.search import climb
from alba_jax.inference.sampling.learning import USUAL_POWER, never_negative, outer
from alba_jax.inference.sampling.target import Target
from alba_jax.inference.sampling.transport import (
    Frame,
    Surrogate,
    n_dimensions,
    split,
)
from alba_jax.model.likelihood import log_likelihood_and_gradient
from alba_jax.numerics.batch import Floats

_STARTS = 4
_PASSES = 3
_EM_STEPS = 50
_FURTHEST = 1e4  # knees


class _Job(NamedTuple):
    """A search under independent normal priors on the linked values, from natural `values`."""

    subject: Any
    values: Any
    mean: Any
    sd: Any


class _Mode(NamedTuple):
    position: Any
    values: Any
    hessian: Any
    log_density: Any


def _find_mode(_: None, target: Target, job: _Job) -> Loop:
    hierarchy, box = target.hierarchy, target.box.row(job.subject)

    def prior(position: Array) -> Array:
        scores = (box.value(position) - job.mean) / job.sd
        return (box.log_slope(position) - scores**2 / 2).sum()

    def natural(position: Array) -> Array:
        return hierarchy.links.invert(box.value(position))

    def objective(position: Array) -> tuple[Array, Array]:
        (coefficients, log_prior), pull_back = jax.vjp(
            lambda x: (hierarchy.coefficients(natural(x)), prior(x)), position
        )
        value, gradient = log_likelihood_and_gradient(
            target.structure, target.packed, job.subject, coefficients
        )
        return -value - log_prior, -pull_back((gradient, jnp.ones_like(value)))[0]

    reach = jnp.where(hierarchy.links.bends, 3, _FURTHEST * box.knee)
    linked = jnp.nan_to_num(hierarchy.links.apply(job.values), nan=box.centre)
    linked = jnp.clip(linked, box.centre - reach, box.centre + reach)
    start = box.position(jnp.clip(linked, box.lower + box.knee / 10, box.upper - box.knee / 10))
    start = jnp.where(jnp.isfinite(start), start, 0)  # it lay above a ceiling
    edge = jnp.full_like(start, _FURTHEST)
    loop = climb(objective, start, -edge, edge)

    def mode(state: Any) -> _Mode:
        found = loop.result(state)
        return _Mode(found.position, natural(found.position), found.hessian, found.log_likelihood)

    return loop._replace(result=mode)


def first_surrogate(
    problem: Problem, target: Target, random: np.random.Generator
) -> tuple[Surrogate, Floats]:
    """The surrogate, and the centre of the posterior in its standardised residuals."""
    hierarchy = target.hierarchy
    loadings, subjects = hierarchy.loadings, np.arange(len(hierarchy.loadings))
    mu_range, sd_range = (_quantiles(target, s) for s in (hierarchy.mu_sites, hierarchy.sd_sites))
    prior_mean, prior_sd = mu_range[2], (mu_range[3] - mu_range[1]) / 2
    ones = np.ones(len(hierarchy.varying))
    sizes = {"most": _STARTS * len(subjects), "numbers": problem.tile_size}
    runner = Runner(_find_mode, None, target, _Job(0, ones, ones, ones), looping=True, **sizes)

    mu, sd = prior_mean, sd_range[2]
    width = np.sqrt(sd**2 + loadings**2 @ prior_sd**2)
    starts = [
        problem.starts.draw(random, subjects, 0 * subjects + attempt)[:, hierarchy.positions]
        for attempt in range(_STARTS)
    ]
    for _ in range(_PASSES):
        mean = loadings @ mu
        jobs = [_Job(subjects, values, mean, width) for values in starts]
        modes = runner(jax.tree.map(lambda *x: np.concatenate(x), *jobs))
        heights = np.nan_to_num(modes.log_density, nan=-np.inf, neginf=-np.inf)
        best = heights.reshape(len(starts), -1).argmax(0) * len(subjects) + subjects
        position, values, hessian, height = jax.tree.map(lambda x, i=best: x[i], modes)
        if not np.isfinite(height).all():
            raise InputError(
                "No values were found that give every trial a likelihood above 0, for subject "
                f"{listing(problem.subjects[~np.isfinite(height)])}. Check the fixed values."
            )
        # What is left of the Hessian without the prior, on the scale of the prior.
        scale = width / target.box.knee
        curvature = never_negative(hessian * outer(scale) - np.diag(ones)) / outer(width)
        linked = target.box.unclipped(position)
        gradient = (linked - mean) / width**2
        frame = Frame(linked, np.full_like(linked, USUAL_POWER))
        surrogate = Surrogate(
            frame, gradient, curvature, 0 * linked, None, prior_mean, prior_sd**-2
        )
        mu, sd = _estimate_group(surrogate, loadings, sd_range[2])
        width = np.broadcast_to(sd, width.shape)
        starts = [values, np.broadcast_to(np.median(values, 0), values.shape)]

    centre = np.zeros(n_dimensions(target))
    split(target, centre).spread[: len(sd)] = [
        biject_to(hierarchy.priors[site].support).inv(value)
        for site, value in zip(
            hierarchy.sd_sites, np.clip(sd, sd_range[0], sd_range[-1]), strict=True
        )
    ]
    return surrogate._replace(mu=mu), centre


def _quantiles(target: Target, sites: list[str]) -> Floats:
    """[quantile, site] of the priors: the least, -1 sd, the median, +1 sd and the greatest."""
    priors, key = target.hierarchy.priors, jax.random.key(0)
    draws = [np.asarray(priors[site].sample(key, (1000,)), float) for site in sites]
    return np.quantile(draws, [0, 0.16, 0.5, 0.84, 1], axis=1)


def _estimate_group(surrogate: Surrogate, loadings: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """Means and sds under the surrogate, by EM. One more subject, `usual` away, steadies it."""
    curvature, values, sd = surrogate.curvature, surrogate.frame.centre, usual
    pull = surrogate.gradient[..., None] + curvature @ values[..., None]
    for _ in range(_EM_STEPS):
        covariance = np.linalg.inv(curvature + np.diag(sd**-2.0))
        shares = (covariance / sd**2 @ loadings).mT
        mu = np.linalg.solve(
            (shares @ curvature @ loadings).sum(0) + np.diag(surrogate.prior_precision),
            (shares @ pull).sum(0)[:, 0] + surrogate.prior_precision * surrogate.prior_mean,
        )
        effects = (covariance @ (pull - curvature @ (loadings @ mu)[..., None]))[..., 0]
        squares = (effects**2 + np.diagonal(covariance, 0, 1, 2)).sum(0)
        sd = np.sqrt((squares + usual**2) / (len(values) + 1))
    return mu, sd
