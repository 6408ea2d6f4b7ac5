"""Random starting values that suit each subject's response times."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.model.design import Design
from alba_jax.model.families.family import LAPSE, Hints
from alba_jax.model.model import Model
from alba_jax.model.ties import Tied, with_ties
from alba_jax.numerics.batch import Floats

_CELL_JITTER = 0.2
_PAST_GUESSES = 0.05  # a quantile
_NEWTON_STEPS = 5
_NUDGE = 1e-6
_UNITS = np.geomspace(1e-3, 1e3, 140)  # of evidence, a tenth apart


class Starts:
    """Draws coefficients that put every cell near one plausible value of each parameter."""

    def __init__(self, model: Model, design: Design, subject: NDArray[np.intp], rt: Floats) -> None:
        self._design, self._input_range = design, design.input_range
        answered = pd.Series(np.where(rt < np.inf, rt, np.nan))
        shares = _PAST_GUESSES if design.structure.family.lapses else 0, 0.5
        fastest, median = (
            answered.groupby(subject).quantile(x).fillna(answered.quantile(x)).to_numpy()
            for x in shares
        )
        self._fastest: Floats = fastest.astype(float)
        self._median: Floats = np.maximum(median, 1.1 * self._fastest)
        names = design.structure.family.parameters
        self._constant = np.concatenate([design.constant(name) for name in names])
        self._reach = np.concatenate([np.abs(design.cells.matrices[x]).max((0, 1)) for x in names])

        self._evidence_unit = 1.0
        self._ties_set_unit = bool(model.family.scale and model.ties and not model.scale_anchor)
        if anchor := model.scale_anchor:
            self._evidence_unit = anchor[1] / self._typical_values()[anchor[0]]
        self._typical = self._typical_values()

    def _guess(
        self, random: np.random.Generator, subjects: NDArray[np.intp], attempt: NDArray[np.intp]
    ) -> dict[str, Floats]:
        family = self._design.structure.family
        summary = self._fastest[subjects], self._median[subjects], self._input_range
        guess = family.guess(Hints(random, attempt, *summary))
        guess |= {"lapse": np.full(len(subjects), LAPSE.typical)} if family.lapses else {}
        guess |= {name: guess[like] for name, like in family.added}
        unit = self._unit_of_ties(guess) if self._ties_set_unit else self._evidence_unit
        return self._in_unit(guess, unit)

    def _in_unit(self, guess: dict[str, Floats], unit: Floats | float) -> dict[str, Floats]:
        known = self._design.structure.family.parameters
        return {name: x * unit ** known[name].in_evidence_units for name, x in guess.items()}

    def _unit_of_ties(self, guess: dict[str, Floats]) -> Floats:
        """For each guess, the unit in which it best obeys ties like v[mismatch] = 1 - v[match]."""
        design, scaled = self._design, self._in_unit(guess, _UNITS[:, None])
        values = np.stack([scaled[c.parameter] for c in design.coefficients], -1)
        with np.errstate(all="ignore"):
            ratios = with_ties(design.structure.tied, values, np) / values
        return _UNITS[np.nansum(np.abs(ratios - 1), -1, where=values != 0).argmin(0)]

    def _typical_values(self) -> dict[str, float]:
        subjects = np.resize(np.arange(len(self._fastest)), max(200, len(self._fastest)))
        guess = self._guess(np.random.default_rng(0), subjects, np.zeros_like(subjects))
        return {name: float(np.median(values)) for name, values in guess.items()}

    def typical_sizes(self) -> Floats:
        """For each coefficient, a change that matters about as much as any other's."""
        structure, typical = self._design.structure, dict(self._typical)
        for name, parameter in structure.family.parameters.items():
            is_log = parameter.lowest < 0 and not parameter.in_evidence_units
            if is_log or name in structure.log_linked:
                typical[name] = parameter.spread if is_log else 1
        sizes = [typical[c.parameter] for c in self._design.coefficients]
        return np.array(sizes) / np.where(self._reach > 0, self._reach, 1)

    def draw(
        self, random: np.random.Generator, subjects: NDArray[np.intp], attempt: NDArray[np.intp]
    ) -> Floats:
        """Every coefficient, for each of `subjects`."""
        guess = self._guess(random, subjects, attempt)
        # A regression has no bounds to hold it, so it starts clear of 0 and of the wall.
        if "t0" in self._design.structure.log_linked:
            guess["t0"] = np.minimum(guess["t0"], 0.9 * self._fastest[subjects])
        structure, coefficients = self._design.structure, self._design.coefficients
        for name in structure.log_linked:
            clear_of_zero = np.maximum(guess[name], 0.1 * self._typical[name])
            guess[name] = structure.family.parameters[name].linked(clear_of_zero)
        values = np.stack([guess[c.parameter] for c in coefficients], -1) * self._constant
        values *= np.exp(self._jitter() * random.standard_normal(values.shape))
        values = np.where([c.fixed is None for c in coefficients], values, self._design.held)
        with np.errstate(all="ignore"):
            for tie in structure.tied:
                self._aim(tie, values)
                values = with_ties([tie], values, np)
        return values

    def _jitter(self) -> Floats:
        """None where it could make a start impossible."""
        structure = self._design.structure
        jitter = [
            c.by_cell
            and c.parameter != "t0"
            and not structure.family.parameters[c.parameter].is_share
            for c in self._design.coefficients
        ]
        in_ties = [i for tie in structure.tied for i in (tie.position, *tie.sources)]
        return _CELL_JITTER * np.array(jitter) * ~np.isin(np.arange(len(jitter)), in_ties)

    def _aim(self, tie: Tied, values: Floats) -> None:
        """Move a parameter that the tie brought in, until the tied one is near its own guess."""
        added, coefficients = dict(self._design.structure.family.added), self._design.coefficients
        own = [i for i in tie.sources if coefficients[i].parameter in added]
        for source in [i for i in own if coefficients[i].fixed is None][:1] * _NEWTON_STEPS:
            now = tie.value(values, np)
            slope = tie.value(values + _NUDGE * (np.arange(len(coefficients)) == source), np) - now
            step = _NUDGE * (values[:, tie.position] - now) / slope
            values[:, source] += np.where(np.isfinite(step), step, 0)
