"""Metropolis jumps for a parameter that a subject's trials hardly tell from 0.

On the linked scale its posterior is a peak beside a long plateau, and trajectories seldom cross
between them. A jump draws the parameter afresh from the group, and takes the subject's other
parameters along the ridge of the likelihood. Every subject jumps at once, and is judged alone.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from alba_jax.inference.sampling.target import Position, Target
from alba_jax.model.box import Links
from alba_jax.numerics.batch import Floats

_WIDE = 0.5  # posterior sd on the linked scale
_JUMPS = 4  # between trajectories


class Ridges(NamedTuple):
    """[subject, coefficient]: which one jumps, and how the natural values change with it."""

    jumping: Any
    slopes: Any
    count: Any  # of jumps between trajectories


def no_ridges(shape: tuple[int, ...]) -> Ridges:
    return Ridges(np.zeros(shape, bool), np.zeros(shape), 0)


def find_ridges(links: Links, linked: Floats) -> Ridges:
    """From [draw, subject, coefficient], along each subject's widest bounded coefficient."""
    widths, natural = linked.std(0) * np.asarray(links.bends), np.asarray(_natural(links, linked))
    jumping = np.eye(widths.shape[1], dtype=bool)[widths.argmax(1)]
    deviations = natural - natural.mean(0)
    own = deviations[:, jumping, None]
    slopes = (deviations * own).sum(0) / ((own**2).sum(0) + 1e-30)
    return Ridges(jumping, slopes, _JUMPS * int(widths.max() > _WIDE))


_natural = jax.jit(Links.invert)


def jump(
    target: Target, ridges: Ridges, key: Array, position: Position, log_likelihoods: Array
) -> tuple[Array, Array]:
    """The subjects' new positions, and their log likelihoods there."""
    hierarchy, group = target.hierarchy, target.group(position.mu, position.spread)
    links, mean = hierarchy.links, hierarchy.loadings @ group.mu
    population = hierarchy.population(group, target.box)

    def prior_over_proposal(values: Array) -> Array:
        proposal = jnp.log(links.slope(values)) - ((links.apply(values) - mean) / group.sd) ** 2 / 2
        return population.log_prob(values) - jnp.where(ridges.jumping, proposal, 0).sum(-1)

    def try_once(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        uniform = jax.random.uniform(jax.random.fold_in(key, index), (2, len(mean)), mean.dtype)
        drawn = links.invert(mean + group.sd * jax.scipy.special.ndtri(uniform[0])[:, None])
        old = target.values(state[0])
        change = jnp.where(ridges.jumping, drawn - old, 0).sum(-1, keepdims=True)
        new = jnp.where(ridges.jumping, drawn, old + ridges.slopes * change)
        subjects, proposed = target.box.position(links.apply(new)), target.log_likelihoods(new)
        gain = proposed + prior_over_proposal(new) - state[1] - prior_over_proposal(old)
        accepted = (jnp.log(uniform[1]) < gain) & jnp.isfinite(subjects).all(-1)
        return (
            jnp.where(accepted[:, None], subjects, state[0]),
            jnp.where(accepted, proposed, state[1]),
        )

    return lax.fori_loop(0, ridges.count, try_once, (position.subjects, log_likelihoods))
