"""Blocked differential-evolution MCMC (ter Braak, 2006; Turner et al., 2013), as in the manuscript.

A chain proposes a multiple of the difference between two others. Each subject is a block, and so is
each pair of a group mean and its sd. Half of the chains move at once, using differences within the
other half, which keeps the joint distribution of all chains invariant.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from alba_jax.errors import InputError
from alba_jax.inference.batches.runner import Runner
from alba_jax.inference.sampling.diagnostics import Draws
from alba_jax.inference.sampling.target import Position, Target
from alba_jax.inference.sampling.transport import Surrogate, rough_variances, transport
from alba_jax.numerics.batch import Floats
from alba_jax.numerics.tiles import map_on_device

_JITTER = 0.001
_THINNING = 20
_DRAWS_A_CALL = 5
_BURN_IN = 1000  # iterations


class _Chains(NamedTuple):
    """Each leads with an axis for chains. `group` holds `Position.mu`, then `Position.spread`."""

    group: Any
    subjects: Any
    log_likelihoods: Any


class State(NamedTuple):
    chains: _Chains
    warmed: Any


def _blocks(target: Target) -> NDArray[np.bool_]:
    """[block, group coordinate]. Each row of the correlations' Cholesky factor is a block too."""
    free, varying = target.hierarchy.free, target.hierarchy.varying
    owners = [*range(len(free)), *map(free.index, varying)]
    if target.n_spread > len(varying):
        owners += (len(free) + np.tril_indices(len(varying), -1)[0]).tolist()
    return np.unique(owners)[:, None] == owners


def _position(target: Target, group: Array, subjects: Array) -> Position:
    means = len(target.hierarchy.free)
    return Position(group[:means], group[means:], subjects)


def _proposals(key: Array, others: Array, size: Any) -> tuple[Array, Array]:
    """Steps for [chain, block, coordinate], and the gain in log density that each must exceed."""
    count, blocks = others.shape[:2]
    uniform = jax.random.uniform(key, (count, blocks, others.shape[2] + 3), others.dtype)
    first = (uniform[..., :1] * count).astype(int)
    second = (first + 1 + (uniform[..., 1:2] * (count - 1)).astype(int)) % count
    difference = jnp.take_along_axis(others, first, 0) - jnp.take_along_axis(others, second, 0)
    steps = 2.38 / jnp.sqrt(2 * size) * difference + _JITTER * (2 * uniform[..., 3:] - 1)
    return steps, jnp.log(uniform[..., 2])


def _move_groups(target: Target, key: Array, chains: _Chains, others: _Chains) -> _Chains:
    # A first, empty block evaluates the density where the chains stand.
    blocks = np.pad(_blocks(target), ((1, 0), (0, 0)))
    pool = jnp.repeat(others.group[:, None], len(blocks), 1)
    steps, hurdles = _proposals(key, pool, np.maximum(blocks.sum(1, keepdims=True), 1))

    def move_chain(group: Array, subjects: Array, steps: Array, hurdles: Array) -> Array:
        def try_block(state: tuple[Array, Array], block: tuple[Array, ...]) -> tuple[Any, None]:
            proposal = state[0] + block[0]
            energy = target.prior_energy(_position(target, proposal, subjects))
            accepted = state[1] - energy > block[1]
            return jax.tree.map(lambda *x: jnp.where(accepted, *x), (proposal, energy), state), None

        start = group, jnp.full((), jnp.inf, group.dtype)
        return lax.scan(try_block, start, (steps * blocks, hurdles))[0][0]

    return chains._replace(
        group=jax.vmap(move_chain)(chains.group, chains.subjects, steps, hurdles)
    )


def _move_subjects(target: Target, key: Array, chains: _Chains, others: _Chains) -> _Chains:
    steps, hurdles = _proposals(key, others.subjects, others.subjects.shape[-1])
    proposals = chains.subjects + steps

    def log_priors(group: Array, subjects: Array) -> Array:
        parameters = target.group(*_position(target, group, subjects)[:2])
        population = target.hierarchy.population(parameters, target.box)
        log_slopes = target.box.log_slope(subjects).sum(-1)
        return population.base.log_prob(target.box.value(subjects)) + log_slopes

    proposed = map_on_device(target.log_likelihoods, target.values(proposals))
    new, old = jax.vmap(log_priors, (0, 1), 1)(
        chains.group, jnp.stack([proposals, chains.subjects])
    )
    accepted = proposed + new - chains.log_likelihoods - old > hurdles
    return chains._replace(
        subjects=jnp.where(accepted[..., None], proposals, chains.subjects),
        log_likelihoods=jnp.where(accepted, proposed, chains.log_likelihoods),
    )


