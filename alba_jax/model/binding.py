"""Bind a model to a table of trials."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import labels, numbers, require_column, where
from alba_jax.data.files import MISSING
from alba_jax.data.markers import check_no_marker, looks_like_marker
from alba_jax.errors import InputError, listing, suggestion
from alba_jax.model.design import Cells, Coefficient, Design, Structure
from alba_jax.model.formulas import MOST_COEFFICIENTS, OPTION_TERMS, Columns, Formula
from alba_jax.model.grouping import distinct_rows
from alba_jax.model.model import Model
from alba_jax.model.options import (
    find_options,
    find_responses,
    option_index,
    read_inputs,
    set_sizes,
    upper_options,
    uses_stimulus,
    wrong_options,
)
from alba_jax.model.ties import bind_ties


def bind(model: Model, trials: pd.DataFrame) -> Design:
    """Bind a model to a table with standard column names. It needs no responses."""
    options = find_options(model, trials)
    for name, _ in model.family.added:
        if name in trials:
            raise InputError(
                f"{name} is a column, but a tie can use only parameters. Use it in a formula, or "
                "give the new parameter another name."
            )
    recording, inputs, stimulus, wrong = model.recording, None, None, None
    if model.inputs:
        inputs = read_inputs(model, trials)
    if recording.accuracy_only:
        wrong = wrong_options(trials, options, inputs, recording.set_size)
        stimulus = wrong.argmin(-1)
    elif uses_stimulus(model):
        advice = "The model needs each trial's right response. Name its column with --stimulus"
        other = ", or give the ALBA its --inputs." if model.family.pairwise else "."
        stimulus = option_index(trials, require_column(trials, "stimulus", advice + other), options)
    on_offer = None if inputs is None else ~np.isnan(inputs)
    if recording.set_size:
        on_offer = np.arange(len(options)) < set_sizes(trials, recording.set_size)[:, None]
    if model.family.pairwise and inputs is None:
        inputs = np.where(
            True if on_offer is None else on_offer, np.eye(len(options))[stimulus], np.nan
        )
    elif model.family.two_boundaries:
        inputs = np.eye(2)[upper_options(model, trials, options) if wrong is None else stimulus]
    deadlines = recording.deadlines(trials)

    variables = {name: _variables(formula, trials) for name, formula in model.formulas.items()}
    keys = [np.zeros((len(trials), 1)), inputs, stimulus, wrong, deadlines]
    keys += [on_offer] if recording.set_size else []
    keys += [pd.factorize(x)[0] for table in variables.values() for x in table.values()]
    cell_of_trial, first_trials = distinct_rows(np.column_stack([k for k in keys if k is not None]))

    matrices, coefficients, log_linked = {}, [], set()
    for name, parameter in model.family.parameters.items():
        formula = model.formulas.get(name) or Formula.parse(f"{name} ~ 1")
        # A term such as center(x) depends on every trial; the others need only one of each cell.
        seen = np.arange(len(trials)) if formula.has_computed_terms else first_trials
        columns = formula.columns(_rows(formula, variables.get(name, {}), seen, stimulus, options))
        matrix = columns.matrix.reshape(len(seen), -1, len(columns.labels))
        matrices[name] = matrix[first_trials] if formula.has_computed_terms else matrix
        undefined = ~np.isfinite(matrices[name].sum((1, 2)))[cell_of_trial]
        if undefined.any():
            raise InputError(f"{formula.text!r} has no finite value at {where(trials, undefined)}.")
        if not columns.by_cell and parameter.link:
            log_linked.add(name)
        coefficients += _coefficients(model, name, columns, name in log_linked)
    _check_names(model, coefficients)
    tied = bind_ties(model.ties, model.formulas, coefficients)
    for tie in tied:
        coefficients[tie.position] = _as_tied(model, coefficients[tie.position])

    no_go = np.tile(np.array(options) == recording.no_go, (len(first_trials), 1))
    available = None if on_offer is None or on_offer.all() else on_offer
    by_trial = Cells({}, inputs, available, wrong, None, deadlines).take(first_trials)
    cells = by_trial._replace(matrices=matrices, no_go=no_go if recording.no_go else None)
    if model.family.lapses:
        recording = recording._replace(lapse_rts=recording.guessing_rts(trials, deadlines))
    structure = Structure(model.family, len(options), frozenset(log_linked), tied, recording)
    responses = find_responses(model, trials, options)
    return Design(structure, coefficients, options, cells, cell_of_trial, responses)


def _variables(formula: Formula, trials: pd.DataFrame) -> dict[str, Any]:
    """A formula's trial-level variables, each as numbers or as labels."""
    variables: dict[str, Any] = {}
    for name in formula.variables:
        if name in OPTION_TERMS:
            continue
        advice = f"It is named in {formula.text!r}, which can also use match and option."
        column = require_column(trials, name, advice)
        is_label = name in formula.forced or column in ("subject", "stimulus")
        if trials[column].dtype.kind in "iuf" and not (is_label and name in formula.factors):
            variables[name] = numbers(trials, column)
            check_no_marker(trials, column, variables[name])
            continue
        variables[name] = levels = labels(trials, column)
        for level in levels.categories if column != "subject" else ():
            if "999" in level and looks_like_marker(level, levels):
                raise InputError(
                    f"{name} is {level} at {where(trials, levels == level)}, which looks like a "
                    "missing value. Correct it or, if it is a real level, give it another label."
                )
        if not is_label and trials[column].dtype != "category":
            _check_not_numbers(formula, name, levels, trials)
    return variables


