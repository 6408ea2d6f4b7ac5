"""From where searches ended to estimates, their standard errors, and a verdict on each fit."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.errors import listing
from alba_jax.inference.fitting.coordinates import HORIZON, Coordinates
from alba_jax.inference.fitting.newton import FLAT, Status
from alba_jax.inference.fitting.problem import Problem
from alba_jax.inference.fitting.search import Found
from alba_jax.model.design import Design
from alba_jax.model.ties import with_ties
from alba_jax.numerics.batch import Floats

Mask = NDArray[np.bool_]

# In coordinates, where 1 is a large change. A search can end this far from a bound on which the
# likelihood is level, as it is at A = 0.
_ON_BOUND = 1e-3
_NUMBERS_AT_ONCE = 2**22

_REASONS = {
    Status.CONVERGED: "",
    Status.FLAT: "the likelihood is level in some direction",
    Status.STALLED: "the search stalled short of a maximum",
    Status.EXHAUSTED: "the likelihood was still rising when the search ended",
    Status.IMPOSSIBLE: "no start gave every trial a likelihood above 0; check the fixed values",
}


class Verdicts(NamedTuple):
    """Each leads with an axis for the fits. `reasons` is blank for one that converged."""

    estimates: Floats
    errors: Floats
    on_bound: Mask
    reasons: NDArray[np.object_]


def judge(found: Found, coordinates: Coordinates, names: list[str], unused: Mask) -> Verdicts:
    position, labels = found.position.astype(float), np.array(names)
    possible = (found.status != Status.IMPOSSIBLE)[:, None]
    room = np.minimum(position - coordinates.lower, coordinates.upper - position)
    runaway = np.abs(np.abs(position) - HORIZON) < _ON_BOUND
    on_bound = (room < _ON_BOUND) & ~unused & ~runaway & possible
    interior = ~on_bound & ~unused

    reasons = np.array([_REASONS[status] for status in found.status.tolist()], object)
    for row in np.flatnonzero(found.status == Status.FLAT):
        hessian = found.hessian[row][np.ix_(interior[row], interior[row])]
        if (level := _level_coefficients(hessian)).any():
            reasons[row] = f"the data do not determine {listing(labels[interior[row]][level])}"
    for row in np.flatnonzero(runaway.any(1)):
        reasons[row] = (
            f"the likelihood keeps rising with the size of {listing(labels[runaway[row]])}"
        )

    errors, converged = np.full_like(position, np.nan), np.flatnonzero(reasons == "")
    for rows in np.array_split(converged, 1 + found.hessian.size // _NUMBERS_AT_ONCE):
        pairs = interior[rows, None] & interior[rows, :, None]
        slopes = coordinates.of_subjects(rows).slopes(position[rows]) * pairs
        hessian = np.where(pairs, found.hessian[rows], np.eye(len(names)))
        variances = (slopes * np.linalg.solve(hessian, slopes.mT).mT).sum(-1)
        errors[rows] = np.sqrt(np.where(interior[rows] & (variances > 0), variances, np.nan))
    estimates = np.where(unused | ~possible, np.nan, coordinates.free_values(position))
    return Verdicts(estimates, errors, on_bound, reasons)


def estimates_table(problem: Problem, found: Found) -> pd.DataFrame:
    design, unused, n_trials = problem.design, problem.unused, problem.n_trials
    names, n_parameters = np.array(design.free_names), (~unused).sum(1)
    estimates, errors, on_bound, reasons = judge(
        found, problem.coordinates, design.free_names, unused
    )
    for row in np.flatnonzero(n_trials <= n_parameters):
        reasons[row] = f"{n_trials[row]} trials are too few for {n_parameters[row]} parameters"
        errors[row] = np.nan
    converged = reasons == ""
    for row in np.flatnonzero(unused.any(1)):
        note = f"no trials for {listing(names[unused[row]])}"
        reasons[row] = f"{reasons[row]}; {note}" if reasons[row] else note
    # Rounding could leave an estimate on a bound just outside it.
    free = [design.coefficients[i] for i in design.free]
    estimates = np.clip(estimates, [c.lower for c in free], [c.upper for c in free])
    log_likelihood = found.log_likelihood.astype(float) - problem.log_copies
    return pd.DataFrame(
        {
            **dict(zip(names.tolist(), estimates.T, strict=True)),
            **_tied_values(design, estimates),
            **{f"{name}_se": error for name, error in zip(names, errors.T, strict=True)},
            **criteria(log_likelihood, n_trials, n_parameters),
            "converged": converged,
            "on_bound": ["; ".join(names[row]) for row in on_bound],
            "message": reasons.tolist(),
        }
    )


def criteria(log_likelihood: Any, n_trials: Any, n_parameters: Any) -> dict[str, Any]:
    """The columns by which fits are compared."""
    return {
        "log_likelihood": log_likelihood,
        "n_trials": n_trials,
        "n_parameters": n_parameters,
        "aic": 2 * n_parameters - 2 * log_likelihood,
        "bic": np.log(n_trials) * n_parameters - 2 * log_likelihood,
    }


def _tied_values(design: Design, estimates: Floats) -> dict[str, Floats]:
    values = np.tile(design.held, (len(estimates), 1))
    values[:, design.free] = estimates
    with np.errstate(all="ignore"):
        values = with_ties(design.structure.tied, values, np)
    return {c.name: x for c, x in zip(design.coefficients, values.T, strict=True) if c.tied}


def _level_coefficients(hessian: Floats) -> Mask:
    curvatures, directions = np.linalg.eigh(hessian)
    return (np.abs(directions[:, curvatures < 10 * FLAT]) > 0.1).any(-1)
