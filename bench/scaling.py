"""How the cost of a posterior grows with the number of subjects."""

import jax
import numpy as np

from alba_jax.inference.fitting.problem import prepare
from alba_jax.inference.sampling.chain import transported_energy
from alba_jax.inference.sampling.mode import first_surrogate
from alba_jax.inference.sampling.target import make_target
from alba_jax.model.record import Record
from bench.fits import MODEL, simulated
from bench.posteriors import command_line
from bench.report import heading, row, side_by_side


def gradient(trials):
    """What one leapfrog step computes."""
    problem, random = prepare(Record.of(MODEL, trials)), np.random.default_rng(0)
    target = make_target(problem)
    surrogate, centre = first_surrogate(problem, target, random)
    arguments = jax.device_put(
        (target.in_float32(), surrogate, centre + random.normal(0, 0.5, len(centre)))
    )
    program = jax.jit(jax.value_and_grad(transported_energy, 2))
    return lambda: program(*arguments)


def run(quick):
    counts, length = ((2, 4), 50) if quick else ((20, 200), 1000)
    data = [simulated(subjects, length) for subjects in counts]
    times = side_by_side([gradient(trials) for trials in data])
    columns = ("ms a gradient", "peak GiB", "CPU s", "draws", "converged")
    heading(f"`alba sample`, with {length:,} simulated trials a subject", "subjects", *columns)
    for subjects, trials, time in zip(counts, data, times, strict=True):
        seconds, memory, posterior = command_line(trials)
        outcome = posterior.sample_stats.lp.size, "yes" if posterior.attrs["converged"] else "no"
        row(subjects, f"{time * 1e3:.2f}", f"{memory:.2f}", f"{seconds:.0f}", *outcome)
