"""NUTS on the transported posterior: its warm-up, which the chains share."""

from typing import Any, NamedTuple

import jax
import numpy as np

from alba_jax.inference.batches.devices import on_first_host, usable_cores
from alba_jax.inference.batches.runner import Runner
from alba_jax.inference.sampling import chain
from alba_jax.inference.sampling.chain import Trace, Tuning
from alba_jax.inference.sampling.diagnostics import Draws
from alba_jax.inference.sampling.jumps import find_ridges, no_ridges
from alba_jax.inference.sampling.learning import Lesson, refit
from alba_jax.inference.sampling.target import Target
from alba_jax.inference.sampling.transport import Surrogate, rough_variances, split
from alba_jax.numerics.batch import Floats
from alba_jax.numerics.tiles import on_cpu

_DRAWS_A_STEP_SIZE = 5
_DEEPEST_AT_FIRST = 6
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


class State(NamedTuple):
    """`position` is [chain, standardised residual]; `window` holds this window's draws so far."""

    position: Any
    tuning: Tuning
    horizon: Any  # the length of a trajectory
    warmed: Any  # draws into the warm-up
    caution: Any  # index of the target acceptance rate
    window: Any

    def tuned(self, **changes: Any) -> "State":
        return self._replace(tuning=self.tuning._replace(**changes))


