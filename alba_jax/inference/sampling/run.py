"""Warm up, and then draw in rounds until the targets are met or the cap is reached."""

import math
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from alba_jax.inference.batches.checkpoint import Checkpoint
from alba_jax.inference.sampling.diagnostics import Draws, Targets, Verdict, judge
from alba_jax.progress import reporting

_GROWTH = 1.25  # of the draws, from one round to the next
_COST_OF_RESTART = 3000  # draws


class Sampler(Protocol):
    """A state is a tree of arrays, whose `warmed` counts the draws of its warm-up."""

    warm_up_draws: int
    fewest_draws: int

    def start(self, random: np.random.Generator) -> Any: ...
    def warm_up(self, state: Any, random: np.random.Generator) -> Any: ...
    def draw(self, state: Any, random: np.random.Generator, most: int) -> tuple[Any, Draws]: ...
    def more_cautious(self, state: Any, afresh: bool) -> Any: ...


class Run(NamedTuple):
    """All that the future of a run depends on, so that it resumes to the same result."""

    state: Any
    draws: Draws
    goal: Any  # draws a chain, at the end of this round
    calls: Any  # to the sampler; each has its own random numbers
    restarts: Any
    answered: Any  # divergences that have already led to shorter steps

    @property
    def length(self) -> int:
        return self.draws.values.shape[1]


def run_chains(
    sampler: Sampler,
    targets: Targets,
    max_draws: int,
    seed: int,
    checkpoint: Checkpoint,
    progress: bool,
) -> tuple[Run, Verdict]:
    random = np.random.default_rng([seed, 1])
    state = sampler.start(random)
    no_draws = sampler.draw(state, random, 0)[1]
    run = checkpoint.restore(Run(state, no_draws, sampler.fewest_draws, 2, 0, 0))
    chains, so_far = len(no_draws.values), ""

    def advance(to: Run) -> None:
        nonlocal run
        run = to._replace(calls=run.calls + 1)
        if checkpoint.due:
            checkpoint.save(run, chains=chains)

    def next_random() -> np.random.Generator:
        return np.random.default_rng([seed, int(run.calls)])

    while True:
        with reporting("Warming up", sampler.warm_up_draws, progress, run.state.warmed) as tick:
            while (before := run.state.warmed) < sampler.warm_up_draws:
                advance(run._replace(state=sampler.warm_up(run.state, next_random())))
                tick(run.state.warmed - before)

        goal = min(run.goal, max_draws)
        with reporting(f"Sampling{so_far}", goal, progress, run.length) as tick:
            while run.length < goal:
                before = run.length
                state, new = sampler.draw(run.state, next_random(), goal - before)
                draws = jax.tree.map(lambda *x: np.concatenate(x, 1), run.draws, new)
                advance(
                    _after_divergences(sampler, targets, run._replace(state=state, draws=draws))
                )
                if not run.length:
                    break
                tick(run.length - before)
        if not run.length:
            continue

        verdict = judge(run.draws)
        if verdict.enough(targets) or run.length >= max_draws:
            checkpoint.save(run, chains=chains)
            return run, verdict
        so_far = f" (R-hat {verdict.r_hat:.3f}, ESS {verdict.ess:.0f})"
        advance(run._replace(goal=25 * math.ceil(run.length * _GROWTH / 25)))


def _after_divergences(sampler: Sampler, targets: Targets, run: Run) -> Run:
    """A few call for shorter steps. With more than further draws could outweigh, start again."""
    chains, divergences = len(run.draws.values), run.draws.divergences
    needed = divergences / targets.divergent
    if divergences < run.answered + 2 or needed < chains * run.goal:
        return run
    afresh = needed > chains * run.length + _COST_OF_RESTART
    state = sampler.more_cautious(run.state, afresh)
    if state is None or not afresh:
        return run._replace(state=state or run.state, answered=divergences)
    no_draws = jax.tree.map(lambda x: x[:, :0], run.draws)
    return Run(state, no_draws, sampler.fewest_draws, run.calls, run.restarts + 1, 0)