def _evolve(_: None, target: Target, job: tuple[_Chains, Array]) -> tuple[_Chains, Draws]:
    def move_half(halves: tuple[_Chains, ...], key: Array) -> tuple[Any, None]:
        group_key, subject_key = jax.random.split(key)
        moving, others = halves
        moving = _move_groups(target, group_key, moving, others)
        return (others, _move_subjects(target, subject_key, moving, others)), None

    def report(chain: _Chains) -> Draws:
        position = _position(target, chain.group, chain.subjects)
        log_density = chain.log_likelihoods.sum() - target.prior_energy(position)
        return Draws(target.outcome(position), {"lp": log_density})

    def next_draw(chains: _Chains, keys: Array) -> tuple[_Chains, Draws]:
        halves = tuple(map(_Chains._make, zip(*(jnp.split(x, 2) for x in chains), strict=True)))
        halves = lax.scan(move_half, halves, keys)[0]
        chains = jax.tree.map(lambda *x: jnp.concatenate(x), *halves)
        return chains, jax.vmap(report)(chains)

    key = jax.random.wrap_key_data(job[1], impl="threefry2x32")
    return lax.scan(next_draw, job[0], jax.random.split(key, (_DRAWS_A_CALL, 2 * _THINNING)))


class Evolution:
    """Make and use it under `computing_in`. A draw is kept after every 20 iterations."""

    warm_up_draws = _BURN_IN // _THINNING
    fewest_draws = 100
    most_draws = 2500

    @staticmethod
    def default_chains(target: Target) -> int:
        return max(32, 4 * len(target.hierarchy.varying))

    def __init__(self, target: Target, surrogate: Surrogate, centre: Floats, chains: int) -> None:
        fewest = 2 * max(3, len(target.hierarchy.varying) + 1)
        if chains % 2 or chains < fewest:
            raise InputError(
                f"Differential evolution needs an even number of chains, and {fewest} or more for "
                f"this model, not {chains}."
            )
        self._target, self._first, self._chains = target, (surrogate, centre), chains
        example = self.start(np.random.default_rng(0)).chains, np.zeros(2, np.uint32)
        self._runner = Runner(_evolve, None, target, example, most=1)

    def start(self, random: np.random.Generator) -> State:
        """Chains start from the surrogate. Their first possible proposals are all accepted."""
        target, (surrogate, centre) = self._target, self._first
        standard = random.normal(
            centre, rough_variances(target) ** 0.5, (self._chains, len(centre))
        )
        mu, spread, subjects = jax.device_get(_positions(target, surrogate, standard))
        unknown = np.full(subjects.shape[:2], -np.inf, subjects.dtype)
        return State(_Chains(np.hstack([mu, spread]), subjects, unknown), 0)

    def warm_up(self, state: State, random: np.random.Generator) -> State:
        state, _ = self.draw(state, random, _DRAWS_A_CALL)
        return state._replace(warmed=state.warmed + _DRAWS_A_CALL)

    def draw(self, state: State, random: np.random.Generator, most: int) -> tuple[State, Draws]:
        job = state.chains, random.integers(2**32, size=2, dtype=np.uint32)
        results = self._runner(jax.tree.map(lambda x: x[None], job))
        chains, draws = jax.tree.map(lambda x: x[0], results)
        return state._replace(chains=chains), jax.tree.map(lambda x: x[:most].swapaxes(0, 1), draws)

    def more_cautious(self, state: State, afresh: bool) -> None:
        """It has no divergences, and nothing to tune."""


@jax.jit
def _positions(target: Target, surrogate: Surrogate, standard: Array) -> Position:
    return jax.vmap(lambda x: transport(target, surrogate, x).position)(standard)
