"""Draws from a model's prior."""

from typing import Any

import jax
import numpy as np
import numpyro
import pandas as pd
import xarray as xr
from jax import Array

from alba_jax.data.trials import with_standard_names
from alba_jax.errors import InputError, check_seed
from alba_jax.inference.batches.devices import computing_in
from alba_jax.inference.results.draws import draws_tree
from alba_jax.inference.sampling.diagnostics import (
    Draws,
)
from alba_jax.inference.sampling.target import flat_draw
from alba_jax.model.binding import bind
from alba_jax.model.box import Box
from alba_jax.model.ceilings import find_ceilings
from alba_jax.model.design import Design
from alba_jax.model.hierarchy import Hierarchy, make_hierarchy
from alba_jax.model.model import Model
from alba_jax.model.record import Record

_MOST_REDRAWS = 200


def sample_prior(
    model: Model, design: pd.DataFrame, *, draws: int = 1000, seed: int = 0
) -> xr.DataTree:
    """Draw from the prior, for the subjects and conditions of a design or of real trials.

    `summary`, `predict` and `plot` take the result as they take a posterior.
    """
    check_seed(seed)
    if draws < 1:
        raise InputError(f"draws must be 1 or more, not {draws}.")
    trials = with_standard_names(design, {})
    trimmed = model.recording.trims and {"rt", "response"} <= set(trials)
    record = Record.of(model, trials) if trimmed else Record(model, bind(model, trials), trials)
    return prior_of(record, draws, seed)


def prior_of(record: Record, draws: int, seed: int) -> xr.DataTree:
    with computing_in():
        hierarchy = make_hierarchy(record.model, record.design, record.subject)
        values = _possible_draws(hierarchy, record.design, draws, jax.random.key(seed))
    return draws_tree("prior", record, hierarchy, Draws(values[None], {}), {"seed": seed})


def _possible_draws(hierarchy: Hierarchy, design: Design, count: int, key: Array) -> Any:
    """The posterior never sees a draw in which sz is too wide for z, so nor does its prior."""
    ceilings = find_ceilings(design, hierarchy.positions)
    if ceilings is None:
        return np.asarray(_prior_draws(hierarchy, jax.random.split(key, count)))
    kept, shape = [], hierarchy.loadings.shape[:2]
    for attempt in range(_MOST_REDRAWS):
        keys = jax.random.split(jax.random.fold_in(key, attempt), max(count, 100))
        draws = np.asarray(_prior_draws(hierarchy, keys))
        subjects = draws[:, -np.prod(shape) :].reshape(-1, *shape)
        kept += list(draws[(subjects <= ceilings(subjects, np)).all((1, 2))])
        if len(kept) >= count:
            return np.array(kept[:count])
    raise InputError("Nearly every draw has an sz that is too wide for z. Narrow their priors.")


@jax.jit
def _prior_draws(hierarchy: Hierarchy, keys: Array) -> Array:
    def draw(key: Array) -> Array:
        box = Box(hierarchy.lower, hierarchy.upper, 0.0, 1.0)
        return flat_draw(hierarchy, *numpyro.handlers.seed(hierarchy.sample_sites, key)(box))

    return jax.vmap(draw)(keys)
