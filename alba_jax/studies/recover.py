"""Simulate from known parameters, and fit the same model again."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from alba_jax.data.columns import condition_columns
from alba_jax.data.files import FilePath
from alba_jax.errors import InputError, listing
from alba_jax.inference.batches.checkpoint import Checkpoint
from alba_jax.inference.batches.devices import Precision, computing_in, present_precision
from alba_jax.inference.batches.rounds import Advance, Columns, in_rounds
from alba_jax.inference.fitting.estimates import estimates_table
from alba_jax.inference.fitting.fit import Objective, checked_search
from alba_jax.inference.fitting.optima import DEFAULT_STARTS, Searcher
from alba_jax.inference.fitting.problem import prepare
from alba_jax.inference.fitting.steps import settled_below_responses
from alba_jax.inference.results.draws import INTERVAL, draws_of, named_draws
from alba_jax.inference.sample import posterior_of
from alba_jax.inference.sampling.diagnostics import Targets
from alba_jax.model.model import Model
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats
from alba_jax.studies.experiment import (
    Experiment,
    Studied,
    checked_repeats,
    labelled,
    repeated,
    repeats_a_round,
    template_of,
)
from alba_jax.studies.recovery import Recovery
from alba_jax.studies.truths import OF_GROUP, Source

_USUAL_DATA_SETS = {"fit": 500, "sample": 100}
# Each posterior gives only a few quantiles, whose errors average out over the repeats.
_TARGETS = Targets(r_hat=1.05, ess=100, divergent=0.02)


def recover(
    model: Studied,
    parameters: Source | None = None,
    design: pd.DataFrame | None = None,
    *,
    repeats: int | None = None,
    method: Literal["fit", "sample"] = "fit",
    objective: Objective = "likelihood",
    by: str | Sequence[str] = (),
    starts: int = DEFAULT_STARTS,
    seed: int = 0,
    precision: Precision = None,
    checkpoint: FilePath | None = None,
    progress: bool = False,
) -> Recovery:
    """How well a model's parameters can be recovered from a design.

    Args:
        model: The model; or an earlier result, which brings its model, values and trials.
        parameters: Where the true values come from: by name, a number, a range (low, high) or a
            NumPyro distribution; "prior"; fits, a table or a posterior; or a function of a NumPy
            generator and a count, which returns a table with that many rows.
        design: The trials to simulate, for one or more subjects. Your own trials will do.
        repeats: How often to simulate the whole design. By default, enough for 500 subjects, or
            for 100 under "sample".
        method: "fit" for maximum likelihood, or "sample" for each repeat's hierarchical posterior.

    The other arguments are those of `fit`.
    """
    bins_by = checked_search(objective, by, starts, seed)
    if method not in _USUAL_DATA_SETS:
        raise InputError(f"Unknown method {method!r}. Choose from: {listing(_USUAL_DATA_SETS)}.")
    if method == "sample" and (bins_by is not None or not isinstance(model, Model)):
        raise InputError("The method sample needs a Model, with its priors, and the likelihood.")
    template = template_of(model, design)
    repeats = checked_repeats(repeats, template, _USUAL_DATA_SETS[method])
    source: Any = model if parameters is None else parameters
    experiment = Experiment.of(template, source, repeats, seed)
    if method == "fit":
        size = repeats_a_round(template, repeats)
        work = functools.partial(_fit_round, experiment, size, bins_by, starts)
    else:
        size, work = 1, functools.partial(_sample_round, experiment)
    with computing_in(precision):
        settings = "recover", method, bins_by, starts, present_precision()
        saved = Checkpoint(checkpoint, experiment.fingerprint(*settings))
        rows = in_rounds(work, repeats, size, saved, "Repeats", progress)
    outcome = (_of_fits if method == "fit" else _of_posteriors)(experiment, rows)
    return Recovery(template.model, method, _estimates(template, outcome, rows["converged"]))


def _fit_round(
    experiment: Experiment,
    size: int,
    bins_by: list[str] | None,
    starts: int,
    repeats: range,
    advance: Advance,
) -> Columns:
    template, subjects = experiment.template, len(experiment.template.subjects)
    columns = condition_columns(template.trials, bins_by or ())
    record = repeated(template, experiment.simulate(repeats, size), columns)
    problem = prepare(record, bins_by, sketched=True)
    searcher = Searcher(problem, starts, experiment.seed[0], first=repeats.start * subjects)
    best = searcher.best(np.arange(len(record.subjects)), lambda done: advance(done / subjects))
    table = estimates_table(*settled_below_responses(problem, best))
    names = template.design.free_names
    return {
        "estimates": table[names].to_numpy(),
        "errors": table[[f"{name}_se" for name in names]].to_numpy(),
        "converged": table.converged.to_numpy(),
    }


def _sample_round(experiment: Experiment, repeats: range, _: Advance) -> Columns:
    template, outcomes = experiment.template, experiment.simulate(repeats, 1)
    record = template.with_outcomes(template.subject, *outcomes[:2])
    seed = (experiment.seed[0] + repeats.start) % 2**32
    posterior = posterior_of(record, seed, present_precision(), _TARGETS)
    named, names = named_draws(draws_of(posterior)), _compared(experiment)
    quantiles = np.full((len(template.subjects), len(names), len(INTERVAL)), np.nan)
    for column, name in enumerate(names):
        if name in named:
            quantiles[:, column] = np.quantile(named[name].values, INTERVAL, (0, 1)).T
    converged = np.full(len(quantiles), bool(posterior.attrs["converged"]))
    return {"quantiles": quantiles, "converged": converged}


def _compared(experiment: Experiment) -> list[str]:
    of_group = [name for name in experiment.truths if str(name).startswith(OF_GROUP)]
    return [*experiment.template.design.free_names, *map(str, of_group)]


class _Outcome(NamedTuple):
    """[data set, name], and for `quantiles` the levels of `INTERVAL`. Only some are `wanted`."""

    names: list[str]
    true: Floats
    quantiles: Floats
    wanted: NDArray[np.bool_]


def _of_fits(experiment: Experiment, rows: Columns) -> _Outcome:
    template, design = experiment.template, experiment.template.design
    margins = rows["errors"][..., None] * ndtri(INTERVAL)
    margins[..., INTERVAL.index(0.5)] = 0  # an estimate with no error still counts
    true = experiment.coefficients[:, design.free]
    used = np.resize(~template.unused()[:, design.free], true.shape)
    return _Outcome(design.free_names, true, rows["estimates"][..., None] + margins, used)


def _of_posteriors(experiment: Experiment, rows: Columns) -> _Outcome:
    """Those of the group go with each repeat's first subject."""
    names, own = _compared(experiment), experiment.subjects_own_values()
    wanted, free = ~np.isnan(rows["quantiles"][..., 0]), own.shape[1]
    wanted[np.arange(len(own)) % len(experiment.template.subjects) > 0, free:] = False
    true = np.hstack([own, experiment.truths[names[free:]]])
    return _Outcome(names, true, rows["quantiles"], wanted)


def _estimates(template: Record, outcome: _Outcome, converged: NDArray[np.bool_]) -> pd.DataFrame:
    """A row for each parameter of each data set, and one a repeat for those of the group."""
    (names, true, quantiles, wanted), free = outcome, len(template.design.free)
    row, column = np.nonzero(wanted)
    table = labelled(template, len(true)).iloc[row].reset_index(drop=True)
    if len(names) > free:
        table["subject"] = table.subject.astype(object).where(column < free, None)
    table["parameter"] = pd.Categorical.from_codes(column, pd.Index(names))
    table["true"], (lowest, low, estimate, high, highest) = true[wanted], quantiles[wanted].T
    intervals = {"low_50": low, "high_50": high, "low_95": lowest, "high_95": highest}
    return table.assign(estimate=estimate, **intervals, converged=converged[row])
