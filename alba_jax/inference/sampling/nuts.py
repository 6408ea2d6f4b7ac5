"""NumPyro's No-U-Turn transition on the transported posterior, with a warm-up that chains share."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray
from numpyro.infer.hmc_util import (
    IntegratorState,
    build_tree,
    euclidean_kinetic_energy,
    velocity_verlet,
)

from alba_jax.inference.batch import Runner, usable_cores
from alba_jax.inference.sampling.diagnostics import Draws
from alba_jax.inference.sampling.learning import Lesson, lesson, refit
from alba_jax.inference.sampling.target import Target
from alba_jax.inference.sampling.transport import Surrogate, split, transport
from alba_jax.numerics.tiles import on_cpu

Floats = NDArray[np.float64]

_DRAWS_A_CALL = 25
_DRAWS_A_STEP_SIZE = 5
_DEEPEST = 10
_DEEPEST_AT_FIRST = 6
_UNKNOWN_ENERGY = 1e30
_FAR_OUT = 5  # sds of the energy
_STUCK = 0.05  # acceptance rate
# Target acceptance rates. Divergences send the chains back to warm up for the next one.
_ACCEPTANCE = (0.9, 0.95, 0.98, 0.995)


# In a standard normal, a trajectory this long ends a quarter of an orbit away on average, which
# makes draws independent. NUTS would go on for twice as long, to the mirror image of its start.
_HORIZON = 2.2


class _Window(NamedTuple):
    draws: int
    learns: str


_WINDOWS = (
    _Window(15, "surrogate"),
    _Window(25, "surrogate"),
    _Window(50, "surrogate"),
    _Window(40, "mass"),
    _Window(20, "step size"),
)
_WINDOW_ENDS = np.cumsum([window.draws for window in _WINDOWS])
_WARM_UP_AGAIN_FROM = int(_WINDOW_ENDS[1])


class _Job(NamedTuple):
    position: Any
    key: Any
    count: Any
    depths: Any
    step_size: Any
    inverse_mass: Any
    surrogate: Surrogate


class _Trace(NamedTuple):
    """What warm-up learns from, with an axis for draws."""

    position: Any
    energy_slope: Any
    lesson: Lesson


class State(NamedTuple):
    """`position` is [chain, standardised residual]; `window` holds this window's draws so far."""

    position: Any
    surrogate: Surrogate
    inverse_mass: Any
    step_size: Any
    horizon: Any  # of a trajectory
    warmed: Any  # draws into the warm-up
    caution: Any  # index of the target acceptance rate
    window: _Trace


def transported_energy(target: Target, surrogate: Surrogate, standard: Array) -> Array:
    moved = transport(target, surrogate, standard)
    return target.energy(moved.position) - moved.log_volume


def _run_chain(_: None, target: Target, job: _Job) -> tuple[Draws, _Trace]:
    """Rows 1 to `count` are draws. Row 0 is a step of length 0, which evaluates the start without
    a second copy of the likelihood to compile."""

    energy = functools.partial(transported_energy, target, job.surrogate)
    _, leapfrog = velocity_verlet(energy, euclidean_kinetic_energy)

    def transition(index: Array, state: IntegratorState) -> tuple[IntegratorState, Any]:
        key = jax.random.fold_in(jax.random.wrap_key_data(job.key, impl="threefry2x32"), index)
        momentum_key, tree_key = jax.random.split(key)
        momentum = jax.random.normal(momentum_key, state.z.shape) / jnp.sqrt(job.inverse_mass)
        tree = build_tree(
            leapfrog,
            euclidean_kinetic_energy,
            state._replace(r=momentum),
            job.inverse_mass,
            jnp.where(index > 0, job.step_size, 0),
            tree_key,
            max_tree_depth=(job.depths[index], _DEEPEST),
        )
        state = IntegratorState(tree.z_proposal, None, tree.z_proposal_pe, tree.z_proposal_grad)
        moved = transport(target, job.surrogate, state.z)
        stats = {
            "lp": -state.potential_energy - moved.log_volume,
            "energy": tree.z_proposal_energy,
            "acceptance_rate": tree.sum_accept_probs / tree.num_proposals,
            "diverging": tree.diverging,
            "n_steps": tree.num_proposals,
            "tree_depth": tree.depth,
            "step_size": job.step_size,
        }
        trace = _Trace(state.z, state.z_grad, lesson(target, job.surrogate, moved, state.z_grad))
        return state, (Draws(target.outcome(moved.position), stats), trace)

    # Traced once, though it is called both for its shapes and in the loop.
    transition = jax.jit(transition)

    def add_row(index: Array, carry: tuple[IntegratorState, Any]) -> tuple[IntegratorState, Any]:
        state, row = transition(index, carry[0])
        return state, jax.tree.map(lambda rows, x: rows.at[index].set(x), carry[1], row)

    unknown = jnp.full((), _UNKNOWN_ENERGY, job.position.dtype)
    start = IntegratorState(job.position, None, unknown, jnp.zeros_like(job.position))
    first = jnp.zeros_like(job.count)
    shapes = jax.eval_shape(transition, first, start)[1]
    rows = jax.tree.map(lambda x: jnp.zeros((_DRAWS_A_CALL + 1, *x.shape), x.dtype), shapes)
    return lax.fori_loop(first, job.count + 1, add_row, (start, rows))[1]


