"""Compare models that were fitted to the same trials."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from alba_jax.data.columns import label_text, numbers, require_column
from alba_jax.errors import ConvergenceWarning, InputError, listing
from alba_jax.inference.fitting.fits import Fits
from alba_jax.inference.pointwise import chunks
from alba_jax.inference.results.draws import coefficient_draws, draws_of
from alba_jax.inference.results.records import record_of
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats
from alba_jax.progress import reporting

Compared = Fits | pd.DataFrame | xr.DataTree

_MOST_DRAWS = 4000
_FEWEST_DRAWS = 100
_HIGH_PARETO_K = 0.7


def compare(
    results: Mapping[str, Compared] | Sequence[Compared], *, progress: bool = False
) -> pd.DataFrame:
    """A row for each result, the best first: by PSIS-LOO for posteriors, and by AIC for fits.

    Args:
        results: Posteriors, or fits or their tables; by name, or in a list.
        progress: Whether to show progress on standard error.
    """
    if isinstance(results, Compared | str) or not len(results):
        raise InputError("compare takes results by name, as in compare({'lba': a, 'alba': b}).")
    if not isinstance(results, Mapping):
        results = {f"model {number + 1}": result for number, result in enumerate(results)}
    tables = {name: x.table if isinstance(x, Fits) else x for name, x in results.items()}
    fitted = {name: x for name, x in tables.items() if isinstance(x, pd.DataFrame)}
    if fitted and len(fitted) < len(results):
        raise InputError(
            f"Fits ({listing(fitted)}) cannot be compared with posteriors. Give only one kind."
        )
    table = _compare_fits(fitted) if fitted else _compare_posteriors(results, progress)
    if not table.converged.all():
        failed = listing(table.index[~table.converged])
        warnings.warn(
            f"Not converged, so the comparison may mislead: {failed}.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return table.rename_axis("model").reset_index()


def _check_same_trials(ids: dict[str, pd.Series]) -> None:
    """Each series gives the name of each subject's trials."""
    (first, expected), *others = ids.items()
    for name, given in others:
        pairs = (set(zip(x.index.map(label_text), x, strict=True)) for x in (expected, given))
        if differing := sorted({subject for subject, _ in set.symmetric_difference(*pairs)}):
            raise InputError(
                f"{first} and {name} were fitted to different trials, for subject "
                f"{listing(differing)}, so they cannot be compared. Fit both to the same trials, "
                "by one objective. Under QMP, --by or by= gives them the same conditions."
            )


def _compare_fits(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    sums = ["log_likelihood", "n_parameters", "aic", "bic"]
    for name, table in tables.items():
        needed = ("subject", "trials_id", "converged", *sums)
        advice = f"Is {name} a table from `alba fit`?"
        table = table.rename(columns={require_column(table, x, advice): x for x in needed})
        table = table.assign(**{column: numbers(table, column) for column in sums})
        tables[name] = table.set_index(table.subject.map(label_text))
    _check_same_trials({name: table.trials_id for name, table in tables.items()})
    result = pd.DataFrame({name: table[sums].sum() for name, table in tables.items()}).T
    result = result.astype({"n_parameters": int})
    for criterion in ("aic", "bic"):
        by_subject = pd.DataFrame({name: table[criterion] for name, table in tables.items()})
        best = by_subject.idxmin(axis=1)
        result[f"{criterion}_diff"] = result[criterion] - result[criterion].min()
        result[f"subjects_best_by_{criterion}"] = [(best == name).sum() for name in tables]
    verdicts = (table.converged.astype(str).str.casefold() for table in tables.values())
    result["converged"] = [set(verdict) == {"true"} for verdict in verdicts]
    return result.sort_values("aic", kind="stable")


def _compare_posteriors(posteriors: Mapping[str, Any], progress: bool) -> pd.DataFrame:
    draws = {name: draws_of(tree, ["posterior"]) for name, tree in posteriors.items()}
    records = {name: record_of(tree) for name, tree in posteriors.items()}
    _check_same_trials({name: pd.Series(x.trials_ids(), x.subjects) for name, x in records.items()})
    named = {"stimulus", *(name for x in records.values() for name in x.model.columns)}
    conditions = sorted(name for name in named if all(name in x.trials for x in records.values()))
    rows, pointwise = {}, {}
    for name, record in records.items():
        coefficients = coefficient_draws(draws[name], record, _MOST_DRAWS)
        if len(coefficients) < _FEWEST_DRAWS:
            raise InputError(f"{name} has under {_FEWEST_DRAWS} draws, too few to compare by.")
        with reporting(f"Trials of {name}", len(record.trials), progress) as advance:
            rows[name], loo = _criteria(record, coefficients, advance)
        pointwise[name] = loo[record.trial_order(conditions)]
    table = pd.DataFrame.from_dict(rows, orient="index")
    best = max(pointwise.values(), key=np.sum)
    table.insert(2, "elpd_diff", table.elpd_loo - table.elpd_loo.max())
    table.insert(3, "elpd_diff_se", [_error_of_sum(own - best) for own in pointwise.values()])
    table["converged"] = [bool(tree.attrs["converged"]) for tree in posteriors.values()]
    return table.sort_values("elpd_loo", ascending=False, kind="stable")


def _error_of_sum(terms: Floats) -> float:
    return float(np.sqrt(len(terms) * terms.var(ddof=1)))


def _smoothed_weights(by_trial: Floats) -> tuple[Any, Any]:
    """Log weights and Pareto k. A tail that is level has nothing to smooth."""
    log_weights = -by_trial - logsumexp(-by_trial, 1, keepdims=True)
    pareto_k = np.where(np.ptp(by_trial, 1) > 0, np.inf, 0)
    varied = (by_trial == by_trial.min(1, keepdims=True)).sum(1) < _FEWEST_DRAWS // 5
    if varied.any():
        log_weights[varied], pareto_k[varied] = array_stats.psislw(by_trial[varied])
    return log_weights, pareto_k


def _criteria(
    record: Record, coefficients: Floats, advance: Any
) -> tuple[dict[str, float], Floats]:
    loo, pareto_k, fitted, variance = np.zeros((4, len(record.trials)))
    by_subject = np.zeros(coefficients.shape[:2])
    for trials, values in chunks(record, coefficients):
        by_trial = np.ascontiguousarray(values.T)
        log_weights, pareto_k[trials] = _smoothed_weights(by_trial)
        loo[trials] = logsumexp(log_weights + by_trial, 1)
        fitted[trials] = logsumexp(by_trial, 1) - np.log(len(values))
        variance[trials] = by_trial.var(1, ddof=1)
        by_subject[:, record.subject[trials[0]]] += values.sum(1)
        advance(len(trials))
    # Half the variance of the deviance needs no point estimate, and cannot be negative.
    p_dic = 2 * by_subject.var(0, ddof=1).sum()
    return {
        "elpd_loo": loo.sum(),
        "elpd_loo_se": _error_of_sum(loo),
        "p_loo": (fitted - loo).sum(),
        "high_pareto_k": int((pareto_k > _HIGH_PARETO_K).sum()),
        "waic": -2 * (fitted - variance).sum(),
        "p_waic": variance.sum(),
        "dic": -2 * by_subject.sum(1).mean() + p_dic,
        "p_dic": p_dic,
    }, loo
