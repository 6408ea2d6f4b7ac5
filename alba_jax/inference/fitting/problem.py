"""A model and its trials, checked and made ready to search."""

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import where
from alba_jax.errors import InputError
from alba_jax.inference.fitting.coordinates import Coordinates, make_coordinates
from alba_jax.inference.fitting.starts import Starts
from alba_jax.model.bins import bin_trials
from alba_jax.model.design import Design
from alba_jax.model.identification import check_identified
from alba_jax.model.likelihood import Packed
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats


@dataclasses.dataclass(frozen=True)
class Problem:
    """Arrays have one row a subject.

    Attributes:
        design: The record's, with its options merged.
        sketch_of: The subject in `packed` that is its sketch, or else itself.
        fastest: [subject, coefficient]: the least rt among the trials that depend on it, or inf.
        walls: The same, less a margin, for the cells of `t0`; and otherwise inf.
        unused: [subject, free coefficient]: none of the subject's trials depends on it.
        log_copies: What merging options has added to the log likelihood.
        binned: Whether the objective is QMP. The lowest edges then stand in for rts.
    """

    record: Record
    design: Design
    n_trials: NDArray[np.intp]
    packed: Packed
    sketch_of: NDArray[np.intp]
    starts: Starts
    coordinates: Coordinates
    fastest: Floats
    walls: Floats
    unused: NDArray[np.bool_]
    log_copies: Floats
    binned: bool

    @property
    def subjects(self) -> pd.Series:
        return self.record.subjects

    @property
    def tile_size(self) -> int:
        """Accumulators to evaluate in one tile."""
        return self.packed.tiles.length * self.design.structure.n_accumulators


def prepare(
    record: Record, bins_by: Sequence[str] | None = None, sketched: bool = False
) -> Problem:
    """For the likelihood; or, given further columns that make conditions, for QMP."""
    model, trials, rt = record.model, record.trials, record.rt
    if bins_by is None:
        (design, packed, log_copies, sketch_of), limits = record.merged(sketched), rt
    else:
        design, packed, limits = bin_trials(record, bins_by)
        log_copies, sketch_of = np.zeros(len(rt)), np.arange(len(record.subjects))
    subject = record.subject
    starts = Starts(model, design, subject, rt)
    if guesses := design.structure.recording.lapse_rts:
        # A guess can come before t0, but half of the responses will not be guesses.
        medians = pd.Series(np.where(rt < np.inf, rt, np.nan)).groupby(subject).transform("median")
        limits = np.where(rt >= guesses[0], np.fmax(limits, medians.to_numpy()), limits)
    generic = starts.draw(np.random.default_rng(0), *np.zeros((2, 1), np.intp))[0]
    check_identified(design, generic)

    fastest = _fastest_dependent_trials(design, subject, limits)
    is_t0 = [c.parameter == "t0" and c.by_cell for c in design.coefficients]
    _check_room_for_t0(design, trials, limits)
    walls = np.where(is_t0, fastest * (1 - wall_margin()), np.inf)
    unused = record.unused()
    return Problem(
        record=record,
        design=design,
        n_trials=np.bincount(subject),
        packed=packed,
        sketch_of=sketch_of,
        starts=starts,
        coordinates=make_coordinates(design, starts.typical_sizes(), walls, unused),
        fastest=fastest,
        walls=walls,
        unused=unused[:, design.free],
        log_copies=np.bincount(subject, log_copies).astype(float),
        binned=bins_by is not None,
    )


def wall_margin() -> float:
    """With B = 0, the likelihood can rise right up to t0 = rt, where it is 0. So t0 stops short of
    the fastest response by this share of it, which costs about 1e-5 in float64."""
    return max(1e-8, 10 * float(jnp.finfo(jnp.result_type(float)).eps))


def _fastest_dependent_trials(design: Design, subject: NDArray[np.intp], rt: Floats) -> Floats:
    depends = design.dependence()
    fastest = np.full((depends.shape[1], subject.max() + 1), np.inf)
    for row, in_cell in zip(fastest, depends.T, strict=True):
        chosen = in_cell[design.cell_of_trial]
        np.minimum.at(row, subject[chosen], rt[chosen])
    return fastest.T


def _check_room_for_t0(design: Design, trials: pd.DataFrame, rt: Floats) -> None:
    for column, position in enumerate(design.positions("t0")):
        t0 = design.coefficients[position]
        least = t0.lower if t0.fixed is None else t0.fixed
        applies = design.cells.matrices["t0"][design.cell_of_trial, 0, column] != 0
        too_fast = applies & (rt * (1 - wall_margin()) <= least)
        if t0.by_cell and too_fast.any():
            raise InputError(
                f"rt is {rt[too_fast][0]:g} at {where(trials, too_fast)}, but {t0.name} is held at "
                f"or above {least:g}, so no response can be that fast. Lower it or remove the row."
            )
