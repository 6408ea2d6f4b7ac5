"""Simulate from each of several models, and fit them all."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alba_jax.data.columns import condition_columns
from alba_jax.data.files import FilePath
from alba_jax.errors import InputError, listing
from alba_jax.inference.batches.checkpoint import Checkpoint
from alba_jax.inference.batches.devices import Precision, computing_in, present_precision
from alba_jax.inference.batches.rounds import Advance, Columns, in_rounds
from alba_jax.inference.fitting.estimates import criteria
from alba_jax.inference.fitting.fit import Objective, checked_search
from alba_jax.inference.fitting.newton import Status
from alba_jax.inference.fitting.optima import DEFAULT_STARTS, Searcher
from alba_jax.inference.fitting.problem import Problem, prepare
from alba_jax.inference.fitting.steps import may_have_steps, settled_below_responses
from alba_jax.model.record import Record, digest
from alba_jax.studies.experiment import (
    Experiment,
    Studied,
    checked_repeats,
    labelled,
    repeated,
    repeats_a_round,
    template_of,
)
from alba_jax.studies.mimicry import CRITERIA, Criterion, Landscape
from alba_jax.studies.truths import Source

_USUAL_DATA_SETS = 500
# Only the heights of the maxima are needed, so searches end this close, and measure no Hessian.
_SLACK = 3e-4


def landscape(
    models: Mapping[str, Studied],
    parameters: Mapping[str, Source] | None = None,
    design: pd.DataFrame | None = None,
    *,
    repeats: int | None = None,
    objective: Objective = "likelihood",
    criterion: Criterion = "log_likelihood",
    by: str | Sequence[str] = (),
    starts: int = DEFAULT_STARTS,
    seed: int = 0,
    precision: Precision = None,
    checkpoint: FilePath | None = None,
    progress: bool = False,
) -> Landscape:
    """How well a design tells models apart.

    Args:
        models: Two or more, by name; or earlier results for the same trials.
        parameters: For each name, where its true values come from, as in `recover`.
        design: The trials to simulate, for one or more subjects.
        repeats: How often each model simulates the whole design. By default, enough for 500
            subjects.
        criterion: What judges a fit: "log_likelihood", "aic" or "bic".
        by: Under QMP, further columns that make conditions, beside those in any model's formulas.

    The other arguments are those of `fit`.
    """
    bins_by = checked_search(objective, by, starts, seed)
    if criterion not in CRITERIA:
        raise InputError(f"Unknown criterion {criterion!r}. Choose from: {listing(CRITERIA)}.")
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError(
            "A landscape needs two or more models by name, as in {'lba': a, 'ddm': b}."
        )
    sources: dict[str, Any] = {**models, **(parameters or {})}
    if unknown := sources.keys() - models.keys():
        raise InputError(f"There are parameters for {listing(unknown)}, which names no model.")
    templates = {name: template_of(model, design) for name, model in models.items()}
    _check_comparable(templates)
    first = next(iter(templates.values()))
    repeats, subjects = checked_repeats(repeats, first, _USUAL_DATA_SETS), len(first.subjects)
    experiments = [
        Experiment.of(template, sources[name], repeats, seed, number)
        for number, (name, template) in enumerate(templates.items())
    ]
    if bins_by is not None:
        named = [name for x in templates.values() for name in x.model.conditions]
        bins_by = sorted(condition_columns(first.trials, [*named, *bins_by]))
    size = repeats_a_round(first, repeats)

    def work(items: range, advance: Advance) -> Columns:
        fits = []
        for experiment in experiments:
            outcomes = experiment.simulate(items, size)
            records = (repeated(x, outcomes, bins_by or ()) for x in templates.values())
            problems = [prepare(record, bins_by, sketched=True) for record in records]
            _check_same_bins(dict(zip(templates, problems, strict=True)))
            fits += [heights(problem, items, advance) for problem in problems]
        return {name: np.stack([fit[name] for fit in fits], 1) for name in fits[0]}

    def heights(problem: Problem, items: range, advance: Advance) -> Columns:
        # Only a full search can tell a step from a maximum.
        slack = 0 if may_have_steps(problem) else _SLACK
        searcher = Searcher(problem, starts, seed, items.start * subjects, slack)
        everyone, share = np.arange(len(problem.subjects)), 1 / (subjects * len(models) ** 2)
        best = searcher.best(everyone, lambda done: advance(done * share))
        _, best = settled_below_responses(problem, best)
        return {
            "log_likelihood": best.log_likelihood - problem.log_copies,
            "n_trials": problem.n_trials,
            "n_parameters": (~problem.unused).sum(1),
            "failed": ~np.isin(best.status, (Status.CONVERGED, Status.FLAT)),
        }

    with computing_in(precision):
        settings = "landscape", bins_by, starts, present_precision()
        saved = Checkpoint(checkpoint, digest(*(x.fingerprint(*settings) for x in experiments)))
        rows = in_rounds(work, repeats, size, saved, "Repeats", progress)
    truths = {name: x.truths for name, x in zip(models, experiments, strict=True)}
    return Landscape(_fits(list(models), first, rows), truths, criterion)


def _check_comparable(templates: dict[str, Record]) -> None:
    (name, first), *others = templates.items()
    for other, template in others:
        records = first, template
        if len({x.model.recording._replace(lapse_rts=None) for x in records}) > 1:
            raise InputError(
                f"{name} and {other} differ in their deadline, trimming, no-go option or scoring. "
                "Those belong to the experiment, so give both the same."
            )
        if set(first.design.responses) != set(template.design.responses):
            raise InputError(
                f"{name} has the responses {listing(first.design.responses)}, but {other} has "
                f"{listing(template.design.responses)}. Give both the same options."
            )
        shared = first.trials.columns.intersection(template.trials.columns)
        tables = (x.trials[shared].reset_index(drop=True).astype(str) for x in records)
        if first.trials is not template.trials and not next(tables).equals(next(tables)):
            raise InputError(f"{name} and {other} were fitted to different trials. Fit the same.")


def _check_same_bins(problems: dict[str, Problem]) -> None:
    (name, first), *others = problems.items()
    for other, problem in others if first.binned else ():
        ours, theirs = (x.packed.tiles.bins.counts for x in (first, problem))
        if not np.array_equal(np.sort(ours[ours > 0]), np.sort(theirs[theirs > 0])):
            raise InputError(
                f"Under QMP, {name} and {other} pool the trials differently, so their fits cannot "
                "be compared. Name the columns that tell their cells apart in by, such as "
                "stimulus, or use the likelihood."
            )


def _fits(names: list[str], template: Record, rows: Columns) -> pd.DataFrame:
    """From columns of [data set, generator and model]."""
    count, kinds = len(rows["failed"]), len(names)
    generator, data_set, model = np.indices((kinds, count, kinds)).reshape(3, -1)
    table = labelled(template, count).iloc[data_set].reset_index(drop=True)
    table.insert(0, "generator", pd.Series(pd.Categorical.from_codes(generator, pd.Index(names))))
    table["model"] = pd.Categorical.from_codes(model, pd.Index(names))
    table = table.assign(**{k: x[data_set, generator * kinds + model] for k, x in rows.items()})
    return table.assign(**criteria(table.log_likelihood, table.n_trials, table.n_parameters))
