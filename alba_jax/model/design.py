"""A model bound to a table of trials: its coefficients, and arrays that give each cell's values."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from alba_jax.distributions.base import DecisionDistribution
from alba_jax.distributions.lapses import WithLapses
from alba_jax.distributions.observed import Observed
from alba_jax.distributions.pooled import Pooled
from alba_jax.model.families.family import Family
from alba_jax.model.recording import Recording
from alba_jax.model.ties import Tied, with_ties
from alba_jax.numerics.batch import Floats


class Cells(NamedTuple):
    """The distinct kinds of trial. Every array leads with an axis for them.

    Attributes:
        matrices: For each parameter, [cell, option or 1, coefficient].
        inputs: The ALBA's inputs, or 1 for the DDM's upper response; [cell, option].
        available: [cell, option], or None if each option is on offer once in every cell.
        wrong: [cell, option], 1 for an error, if only accuracy is recorded.
        no_go: [cell, option], true for the option that is chosen by not responding.
        deadline: [cell].
    """

    matrices: dict[str, Any]
    inputs: Any
    available: Any
    wrong: Any = None
    no_go: Any = None
    deadline: Any = None

    def take(self, index: Any) -> "Cells":
        return jax.tree.map(lambda x: x[index], self)


class Coefficient(NamedTuple):
    """One number of a model. It is estimated unless it is fixed or tied."""

    name: str
    parameter: str
    lower: float
    upper: float
    fixed: float | None
    by_cell: bool  # it is the parameter's own value in one cell, not a regression weight
    tied: bool = False


@dataclasses.dataclass(frozen=True)
class Structure:
    """All that a compiled program needs to know of a model; the rest is in arrays."""

    family: Family
    n_options: int
    log_linked: frozenset[str]  # regressions on a log or a logit
    tied: tuple[Tied, ...]
    recording: Recording  # with `lapse_rts` filled in, if there are lapses

    @property
    def n_accumulators(self) -> int:
        return self.family.n_accumulators(self.n_options)

    def values(self, coefficients: Array, cells: Cells) -> dict[str, Array]:
        """Each parameter as [..., option or 1], from `coefficients[..., coefficient]`."""
        values, start, coefficients = {}, 0, with_ties(self.tied, coefficients, jnp)
        for name, parameter in self.family.parameters.items():
            matrix = cells.matrices[name]
            stop = start + matrix.shape[-1]
            value = (matrix * coefficients[..., None, start:stop]).sum(-1)
            values[name] = parameter.unlinked(value) if name in self.log_linked else value
            start = stop
        return values

    def distribution(self, coefficients: Array, cells: Cells) -> DecisionDistribution:
        """Of the responses, before any deadline or trimming."""
        values = self.values(coefficients, cells)
        base = self.family.distribution(values, self.n_options, cells.inputs, cells.available)
        if rts := self.recording.lapse_rts:
            base = WithLapses(base, values["lapse"][..., 0], rts, validate_args=False)
        return base if cells.wrong is None else Pooled(base, cells.wrong, validate_args=False)

    def observed(self, coefficients: Array, cells: Cells) -> Any:
        """Of the trials as they are recorded."""
        base, limits = self.distribution(coefficients, cells), self.recording
        if not (limits.omits or limits.trims):
            return base
        trimming = limits.min_rt, limits.max_rt
        return Observed(base, cells.deadline, cells.no_go, *trimming, validate_args=False)


@dataclasses.dataclass(frozen=True)
class Design:
    """A model bound to trials. `cell_of_trial` indexes `cells`.

    `responses` are the `options`, or the labels of a correct response and of an error.
    """

    structure: Structure
    coefficients: list[Coefficient]
    options: list[str]
    cells: Cells
    cell_of_trial: NDArray[np.intp]
    responses: list[str]

    @property
    def free(self) -> NDArray[np.intp]:
        """Positions of the coefficients that are estimated."""
        return np.flatnonzero([c.fixed is None and not c.tied for c in self.coefficients])

    @property
    def free_names(self) -> list[str]:
        return [self.coefficients[i].name for i in self.free]

    @property
    def held(self) -> Floats:
        """Every coefficient's fixed value, or 0."""
        return np.array([c.fixed or 0.0 for c in self.coefficients])

    @property
    def upper_boundary(self) -> str | None:
        """In words, which response it is, if the model has one."""
        if not self.structure.family.two_boundaries:
            return None
        if self.cells.wrong is not None:
            return "the correct response"
        uppers = np.unique(self.cells.inputs.argmax(-1))
        return f"response {self.options[uppers[0]]}" if len(uppers) == 1 else "the stimulus"

    def describe_options(self) -> str:
        upper, rts = self.upper_boundary, self.structure.recording.lapse_rts
        lines = [f"Options: {', '.join(self.options)}."]
        if self.cells.wrong is not None:
            lines.append("Recorded only as {} or {}.".format(*self.responses))
        lines += [f"Upper boundary: {upper}."] * bool(upper)
        lines += ["Lapses: from {:g} to {:g} s.".format(*rts)] if rts else []
        return " ".join(lines)

    @property
    def n_cells(self) -> int:
        return len(self.cells.matrices["t0"])

    @property
    def input_range(self) -> float:
        """How far apart a trial's inputs lie, as a rule."""
        inputs = self.cells.inputs
        if inputs is None:
            return 1.0
        ranges = np.nanmax(inputs, -1) - np.nanmin(inputs, -1)
        return float(ranges[self.cell_of_trial].mean()) or 1

    def constant(self, parameter: str) -> Floats:
        """The coefficients that come nearest to giving a linear predictor 1 everywhere."""
        matrix = self.cells.matrices[parameter]
        rows = matrix.reshape(-1, matrix.shape[-1])
        return np.linalg.lstsq(rows, np.ones(len(rows)))[0]

    def dependence(self) -> NDArray[np.bool_]:
        """[cell, coefficient]: whether the coefficient enters the cell."""
        names = self.structure.family.parameters
        enters = np.concatenate([self.cells.matrices[name].any(1) for name in names], -1)
        for tie in reversed(self.structure.tied):
            enters[:, tie.sources] |= enters[:, [tie.position]]
        return enters

    def positions(self, parameter: str) -> NDArray[np.intp]:
        return np.flatnonzero([c.parameter == parameter for c in self.coefficients])
