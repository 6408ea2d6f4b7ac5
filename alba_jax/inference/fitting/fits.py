"""The results of maximum likelihood, as a table."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from alba_jax.data.files import FilePath, write_table
from alba_jax.errors import listing
from alba_jax.inference.fitting.estimates import estimates_table
from alba_jax.inference.fitting.notes import anticipation_notes, missing_responses
from alba_jax.inference.fitting.problem import Problem
from alba_jax.inference.fitting.search import Found
from alba_jax.model.bins import bins_ids
from alba_jax.model.model import Model
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats


@dataclasses.dataclass(frozen=True, eq=False)
class Fits:
    """Every subject's maximum-likelihood fit.

    Attributes:
        table: One row a subject; docs/fitting.md describes the columns.
        parameters: The columns of `table` that hold estimates.
        record: The model and the trials.
    """

    table: pd.DataFrame
    parameters: list[str]
    record: Record

    @property
    def model(self) -> Model:
        return self.record.model

    @property
    def options(self) -> list[str]:
        """The response labels, in the model's order."""
        return self.record.design.options

    @property
    def fitted(self) -> pd.DataFrame:
        """The rows of the subjects who have trials."""
        return self.table[self.table.n_trials > 0]

    def coefficients(self) -> Floats:
        """[subject, coefficient], with the fixed ones, and 0 for any that a subject never uses."""
        design = self.record.design
        values = np.tile(design.held, (len(self.fitted), 1))
        values[:, design.free] = self.fitted[self.parameters]
        return np.where(self.record.unused(), 0, values)

    def all_values(self) -> pd.DataFrame:
        """A row a subject and a column a coefficient, with those that are fixed or tied."""
        coefficients = self.record.design.coefficients
        columns = {c.name: self.table[c.name] if c.fixed is None else c.fixed for c in coefficients}
        return pd.DataFrame(columns).set_axis(pd.Index(self.table.subject))

    def __repr__(self) -> str:
        shown = self.table[["subject", *self.parameters, "log_likelihood", "converged"]]
        return f"{self.model!r}\n{shown.round(3).to_string(index=False, max_rows=60)}"

    def summary(self) -> str:
        """A few lines on what was fitted, and on whatever needs a second look."""
        table = self.table
        of_bins = " of the quantile bins" if "objective" in table else ""
        lines = [
            self.record.describe_use(),
            f"Converged: {table.converged.sum()} of {len(table)} subjects. "
            f"Total log likelihood{of_bins}: {table.log_likelihood.sum():.3f}.",
        ]
        bounded = table.on_bound.str.split("; ")
        counts = {name: sum(name in names for names in bounded) for name in self.parameters}
        if any(counts.values()):
            parts = [f"{name} for {count}" for name, count in counts.items() if count]
            lines.append(f"Subjects with an estimate on a bound: {listing(parts)}.")
        for (converged, message), rows in table[table.message != ""].groupby(
            ["converged", "message"]
        ):
            heading = "Note" if converged else "Not converged"
            lines.append(f"{heading}: {message}, for subject {listing(rows.subject)}.")
        return "\n".join(lines)

    def to_csv(self, path: FilePath) -> None:
        """Write the table, whole or not at all."""
        write_table(self.table, path)


def describe_trials(problem: Problem) -> tuple[list[str], list[str]]:
    """What the table says of each subject's trials, whatever the fit: their name, and any note."""
    design, record = problem.design, problem.record
    has_t0 = np.isin(design.positions("t0"), design.free).any()
    held_down = has_t0 and not (problem.binned or design.structure.family.lapses)
    notes = anticipation_notes(record) if held_down else [""] * len(record.subjects)
    return bins_ids(record, problem.packed) if problem.binned else record.trials_ids(), notes


def summarise(problem: Problem, found: Found, about_trials: tuple[list[str], list[str]]) -> Fits:
    """The table of each subject's best search."""
    table, (ids, notes) = estimates_table(problem, found), about_trials
    if not table.converged.all():
        _add_notes(table, np.where(table.converged, "", missing_responses(problem.record)))
    _add_notes(table, notes)
    table.insert(0, "subject", problem.subjects)
    if problem.binned:
        table["objective"] = "qmp"
    if upper := problem.record.design.upper_boundary:
        table["upper_boundary"] = upper
    table["trials_id"] = ids
    if lost := problem.record.lost:
        zeros = dict.fromkeys(("log_likelihood", "n_trials", "n_parameters", "aic", "bic"), 0)
        why = {"on_bound": "", "message": "every trial was trimmed", "trials_id": "none"}
        empty = pd.DataFrame({"subject": lost, **zeros, "converged": False, **why})
        table = pd.concat([table, empty], ignore_index=True)
    return Fits(table, problem.design.free_names, problem.record)


def _add_notes(table: pd.DataFrame, notes: Any) -> None:
    pairs = zip(notes, table.message, strict=True)
    table["message"] = ["; ".join(filter(None, pair)) for pair in pairs]
