"""Random starting values that suit each subject's response times."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.model.design import Design
from alba_jax.model.model import Model

Floats = NDArray[np.float64]

_CELL_JITTER = 0.2


class Starts:
    """Draws coefficients that put every cell near one plausible value of each parameter."""

    def __init__(self, model: Model, design: Design, subject: NDArray[np.intp], rt: Floats) -> None:
        self._design, self._input_range = design, design.input_range
        by_subject = pd.Series(rt).groupby(subject)
        self._fastest: Floats = np.asarray(by_subject.min())
        self._median: Floats = np.maximum(np.asarray(by_subject.median()), 1.1 * self._fastest)
        names = design.structure.family.parameters
        self._constant = np.concatenate([design.constant(name) for name in names])
        self._reach = np.concatenate([np.abs(design.cells.matrices[x]).max((0, 1)) for x in names])

        self._evidence_unit = 1.0
        if anchor := model.scale_anchor:
            self._evidence_unit = anchor[1] / self._typical_values()[anchor[0]]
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

    def typical_sizes(self) -> Floats:
        """For each coefficient, a change that matters about as much as any other's."""
        typical, logged = self._typical, self._design.structure.log_linked
        sizes = [
            1 if c.parameter in logged else typical[c.parameter] for c in self._design.coefficients
        ]
        return np.array(sizes) / np.where(self._reach > 0, self._reach, 1)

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
        jitter = _CELL_JITTER * np.array([c.by_cell and c.parameter != "t0" for c in coefficients])
        return values * np.exp(jitter * random.standard_normal(values.shape))
