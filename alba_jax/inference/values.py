"""From the values that a user gives, by name, to rows of a design's coefficients."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import numbers
from alba_jax.data.trials import with_standard_names
from alba_jax.errors import InputError, listing, suggestion
from alba_jax.inference.fitting.fits import Fits
from alba_jax.model.design import Design
from alba_jax.model.families.family import stem_of
from alba_jax.model.model import Model
from alba_jax.model.ties import with_ties
from alba_jax.numerics.batch import Floats

Parameters = Mapping[str, float] | pd.DataFrame | Fits


def parameter_table(model: Model, parameters: Parameters) -> pd.DataFrame:
    if isinstance(parameters, Fits):
        return parameters.fitted
    if "kind" in getattr(parameters, "attrs", ()) and not isinstance(parameters, pd.DataFrame):
        raise InputError("simulate takes values or fits. For a posterior, use alba.predict.")
    if isinstance(parameters, pd.DataFrame):
        fitted = parameters["n_trials"] != 0 if "n_trials" in parameters else slice(None)
        return with_standard_names(parameters[fitted], {})
    for name in parameters:
        model.parameter_of(name)
    return pd.DataFrame([dict(parameters)])


def coefficient_rows(design: Design, table: pd.DataFrame, row: NDArray[np.intp]) -> Floats:
    """[row of the table, coefficient]."""
    names = [c.name for c in design.coefficients]
    parameters = design.structure.family.parameters
    for column in map(str, table.columns):
        stem = stem_of(column)
        if stem in parameters and column not in (*names, *parameters) and column[-3:] != "_se":
            raise InputError(
                f"{column} has a value, but the model has no such parameter in this design."
                f"{suggestion(column, names)} It has: {listing(names)}."
            )
    columns = []
    for coefficient, in_cell in zip(design.coefficients, design.dependence().T, strict=True):
        candidates = [coefficient.name, *([coefficient.parameter] * coefficient.by_cell)]
        given = next((name for name in candidates if name in table), None)
        if coefficient.fixed is not None:
            if given == coefficient.name and (numbers(table, given) != coefficient.fixed).any():
                raise InputError(
                    f"{given} has a value, but the model fixes it at {coefficient.fixed:g}. "
                    "Change the fixed value, or free it with a formula."
                )
            columns.append(np.full(len(table), coefficient.fixed))
            continue
        if coefficient.tied:
            columns.append(np.zeros(len(table)))
            continue
        if given is None:
            free = [names[i] for i in design.free]
            raise InputError(f"{coefficient.name} has no value. The model needs: {listing(free)}.")
        values = numbers(table, given, allow_blank=True)
        numbers(table.iloc[np.unique(row[in_cell[design.cell_of_trial]])], given)
        lowest, highest = parameters[coefficient.parameter][:2]
        if coefficient.by_cell and (values > highest).any():
            raise InputError(f"{given} is {np.nanmax(values):g}, but it is a share, from 0 to 1.")
        if coefficient.by_cell and (values < lowest).any():
            raise InputError(
                f"{given} is {np.nanmin(values):g}, but it must be {lowest:g} or more."
            )
        columns.append(np.nan_to_num(values))
    return _checked_ties(design, table, np.stack(columns, -1))


def _checked_ties(design: Design, table: pd.DataFrame, values: Floats) -> Floats:
    """A fit's table lists the tied values too. Rounding aside, they must agree with the ties."""
    with np.errstate(all="ignore"):
        tied = with_ties(design.structure.tied, values, np)
    for coefficient, column in zip(design.coefficients, tied.T, strict=True):
        if coefficient.tied and coefficient.name in table:
            given = numbers(table, coefficient.name, allow_blank=True)
            if (np.abs(given - column) > 0.02 * np.maximum(1, np.abs(column))).any():
                raise InputError(f"{coefficient.name} has a value other than its tie's. Remove it.")
    return values
