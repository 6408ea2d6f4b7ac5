"""Warm up, and then draw in rounds until the targets are met or the cap is reached."""

import math
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from alba_jax.inference.sampling.checkpoint import Checkpoint
from alba_jax.inference.sampling.diagnostics import MOST_DIVERGENT, Draws, Targets, Verdict, judge
from alba_jax.progress import reporting

_GROWTH = 1.25  # of the draws, from one round to the next


class Sampler(Protocol):
    """A state is a tree of arrays, whose `warmed` counts the draws of its warm-up."""

    warm_up_draws: int
    fewest_draws: int

    def start(self, random: np.random.Generator) -> Any: ...
    def warm_up(self, state: Any, random: np.random.Generator) -> Any: ...
    def draw(self, state: Any, random: np.random.Generator, most: int) -> tuple[Any, Draws]: ...
    def more_cautious(self, state: Any) -> Any: ...


class Run(NamedTuple):
    """All that the future of a run depends on, so that it resumes to the same result."""

    state: Any
    draws: Draws
    goal: Any  # draws a chain, at the end of this round
    calls: Any  # to the sampler; each has its own random numbers
    restarts: Any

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
    run = checkpoint.restore(Run(state, no_draws, sampler.fewest_draws, 2, 0))
    chains, so_far = len(no_draws.values), ""

    def advance(**changes: Any) -> None:
        nonlocal run
        run = run._replace(calls=run.calls + 1, **changes)
        checkpoint.save(run, chains)

    def next_random() -> np.random.Generator:
        return np.random.default_rng([seed, int(run.calls)])

    while True:
        with reporting("Warming up", sampler.warm_up_draws, progress, run.state.warmed) as tick:
            while (before := run.state.warmed) < sampler.warm_up_draws:
                advance(state=sampler.warm_up(run.state, next_random()))
                tick(run.state.warmed - before)

        goal = min(run.goal, max_draws)
        # One divergence can be outweighed by more draws. Several call for shorter steps.
        too_many = max(2, MOST_DIVERGENT * chains * goal)
        cautious = None
        with reporting(f"Sampling{so_far}", goal, progress, run.length) as tick:
            while True:
                if run.draws.divergences >= too_many:
                    cautious = sampler.more_cautious(run.state)
                if cautious is not None or run.length >= goal:
                    break
                state, new = sampler.draw(run.state, next_random(), goal - run.length)
                draws = jax.tree.map(lambda *x: np.concatenate(x, 1), run.draws, new)
                advance(state=state, draws=draws)
                tick(new.values.shape[1])
        if cautious is not None:
            goal = sampler.fewest_draws
            advance(state=cautious, draws=no_draws, goal=goal, restarts=run.restarts + 1)
            continue

        verdict = judge(run.draws)
        if verdict.enough(targets) or run.length >= max_draws:
            checkpoint.save(run, chains, now=True)
            return run, verdict
        so_far = f" (R-hat {verdict.r_hat:.3f}, ESS {verdict.ess:.0f})"
        advance(goal=25 * math.ceil(run.length * _GROWTH / 25))
