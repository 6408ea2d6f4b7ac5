"""Each subject's best optimum: rough searches from several starts, then exact ones from the best.

A rough search works on a sketch of the trials or, under QMP, with few nodes in each bin. What is
reported always comes from an exact search on the trials themselves.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from alba_jax.inference.batches.devices import present_precision
from alba_jax.inference.batches.padding import padded
from alba_jax.inference.batches.runner import Runner
from alba_jax.inference.fitting.coordinates import Coordinates
from alba_jax.inference.fitting.newton import Status
from alba_jax.inference.fitting.problem import Problem
from alba_jax.inference.fitting.search import Found, Job, search
from alba_jax.model.bins import RoughBinTiles
from alba_jax.model.likelihood import Packed
from alba_jax.numerics.batch import Floats

Subjects = NDArray[np.intp]

DEFAULT_STARTS = 4
_FURTHER_STARTS = 16
_FURTHER_STARTS_WITH_SLACK = 4
_SUBJECTS_A_STREAM = 64  # of random numbers
# Differences in log likelihood.
_SLACK = {"float64": 1e-7, "float32": 1e-6}
_SAME_OPTIMUM = {"float64": 1e-3, "float32": 1e-2}
_CLOSE_RIVAL = 2.0
# Standard errors along the least curved direction, in coordinates.
_LONG_RIDGE, _LONGEST_RIDGE = 0.55, 1.0
_MOST_RIVALS = 4  # to search from exactly


class Searcher:
    """Make it under `computing_in`. A subject's result does not depend on who is searched with it.

    Args:
        first: The number of the problem's first subject, if it is a part of a larger batch.
        slack: As in `climb`, for the searches on the trials themselves.
    """

    def __init__(
        self, problem: Problem, starts: int, seed: int, first: int = 0, slack: float = 0.0
    ) -> None:
        self._problem, self._starts, self._seed, self._first = problem, starts, seed, first
        self._precision, self._slack = str(present_precision()), slack
        self._exact = self._rough = self._runner(problem.packed)
        if problem.binned:
            tiles = RoughBinTiles(*problem.packed.tiles)
            self._rough = self._runner(problem.packed._replace(tiles=tiles))

    def _runner(self, packed: Packed) -> Runner:
        problem, size = self._problem, len(self._problem.design.free)
        coordinates = Coordinates._make(
            [*padded(problem.coordinates[:4]), *problem.coordinates[4:]]
        )
        return Runner(
            search,
            problem.design.structure,
            (_padded(packed), coordinates),
            Job(0, 0, np.zeros(size), np.zeros((size, size)), 0.0),
            most=self._starts * len(problem.subjects),
            numbers=problem.tile_size,
            looping=True,
        )

    def best(self, subjects: Subjects, advance: Callable[[float], None]) -> Found:
        rough = self._explore(subjects, 0, self._starts, lambda n: advance(0.7 * n / self._starts))
        in_doubt = self._in_doubt(rough)
        self._follow_ridges(subjects, rough)
        _, best = self._polish(subjects, rough, np.zeros((len(subjects), 0)))
        doubtful = np.flatnonzero(in_doubt | (best.status != Status.CONVERGED))
        if len(doubtful):
            count = _FURTHER_STARTS_WITH_SLACK if self._slack else _FURTHER_STARTS
            further = self._explore(subjects[doubtful], 1, count, lambda _: None)
            heights = rough.log_likelihood[doubtful]
            known = np.where(best.status[doubtful, None] == Status.CONVERGED, heights, np.nan)
            rows, found = self._polish(subjects[doubtful], further, known)
            keep_better(best, doubtful[rows], found)
        return best

    def exactly(self, subjects: Subjects, starts: Any, models: Any = 0.0) -> Found:
        models = np.broadcast_to(models, (*starts.shape, starts.shape[1]))
        slack = np.full(len(subjects), self._slack)
        return self._exact(Job(subjects, subjects, starts, models, slack))

    def _explore(
        self, subjects: Subjects, stage: int, count: int, on_done: Callable[[int], None]
    ) -> Found:
        """[subject, start]."""
        problem, subject = self._problem, np.repeat(subjects, count)
        values = self._draw_starts(subjects, stage, count)[:, problem.design.free]
        starts = problem.coordinates.of_subjects(subject).position(values)
        models = np.broadcast_to(0.0, (*starts.shape, starts.shape[1]))
        slack = np.full(len(subject), _SLACK[self._precision])
        found = self._rough(
            Job(subject, problem.sketch_of[subject], starts, models, slack), on_done
        )
        return jax.tree.map(lambda x: x.reshape(len(subjects), count, *x.shape[1:]), found)

    def _draw_starts(self, subjects: Subjects, stage: int, count: int) -> Floats:
        streams, places = np.divmod(self._first + subjects, _SUBJECTS_A_STREAM)
        attempt, parts = np.tile(np.arange(count), _SUBJECTS_A_STREAM), []
        for stream in np.unique(streams):
            wanted = streams == stream
            everyone = np.full(_SUBJECTS_A_STREAM, subjects[wanted][0])
            everyone[places[wanted]] = subjects[wanted]
            random = np.random.default_rng([self._seed, stage, stream])
            values = self._problem.starts.draw(random, np.repeat(everyone, count), attempt)
            parts += [*values.reshape(_SUBJECTS_A_STREAM, count, -1)[places[wanted]]]
        return np.concatenate(parts)

    def _follow_ridges(self, subjects: Subjects, rough: Found) -> None:
        """Search again from both ends of a long ridge, where a second optimum often lies.

        In the LBA, one end has A = 0. What is better takes the place of the best in `rough`.
        """
        index = np.arange(len(subjects)), _heights(rough).argmax(1)
        best = jax.tree.map(lambda x: x[index], rough)
        curvatures, directions = np.linalg.eigh(np.nan_to_num(best.hessian, posinf=0, neginf=0))
        length = np.maximum(curvatures[:, 0], _LONGEST_RIDGE**-2) ** -0.5
        rows = np.flatnonzero(length > _LONG_RIDGE)
        subject, own = subjects[rows], self._problem.coordinates.of_subjects(subjects[rows])
        slack = np.full(len(rows), _SLACK[self._precision])
        for side in (-2, 2):
            starts = best.position[rows] + side * length[rows, None] * directions[rows, :, 0]
            starts, sources = starts.clip(own.lower, own.upper), self._problem.sketch_of[subject]
            found = self._rough(Job(subject, sources, starts, best.hessian[rows], slack))
            better = _heights(found) > _heights(rough).max(1)[rows] + _SAME_OPTIMUM[self._precision]
            for column, values in zip(rough, found, strict=True):
                column[rows[better], index[1][rows[better]]] = values[better]

    def _polish(self, subjects: Subjects, rough: Found, known: Any) -> tuple[Subjects, Found]:
        """From each rough optimum that could turn out the best, unless its height is `known`.

        Returns the rows that had any, and the best of each.
        """
        order = np.argsort(-rough.log_likelihood, 1, kind="stable")
        heights = np.take_along_axis(_heights(rough), order, 1)
        same = _SAME_OPTIMUM[self._precision]
        distinct = np.diff(heights, prepend=np.inf) < -same
        highest = np.fmax.reduce(np.hstack([heights, known]), 1, keepdims=True)
        new = ~(np.abs(heights[..., None] - known[:, None]) < same).any(-1)
        close = (heights >= highest - _CLOSE_RIVAL) & (distinct.cumsum(1) <= _MOST_RIVALS)
        row, place = np.nonzero(distinct & close & new)
        starts = jax.tree.map(lambda x: x[row, order[row, place]], rough)
        found = self.exactly(subjects[row], starts.position, starts.hessian)
        rows, firsts = np.unique(row, return_index=True)
        return rows, jax.tree.map(lambda x: x[np.lexsort((-merit(found), row))[firsts]], found)

    def _in_doubt(self, rough: Found) -> NDArray[np.bool_]:
        """One witness is too few; and between two optima that are nearly level, a third may lie."""
        shortfall = _heights(rough).max(1, keepdims=True) - _heights(rough)
        witnesses = (shortfall < _SAME_OPTIMUM[self._precision]).sum(1)
        rivals = (shortfall < _CLOSE_RIVAL).sum(1) - witnesses
        return (witnesses < min(2, shortfall.shape[1])) | (rivals > 0)


def keep_better(best: Found, rows: NDArray[np.intp], new: Found) -> NDArray[np.bool_]:
    """Update these rows of `best`, and say which of them changed."""
    better = merit(new) > merit(best)[rows]
    for column, values in zip(best, new, strict=True):
        column[rows[better]] = values[better]
    return better


def merit(found: Found) -> Floats:
    """Of searches that end at one optimum, a converged one is the better."""
    bonus = _SAME_OPTIMUM[found.log_likelihood.dtype.name]
    return _heights(found) + bonus * (found.status == Status.CONVERGED)


def _heights(found: Found) -> Floats:
    return np.nan_to_num(found.log_likelihood, nan=-1e30, neginf=-1e30)


def _padded(packed: Packed) -> Packed:
    tallies = packed.tallies and _padded(packed.tallies)
    return Packed(padded(packed.tiles), padded(packed.first_tile), None, None, tallies)
