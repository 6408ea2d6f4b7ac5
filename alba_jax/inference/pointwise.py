"""Each trial's log likelihood under each posterior draw, a chunk of trials at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr
from jax import Array
from numpy.typing import NDArray

from alba_jax.data.columns import label_text
from alba_jax.errors import InputError, listing
from alba_jax.inference.batch import Runner, best_precision, usable_cores
from alba_jax.inference.results.draws import coefficient_draws, draws_of
from alba_jax.inference.results.records import record_of
from alba_jax.model.design import Structure
from alba_jax.model.likelihood import Tiles, tile_log_densities
from alba_jax.model.record import Record
from alba_jax.numerics.tiles import map_on_device

Floats = NDArray[np.float64]

_DRAWS_A_JOB = 200


def _tile_under_draws(structure: Structure, tiles: Tiles, job: tuple[Any, Array]) -> Array:
    tile = jax.tree.map(lambda x: x[job[0]], tiles)
    return map_on_device(lambda draw: tile_log_densities(draw, structure, tile), job[1])


def chunks(
    record: Record, coefficients: Floats, wanted: NDArray[np.bool_] | None = None
) -> Iterator[tuple[NDArray[np.intp], Floats]]:
    """Positions of some trials of one subject, and their log likelihoods as [draw, trial].

    `coefficients` is [draw, subject, coefficient], and `wanted` chooses subjects.
    """
    count = len(coefficients)
    jobs = usable_cores() * -(-count // (_DRAWS_A_JOB * usable_cores()))
    padded = (np.arange(jobs * -(-count // jobs)) % count).reshape(jobs, -1)
    with best_precision():
        design, packed, log_copies = record.merged()
        filler = 0, coefficients[padded[0], 0]
        runner = Runner(_tile_under_draws, design.structure, packed.tiles, filler, chunk=1)
    for tile, subject in enumerate(packed.subject_of_tile):
        if wanted is None or wanted[subject]:
            values = runner((np.full(jobs, tile), coefficients[padded, subject]))
            real = packed.tiles.real[tile]
            trials = packed.trials[tile][real]
            yield trials, values.reshape(-1, *real.shape)[:count, real] - log_copies[trials]


def log_likelihood(
    posterior: xr.DataTree, *, subjects: Sequence[object] | None = None
) -> xr.DataArray:
    """[chain, draw, trial], for every trial or for those of some subjects.

    `trial` is the position in the table of trials. `compare` never holds all of this at once.
    """
    draws, record = draws_of(posterior, ["posterior"]), record_of(posterior)
    known = record.subjects.map(label_text)
    chosen = set(known if subjects is None else map(label_text, subjects))
    if unknown := sorted(chosen - set(known)):
        raise InputError(f"There is no subject {listing(unknown)}. There are: {listing(known)}.")
    wanted = known.isin(chosen).to_numpy()
    trials = np.flatnonzero(wanted[record.subject])
    values = np.empty((draws.sizes["chain"], draws.sizes["draw"], len(trials)))
    for positions, chunk in chunks(record, coefficient_draws(draws, record), wanted):
        values[..., np.searchsorted(trials, positions)] = chunk.reshape(*values.shape[:2], -1)
    axes = {"chain": draws["chain"].values, "draw": draws["draw"].values, "trial": trials}
    return xr.DataArray(values, axes, list(axes), name="rt")
