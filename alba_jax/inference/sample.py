"""The hierarchical posterior of a model."""

import warnings
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from alba_jax.data.files import FilePath
from alba_jax.errors import ConvergenceWarning, InputError, check_seed, listing
from alba_jax.inference.batches.checkpoint import Checkpoint
from alba_jax.inference.batches.devices import Precision, computing_in
from alba_jax.inference.fitting.problem import prepare
from alba_jax.inference.results.draws import draws_tree, flat_names
from alba_jax.inference.sampling.diagnostics import (
    Targets,
    Verdict,
)
from alba_jax.inference.sampling.evolution import Evolution
from alba_jax.inference.sampling.mode import first_surrogate
from alba_jax.inference.sampling.nuts import Nuts
from alba_jax.inference.sampling.run import Run, run_chains
from alba_jax.inference.sampling.target import make_target
from alba_jax.model.hierarchy import Hierarchy
from alba_jax.model.model import Model
from alba_jax.model.record import Record
from alba_jax.progress import reporting

_METHODS: dict[str, type[Nuts] | type[Evolution]] = {"nuts": Nuts, "de": Evolution}
_FEWEST_DRAWS = 10
_MOST_CHAINS = 1024


def sample(
    model: Model,
    trials: pd.DataFrame,
    *,
    seed: int = 0,
    method: Literal["nuts", "de"] = "nuts",
    chains: int | None = None,
    max_draws: int | None = None,
    target_r_hat: float = 1.01,
    target_ess: float = 400,
    precision: Precision = None,
    checkpoint: FilePath | None = None,
    progress: bool = False,
) -> xr.DataTree:
    """Sample the hierarchical posterior until every parameter has converged.

    Args:
        model: The model, with its group distribution and priors.
        trials: One row a trial, as for `fit`.
        seed: Seed of the random numbers.
        method: "nuts", or "de" for differential evolution.
        chains: By default, NUTS has one a core, from 4 to 16, or 32 on an accelerator. DE has 32,
            or 4 for each of a subject's parameters if that is more.
        max_draws: The cap on each chain's draws: by default 5,000 for NUTS and 2,500 for DE.
        target_r_hat: Every R-hat must be below this.
        target_ess: Every bulk effective sample size must be above this.
        precision: By default "float64", where the device has it; or "float32".
        checkpoint: A file in which to keep the run as it goes, and from which to resume it.
        progress: Whether to show progress on standard error.

    Returns:
        The draws in ArviZ's layout. `attrs["report"]` says how the run went. If it missed a
        target, `attrs["converged"]` is 0 and a `ConvergenceWarning` is raised.
    """
    targets, record = Targets(target_r_hat, target_ess), Record.of(model, trials)
    settings = targets, method, chains, max_draws, checkpoint, progress
    posterior = posterior_of(record, seed, precision, *settings)
    if not posterior.attrs["converged"]:
        warnings.warn(posterior.attrs["report"], ConvergenceWarning, stacklevel=2)
    return posterior


def posterior_of(
    record: Record,
    seed: int,
    precision: Precision,
    targets: Targets,
    method: str = "nuts",
    chains: int | None = None,
    max_draws: int | None = None,
    checkpoint: FilePath | None = None,
    progress: bool = False,
) -> xr.DataTree:
    check_seed(seed)
    if method not in _METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from: {listing(_METHODS)}.")
    kind = _METHODS[method]
    max_draws = kind.most_draws if max_draws is None else max_draws
    _check_settings(chains, max_draws, targets)
    with computing_in(precision):
        problem = prepare(record)
        target = make_target(problem)
        settings = seed, method, chains, *["float32"] * (precision == "float32")
        saved = Checkpoint(checkpoint, problem.record.fingerprint(*settings))
        chains = int(saved.arrays.get("chains", chains or kind.default_chains(target)))
        with reporting("Compiling", 1, progress):
            first = first_surrogate(problem, target, np.random.default_rng([seed, 0]))
            sampler = kind(target, *first, chains)
        run, verdict = run_chains(sampler, targets, max_draws, seed, saved, progress)

    report = _report(problem.record, target.hierarchy, run, verdict, targets)
    converged = not verdict.missed(targets)
    about = {"seed": seed, "method": method, "converged": int(converged), "report": report}
    return draws_tree("posterior", problem.record, target.hierarchy, run.draws, about)


def _check_settings(chains: int | None, max_draws: int, targets: Targets) -> None:
    if chains is not None and not 2 <= chains <= _MOST_CHAINS:
        raise InputError(f"chains must be from 2 to {_MOST_CHAINS}, not {chains}.")
    if max_draws < _FEWEST_DRAWS:
        raise InputError(f"max_draws must be {_FEWEST_DRAWS} or more, not {max_draws}.")
    if not (targets.r_hat > 1 and targets.ess >= 0):
        raise InputError(
            "The target R-hat must be above 1 and the target ESS 0 or more, "
            f"not {targets.r_hat:g} and {targets.ess:g}."
        )


def _report(
    record: Record, hierarchy: Hierarchy, run: Run, verdict: Verdict, targets: Targets
) -> str:
    names, missed = flat_names(hierarchy, record.subjects), verdict.missed(targets)
    length = f"{len(run.draws.values)} chains of {run.length:,} draws"
    lines = [
        f"NOT CONVERGED: the target for {' and '.join(missed)} was missed at the cap of {length}."
        if missed
        else f"Converged, with {length}.",
        f"Largest R-hat: {verdict.r_hat:.4f}, for {names[verdict.r_hat_at]} "
        f"(target: below {targets.r_hat:g}).",
        f"Smallest bulk ESS: {verdict.ess:,.0f}, for {names[verdict.ess_at]} "
        f"(target: above {targets.ess:,g}).",
    ]
    if "diverging" in run.draws.stats:
        lines.append(
            f"Divergences: {run.draws.divergences} (target: under {targets.divergent:.1%})."
        )
    if run.restarts:
        lines.append(f"Restarts with shorter steps, after divergences: {run.restarts}.")
    if missed:
        lines.append(
            "Do not rely on these draws. Raise the cap (--max-draws, max_draws=); if that does "
            "not help, look at the trials behind that parameter, or give it a tighter prior."
        )
    return "\n".join([*lines, f"Subjects: {len(record.subjects)}. {record.describe_use()}"])
