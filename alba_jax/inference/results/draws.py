"""Draws from a posterior or a prior, labelled as ArviZ expects."""

import itertools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from alba_jax.data.columns import label_text
from alba_jax.errors import InputError
from alba_jax.inference.results.records import make_tree
from alba_jax.inference.sampling.diagnostics import Draws, r_hat_and_ess
from alba_jax.model.hierarchy import Hierarchy
from alba_jax.model.priors import CORRELATION, describe
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats

# The ends of the central 95% and 50% intervals, about the median.
INTERVAL: tuple[float, ...] = (0.025, 0.25, 0.5, 0.75, 0.975)


def _pairs(hierarchy: Hierarchy) -> list[str]:
    correlated = hierarchy.varying if CORRELATION in hierarchy.priors else ()
    return [f"{first}, {second}" for first, second in itertools.combinations(correlated, 2)]


def flat_names(hierarchy: Hierarchy, subjects: pd.Series) -> list[str]:
    """For each entry of `target.flat_draw`."""
    return [
        *(f"group_{name}" for name in hierarchy.free),
        *hierarchy.mu_sites,
        *hierarchy.sd_sites,
        *(f"{CORRELATION}[{pair}]" for pair in _pairs(hierarchy)),
        *(f"{name} of subject {subject}" for subject in subjects for name in hierarchy.varying),
    ]


def _stem_and_label(name: str) -> tuple[str, str]:
    stem, _, rest = name.partition("[")
    return stem, rest[:-1]


def draws_tree(
    kind: str, record: Record, hierarchy: Hierarchy, draws: Draws, about: dict[str, Any]
) -> xr.DataTree:
    free, varying, pairs = hierarchy.free, hierarchy.varying, _pairs(hierarchy)
    ends = np.cumsum([len(free), len(free), len(varying), len(pairs)])
    medians, mu, sd, correlations, values = np.split(draws.values.astype(float), ends, -1)
    values = values.reshape(*values.shape[:2], -1, len(varying))
    values = np.where(record.unused()[:, hierarchy.positions], np.nan, values)
    between = {_stem_and_label(name)[0] for name in set(free) - set(varying)}

    def by_stem(prefix: str, names: Sequence[str], array: Floats) -> dict[str, xr.DataArray]:
        stems, labels = np.array([_stem_and_label(name) for name in names], object).T
        variables = {}
        for stem in dict.fromkeys(stems):
            axis = f"{stem}_term" if names is free and stem in between else f"{stem}_cell"
            axes = [*("chain", "draw", "subject")[: array.ndim - 1], axis]
            own = labels[stems == stem].astype(str)
            variable = xr.DataArray(array[..., stems == stem], {axis: own}, axes)
            variables[prefix + stem] = variable if own[0] else variable.squeeze(axis, drop=True)
        return variables

    variables = by_stem("group_", free, medians) | by_stem("mu_", free, mu)
    variables |= by_stem("sd_", varying, sd)
    if pairs:
        axes = "chain", "draw", "pair"
        variables[CORRELATION] = xr.DataArray(correlations, {"pair": pairs}, axes)
    variables |= by_stem("", varying, values)

    counts = {"chain": np.arange(len(values)), "draw": np.arange(values.shape[1])}
    subjects = _as_coordinate(record.subjects)
    groups = {kind: xr.Dataset(variables, {**counts, "subject": subjects})}
    if kind == "posterior":
        stats = {name: (("chain", "draw"), x) for name, x in draws.stats.items()}
        groups["sample_stats"] = xr.Dataset(stats, counts)
        observed = {"rt": record.rt, "response": record.response_labels}
        groups["observed_data"] = xr.Dataset(
            {name: ("trial", x) for name, x in observed.items()},
            {"trial": np.arange(len(record.trials))},
        )
    priors = {site: describe(prior) for site, prior in hierarchy.priors.items()}
    return make_tree(kind, record, groups, about | {"priors": json.dumps(priors)})


def _as_coordinate(subjects: pd.Series) -> NDArray[Any]:
    if subjects.dtype.kind in "iu":
        return subjects.to_numpy(np.int64)
    return np.array([label_text(subject) for subject in subjects])


def draws_of(tree: Any, kinds: Sequence[str] = ("posterior", "prior")) -> xr.Dataset:
    kind = tree.attrs.get("kind") if isinstance(tree, xr.DataTree) else None
    if kind not in kinds:
        raise InputError(
            f"Expected the result of alba.sample, not {kind or type(tree).__name__}. "
            "To read one from a file, use alba.load(path)."
        )
    return tree[kind].to_dataset()


def named_draws(draws: xr.Dataset) -> dict[str, xr.DataArray]:
    """[chain, draw] or [chain, draw, subject], under names such as `sd_B[speed]`."""
    named = {}
    for stem, variable in draws.data_vars.items():
        axes = [axis for axis in variable.dims if axis not in ("chain", "draw", "subject")]
        if not axes:
            named[str(stem)] = variable
            continue
        for index, label in enumerate(variable[axes[0]].values):
            named[f"{stem}[{label}]"] = variable.isel({axes[0]: index}, drop=True)
    return named


def coefficient_draws(draws: xr.Dataset, record: Record, most: int | None = None) -> Floats:
    """[draw, subject, coefficient], chain after chain, thinned evenly to at most `most` draws."""
    if list(map(label_text, draws["subject"].values)) != list(map(label_text, record.subjects)):
        raise InputError("Some subjects have been cut from these draws. Use the whole result.")
    named, total = named_draws(draws), draws.sizes["chain"] * draws.sizes["draw"]
    kept = np.linspace(0, total - 1, min(most or total, total)).round().astype(int)
    values = np.zeros((len(kept), len(record.subjects), len(record.design.coefficients)))
    for position, coefficient in enumerate(record.design.coefficients):
        # A between-subject weight is neither of these: the subjects' own values hold its effect.
        if coefficient.fixed is not None:
            values[..., position] = coefficient.fixed
        elif coefficient.name in named:
            values[..., position] = named[coefficient.name].values.reshape(total, -1)[kept]
    return np.nan_to_num(values)


def summary(posterior: xr.DataTree) -> pd.DataFrame:
    """A row for each parameter of the group, and then for each of every subject."""
    draws = draws_of(posterior)
    rows, columns = [], []
    for name, variable in named_draws(draws).items():
        subjects = draws["subject"].values.tolist() if "subject" in variable.dims else [None]
        values = variable.values.reshape(*variable.shape[:2], -1)
        known = ~np.isnan(values[0, 0])
        rows += [(name, subject) for subject in itertools.compress(subjects, known)]
        columns.append(values[..., known])
    values = np.concatenate(columns, -1)
    table = pd.DataFrame(rows, columns=["parameter", "subject"], dtype=object)
    table["mean"], table["sd"] = values.mean((0, 1)), values.std((0, 1))
    table[["2.5%", "median", "97.5%"]] = np.quantile(values, INTERVAL[::2], (0, 1)).T
    if "posterior" in posterior:
        table["r_hat"], table["ess_bulk"] = r_hat_and_ess(values)
    return table