def _check_not_numbers(
    formula: Formula, name: str, levels: pd.Categorical, trials: pd.DataFrame
) -> None:
    """One slip among numbers, or a missing-value mark among labels, must not become a level."""
    is_text = pd.to_numeric(levels.categories.to_series(), errors="coerce").isna().to_numpy()
    is_mark = levels.categories.str.casefold().isin(MISSING)
    odd = (is_mark if is_text.all() else is_text)[levels.codes]
    if odd.any():
        problem = "looks like a missing value" if is_text.all() else "stands among numbers"
        raise InputError(
            f"{name} is {levels[odd][0]!r} at {where(trials, odd)}, which {problem}. Correct it "
            f"or, if it is a real level, write C({name}) in {formula.text!r}."
        )


def _rows(
    formula: Formula,
    variables: dict[str, Any],
    trials: NDArray[np.intp],
    stimulus: NDArray[np.intp] | None,
    options: list[str],
) -> pd.DataFrame:
    """What a formula sees: a row for each of these trials or, if it asks, for each option too."""
    per_trial = len(options) if set(formula.variables) & set(OPTION_TERMS) else 1
    trial, option = np.repeat(trials, per_trial), np.tile(np.arange(per_trial), len(trials))
    rows = pd.DataFrame({name: x[trial] for name, x in variables.items()}, index=range(len(trial)))
    if "option" in formula.variables:
        rows["option"] = pd.Categorical.from_codes(option, pd.Index(options))
    if "match" in formula.variables and stimulus is not None:
        mismatch = (option != stimulus[trial]).astype(int)
        rows["match"] = pd.Categorical.from_codes(mismatch, pd.Index(["match", "mismatch"]))
    return rows


def _coefficients(
    model: Model, parameter: str, columns: Columns, log_linked: bool
) -> list[Coefficient]:
    default, known = (-math.inf, math.inf), model.family.parameters[parameter]
    if columns.by_cell:
        default = model.bounds.get(parameter, (known.lower, known.highest))
    stem = known.link + parameter if log_linked else parameter
    names = [f"{stem}[{label}]" if label else stem for label in columns.labels]
    if not columns.by_cell and parameter in model.bounds:
        raise InputError(
            f"{model.formulas[parameter].text!r} is a regression, so {parameter} cannot be bounded "
            f"as a whole. Bound its coefficients: {listing(names)}."
        )
    return [
        Coefficient(
            name,
            parameter,
            *model.bounds.get(name, default),
            model.fixed.get(name),
            columns.by_cell,
        )
        for name in names
    ]


def _as_tied(model: Model, coefficient: Coefficient) -> Coefficient:
    if coefficient.fixed is not None or coefficient.name in model.bounds:
        raise InputError(f"{coefficient.name} is tied, so it cannot be fixed or bounded as well.")
    return coefficient._replace(tied=True)


def _check_names(model: Model, coefficients: list[Coefficient]) -> None:
    names = [coefficient.name for coefficient in coefficients]
    if len(names) > MOST_COEFFICIENTS:
        raise InputError(
            f"The model has {len(names)} parameters, but the limit is {MOST_COEFFICIENTS}. "
            "Use fewer terms, or columns with fewer levels."
        )
    if len(set(names)) < len(names):
        raise InputError("Two cells would have the same name. Remove the commas from their labels.")
    for name in (*model.fixed, *model.bounds):
        if name not in names and name not in model.family.parameters:
            raise InputError(
                f"{name} is fixed or bounded, but the model has no such parameter."
                f"{suggestion(name, names)} It has: {listing(names)}."
            )
