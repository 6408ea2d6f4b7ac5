"""With lapses and a B of 0, the likelihood drops by a step each time that t0 passes a response."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from alba_jax.inference.fitting.coordinates import make_coordinates
from alba_jax.inference.fitting.newton import Status
from alba_jax.inference.fitting.optima import Searcher, keep_better
from alba_jax.inference.fitting.problem import Problem, wall_margin
from alba_jax.inference.fitting.search import Found
from alba_jax.numerics.batch import Floats

_NEAR_ZERO = 0.01  # in coordinates


def may_have_steps(problem: Problem) -> bool:
    return problem.design.structure.family.lapses and not problem.binned


def settled_below_responses(problem: Problem, best: Found) -> tuple[Problem, Found]:
    """A search that has stalled at a step goes on with the step as its wall."""
    stalled = np.flatnonzero(np.isin(best.status, (Status.STALLED, Status.EXHAUSTED)))
    if not (may_have_steps(problem) and len(stalled)):
        return problem, best
    values = problem.coordinates.of_subjects(stalled).free_values(best.position[stalled])
    walled = _walled_above(problem, stalled, values)
    starts = walled.coordinates.of_subjects(stalled).position(values)
    gained = keep_better(best, stalled, Searcher(walled, 1, 0).exactly(stalled, starts))
    return _walled_above(problem, stalled[gained], values[gained]), best


def _walled_above(problem: Problem, subjects: NDArray[np.intp], values: Floats) -> Problem:
    """With these subjects' walls at the first responses after the t0s among their `values`."""
    walls, design, record = problem.walls.copy(), problem.design, problem.record
    depends = design.dependence()
    for subject, row in zip(subjects, values, strict=True):
        own = np.flatnonzero(record.subject == subject)
        for position, t0 in zip(design.free, row, strict=True):
            rts = record.rt[own[depends[design.cell_of_trial[own], position]]]
            after = rts[rts > t0].min(initial=np.inf) * (1 - wall_margin())
            if np.isfinite(walls[subject, position]):
                walls[subject, position] = min(after, walls[subject, position])
    coordinates = make_coordinates(design, problem.starts.typical_sizes(), walls, record.unused())
    # Any B above 0 would put that response before the onset too.
    is_B = [design.coefficients[i].parameter == "B" for i in design.free]
    lower, upper = coordinates.lower[subjects], coordinates.upper[subjects]
    at_zero = is_B & (coordinates.of_subjects(subjects).position(values) < lower + _NEAR_ZERO)
    coordinates.upper[subjects] = np.where(at_zero, lower, upper)
    return dataclasses.replace(problem, walls=walls, coordinates=coordinates)