class Nuts:
    """Make and use it under `computing_in`."""

    warm_up_draws = int(_WINDOW_ENDS[-1])
    fewest_draws = 300
    most_draws = 5000

    @staticmethod
    def default_chains(target: Target) -> int:
        return min(max(4, on_first_host(usable_cores())), 16) if on_cpu() else 32

    def __init__(self, target: Target, surrogate: Surrogate, centre: Floats, chains: int) -> None:
        self._target, self._centre, self._chains = target, centre, chains
        self._margin = _FAR_OUT * np.sqrt(len(centre))
        ridges = no_ridges(surrogate.frame.centre.shape)
        self._first = Tuning(surrogate, ridges, rough_variances(target), 0.2)
        depths = np.zeros(chain.MOST_DRAWS + 1, int)
        example = chain.Job(centre, np.zeros(2, np.uint32), -1, depths, self._first)
        numbers = target.packed.tiles.rt.size * target.structure.n_accumulators
        self._runner = Runner(chain.run_chain, None, target, example, most=chains, numbers=numbers)

    def start(self, random: np.random.Generator) -> State:
        shape = self._chains, len(self._centre)
        position = random.normal(self._centre, np.sqrt(self._first.inverse_mass), shape)
        state = State(position, self._first, _HORIZON, 0, 0, None)
        return self._settled(state._replace(window=self._advance(state, random, 0)[2]), random)

    def _rows(self, state: State, random: np.random.Generator, count: int) -> tuple[Draws, Trace]:
        deepest = chain.DEEPEST if state.warmed >= _WARM_UP_AGAIN_FROM else _DEEPEST_AT_FIRST
        depth = min(deepest, np.log2(state.horizon / state.tuning.step_size + 2))
        depths = np.append(0, depth + random.random(chain.MOST_DRAWS)).astype(int)
        shared = jax.tree.map(
            lambda x: np.repeat(np.asarray(x)[None], self._chains, 0), (count, depths, state.tuning)
        )
        keys = random.integers(2**32, size=(self._chains, 2), dtype=np.uint32)
        return self._runner(chain.Job(state.position, keys, *shared))

    def _advance(
        self, state: State, random: np.random.Generator, count: int
    ) -> tuple[State, Draws, Trace]:
        rows = self._rows(state, random, count)
        draws, trace = jax.tree.map(lambda x: x[:, 1 : count + 1], rows)
        return state._replace(position=rows[1].position[:, count]), draws, trace

    def _settled(self, state: State, random: np.random.Generator) -> State:
        """A new surrogate moves the chains. Draw those that it has thrown far out to its centre."""
        position = np.array(state.position)
        for shrinkage in (0.5, 0.5, 0.5, 0, 0):
            energy = self._at_start(state._replace(position=position), random)["energy"]
            lost = energy > min(energy.min() + self._margin, chain.UNKNOWN_ENERGY / 2)
            if not lost.any():
                break
            for index in np.flatnonzero(lost):
                residuals = split(self._target, position[index])
                residuals.mu[:] *= shrinkage
                residuals.subjects[:] *= shrinkage
                if not shrinkage and not lost.all():
                    position[index] = position[energy.argmin()]
        return state._replace(position=position)

    def _at_start(self, state: State, random: np.random.Generator) -> dict[str, Floats]:
        """Each chain's statistics where it stands."""
        return {name: x[:, 0] for name, x in self._rows(state, random, 0)[0].stats.items()}

    def _refitted(self, state: State, lessons: Lesson) -> State:
        """Unless it misses the posterior, as it can where like subjects press on a wall."""
        surrogate = refit(state.tuning.surrogate, self._target.hierarchy.links, lessons)
        refitted = state.tuned(surrogate=surrogate)
        new, old = (
            np.nan_to_num(self._at_start(x, np.random.default_rng(0))["lp"], nan=-np.inf).max()
            for x in (refitted, state)
        )
        return refitted if new > old - self._margin else state

    def warm_up(self, state: State, random: np.random.Generator) -> State:
        index = int(np.searchsorted(_WINDOW_ENDS, state.warmed, "right"))
        window, left = _WINDOWS[index], _WINDOW_ENDS[index] - state.warmed - _DRAWS_A_STEP_SIZE
        state, draws, trace = self._advance(state, random, _DRAWS_A_STEP_SIZE)
        rates = draws.stats["acceptance_rate"].mean(1)
        gain = (index + (window.draws - left) / _DRAWS_A_STEP_SIZE) ** -0.7
        correction = _step_correction(rates.mean(), _ACCEPTANCE[state.caution]) ** gain
        # A chain that is stuck where others move would spoil what this window learns.
        stuck = (rates < _STUCK) & (rates.max() > 0.5)
        state = state.tuned(step_size=state.tuning.step_size * correction)._replace(
            position=np.where(stuck[:, None], state.position[rates.argmax()], state.position),
            warmed=state.warmed + _DRAWS_A_STEP_SIZE,
            window=jax.tree.map(lambda *x: np.concatenate(x, 1), state.window, trace),
        )
        return state if left else self._learn(state, window, random)

    def _learn(self, state: State, window: _Window, random: np.random.Generator) -> State:
        seen = jax.tree.map(
            lambda x: np.concatenate(x[:, _DRAWS_A_STEP_SIZE:]).astype(float), state.window
        )
        state = state._replace(window=jax.tree.map(lambda x: x[:, :0], state.window))
        if window.learns == "step size":
            return state
        # The geometric mean of the two variances that a Gaussian would make equal.
        variance, links = seen.position.var(0) + 1e-6, self._target.hierarchy.links
        inverse_mass = np.sqrt(variance / (seen.energy_slope.var(0) + 1e-6))
        group = slice(-self._target.box.centre.size)
        # The group's parameters are few, and the slowest to mix, so they can be lighter.
        inverse_mass[group] = np.sqrt(inverse_mass * variance)[group]
        widest = np.sqrt(variance / inverse_mass).max()
        if window.learns == "surrogate":
            split(self._target, inverse_mass).subjects[:] = 1
            state = self._refitted(state, seen.lesson)
        state = state.tuned(
            inverse_mass=inverse_mass, ridges=find_ridges(links, seen.lesson.linked)
        )
        return self._settled(state._replace(horizon=_HORIZON * np.clip(widest, 1, 8)), random)

    def draw(self, state: State, random: np.random.Generator, most: int) -> tuple[State, Draws]:
        return self._advance(state, random, min(most, chain.MOST_DRAWS))[:2]

    def more_cautious(self, state: State, afresh: bool) -> State | None:
        """With shorter steps, and perhaps a warm-up to go through; None if that has been tried."""
        if state.caution + 1 == len(_ACCEPTANCE):
            return None
        state = state.tuned(step_size=0.75 * state.tuning.step_size)
        if not afresh:
            return state
        return state._replace(caution=state.caution + 1, warmed=_WARM_UP_AGAIN_FROM)


def _step_correction(acceptance: float, wanted: float) -> float:
    """The rejection rate grows about as the square of the step size."""
    if acceptance < 0.1:
        return 0.25
    return min(2, np.sqrt((1 - wanted) / max(1 - acceptance, 1e-6)))