class Nuts:
    """Make and use it under `best_precision`."""

    warm_up_draws = int(_WINDOW_ENDS[-1])
    fewest_draws = 300
    most_draws = 5000

    @staticmethod
    def default_chains(target: Target) -> int:
        return min(max(4, usable_cores()), 16) if on_cpu() else 32

    def __init__(self, target: Target, surrogate: Surrogate, centre: Floats, chains: int) -> None:
        self._target, self._first, self._chains = target, (surrogate, centre), chains
        filler = _Job(
            centre,
            np.zeros(2, np.uint32),
            -1,
            np.ones(_DRAWS_A_CALL + 1, int),
            1.0,
            centre,
            surrogate,
        )
        self._runner = Runner(_run_chain, None, target, filler, chunk=1 if on_cpu() else chains)

    def start(self, random: np.random.Generator) -> State:
        surrogate, centre = self._first
        inverse_mass = np.ones_like(centre)
        split(self._target, inverse_mass).spread[:] = 1 / (1 + 1.5 * len(surrogate.gradient))
        position = centre + random.normal(0, np.sqrt(inverse_mass), (self._chains, len(centre)))
        state = State(position, surrogate, inverse_mass, 0.2, _HORIZON, 0, 0, _Trace(*[None] * 3))
        return self._settled(state._replace(window=self._run(state, random, 0)[2]), random)

    def _run(
        self, state: State, random: np.random.Generator, count: int
    ) -> tuple[State, Draws, _Trace]:
        deepest = _DEEPEST if state.warmed >= _WARM_UP_AGAIN_FROM else _DEEPEST_AT_FIRST
        depth = min(deepest, np.log2(state.horizon / state.step_size + 2))
        depths = np.append(1, depth + random.random(_DRAWS_A_CALL)).astype(int)
        shared = count, depths, state.step_size, state.inverse_mass, state.surrogate
        shared = jax.tree.map(lambda x: np.repeat(np.asarray(x)[None], self._chains, 0), shared)
        keys = random.integers(2**32, size=(self._chains, 2), dtype=np.uint32)
        rows = self._runner(_Job(state.position, keys, *shared))
        draws, trace = jax.tree.map(lambda x: x[:, 1 : count + 1], rows)
        return (
            state._replace(position=rows[1].position[:, count]),
            draws,
            trace,
            rows[0].stats["energy"][:, 0],
        )

    def _settled(self, state: State, random: np.random.Generator) -> State:
        """A new surrogate moves the chains. Draw those that it has thrown far out to its centre."""
        position = np.array(state.position)
        for shrinkage in (0.5, 0.5, 0.5, 0, 0):
            energy = self._run(state._replace(position=position), random, 0)[3]
            highest = min(energy.min() + _FAR_OUT * position.shape[1] ** 0.5, _UNKNOWN_ENERGY / 2)
            for chain in np.flatnonzero(energy > highest):
                residuals = split(self._target, position[chain])
                residuals.mu[:] *= shrinkage
                residuals.subjects[:] *= shrinkage
                if not shrinkage and energy.min() < highest:
                    position[chain] = position[energy.argmin()]
            if (energy <= highest).all():
                break
        return state._replace(position=position)

    def warm_up(self, state: State, random: np.random.Generator) -> State:
        index = int(np.searchsorted(_WINDOW_ENDS, state.warmed, "right"))
        window, left = _WINDOWS[index], _WINDOW_ENDS[index] - state.warmed - _DRAWS_A_STEP_SIZE
        state, draws, trace, _ = self._run(state, random, _DRAWS_A_STEP_SIZE)
        age = index + (window.draws - left) / _DRAWS_A_STEP_SIZE
        rates = draws.stats["acceptance_rate"].mean(1)
        # A chain that is stuck where others move would spoil what this window learns.
        stuck = (rates < _STUCK) & (rates.max() > 0.5)
        acceptance = rates.mean()
        state = state._replace(
            position=np.where(stuck[:, None], state.position[rates.argmax()], state.position),
            step_size=state.step_size * _correction(acceptance, state.caution) ** age**-0.7,
            warmed=state.warmed + _DRAWS_A_STEP_SIZE,
            window=jax.tree.map(lambda *x: np.concatenate(x, 1), state.window, trace),
        )
        return state if left else self._learn(state, window, random)

    def _learn(self, state: State, window: _Window, random: np.random.Generator) -> State:
        seen = jax.tree.map(lambda x: np.concatenate(x[:, _DRAWS_A_STEP_SIZE:]), state.window)
        state = state._replace(window=jax.tree.map(lambda x: x[:, :0], state.window))
        # The geometric mean of the two variances that a Gaussian would make equal.
        ratio = (seen.position.var(0) + 1e-6) / (seen.energy_slope.var(0) + 1e-6)
        if window.learns == "step size":
            return state
        inverse_mass, surrogate = np.sqrt(ratio), state.surrogate
        widest = np.sqrt(seen.position.var(0) / inverse_mass).max()
        if window.learns == "surrogate":
            split(self._target, inverse_mass).subjects[:] = 1
            surrogate = refit(surrogate, self._target.hierarchy.links, seen.lesson)
        horizon = _HORIZON * np.clip(widest, 1, 8)
        state = state._replace(surrogate=surrogate, inverse_mass=inverse_mass, horizon=horizon)
        return self._settled(state, random)

    def draw(self, state: State, random: np.random.Generator, most: int) -> tuple[State, Draws]:
        return self._run(state, random, min(most, _DRAWS_A_CALL))[:2]

    def more_cautious(self, state: State) -> State | None:
        """The state from which to warm up again with shorter steps, if they can be shorter."""
        if state.caution + 1 == len(_ACCEPTANCE):
            return None
        return state._replace(
            caution=state.caution + 1, warmed=_WARM_UP_AGAIN_FROM, step_size=0.7 * state.step_size
        )


def _correction(acceptance: float, caution: int) -> float:
    """The rejection rate grows about as the square of the step size."""
    if acceptance < 0.1:
        return 0.25
    return min(2, np.sqrt((1 - _ACCEPTANCE[caution]) / max(1 - acceptance, 1e-6)))
