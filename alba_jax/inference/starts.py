"""Random starting values that suit each subject's response times."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.model.design import Design

Floats = NDArray[np.float64]

_CELL_JITTER = 0.2


class Starts:
    """Draws coefficients that put every cell near one plausible value of each parameter."""

    def __init__(self, design: Design, subject: NDArray[np.intp], rt: Floats) -> None:
        self._design = design
        by_subject = pd.Series(rt).groupby(subject)
        self._fastest: Floats = np.asarray(by_subject.min())
        self._median: Floats = np.maximum(np.asarray(by_subject.median()), 1.1 * self._fastest)
        inputs = design.cells.inputs
        ranges = np.zeros(1) if inputs is None else np.nanmax(inputs, -1) - np.nanmin(inputs, -1)
        self._input_range = float(ranges.mean()) or 1.0

        # The coefficients that come nearest to giving a parameter's linear predictor 1 everywhere.
        self._constant, self._reach = np.zeros((2, len(design.coefficients)))
        for name, matrix in design.cells.matrices.items():
            rows, positions = matrix.reshape(-1, matrix.shape[-1]), design.positions(name)
            self._constant[positions] = np.linalg.lstsq(rows, np.ones(len(rows)))[0]
            self._reach[positions] = np.abs(rows).max(0)

        self._evidence_unit = 1.0
        self._evidence_unit = self._unit_of_fixed_values()
        self._typical = self._typical_values()

    def _guess(
        self, random: np.random.Generator, subjects: NDArray[np.intp], attempt: NDArray[np.intp]
    ) -> dict[str, Floats]:
        family = self._design.structure.family
        summary = self._fastest[subjects], self._median[subjects], self._input_range
        guess = family.guess(random, attempt, *summary)
        return {
            name: value * (self._evidence_unit if family.parameters[name].in_evidence_units else 1)
            for name, value in guess.items()
        }

    def _typical_values(self) -> dict[str, float]:
        subjects = np.resize(np.arange(len(self._fastest)), max(200, len(self._fastest)))
        guess = self._guess(np.random.default_rng(0), subjects, np.zeros_like(subjects))
        return {name: float(np.median(values)) for name, values in guess.items()}

    def _unit_of_fixed_values(self) -> float:
        """The scale of evidence that the model has chosen, by fixing sv or else something else."""
        parameters, typical = self._design.structure.family.parameters, self._typical_values()
        anchors = [
            c
            for c in self._design.coefficients
            if c.fixed and c.by_cell and parameters[c.parameter].in_evidence_units
        ]
        anchor = max(anchors, key=lambda c: c.parameter == "sv", default=None)
        return abs(anchor.fixed or 1) / typical[anchor.parameter] if anchor else 1.0

    def typical_sizes(self) -> Floats:
        """For each coefficient, a change that matters about as much as any other's."""
        typical, logged = self._typical, self._design.structure.log_linked
        sizes = [
            1 if c.parameter in logged else typical[c.parameter] for c in self._design.coefficients
        ]
        return sizes / np.where(self._reach > 0, self._reach, 1)

    def draw(
        self, random: np.random.Generator, subjects: NDArray[np.intp], attempt: NDArray[np.intp]
    ) -> Floats:
        """Every coefficient, for each of `subjects`."""
        guess = self._guess(random, subjects, attempt)
        # A regression has no bounds to hold it, so it starts clear of 0 and of the wall.
        if "t0" in self._design.structure.log_linked:
            guess["t0"] = np.minimum(guess["t0"], 0.9 * self._fastest[subjects])
        for name in self._design.structure.log_linked:
            guess[name] = np.log(np.maximum(guess[name], 0.1 * self._typical[name]))
        coefficients = self._design.coefficients
        values = np.stack([guess[c.parameter] for c in coefficients], -1) * self._constant
        jitter = [_CELL_JITTER * (c.by_cell and c.parameter != "t0") for c in coefficients]
        return values * np.exp(jitter * random.standard_normal(values.shape))
