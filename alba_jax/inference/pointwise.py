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
from alba_jax.inference.batches.devices import computing_in
from alba_jax.inference.batches.runner import Runner
from alba_jax.inference.results.draws import coefficient_draws, draws_of
from alba_jax.inference.results.records import record_of
from alba_jax.model.design import Structure
from alba_jax.model.likelihood import Tiles, tile_log_densities
from alba_jax.model.record import Record
from alba_jax.model.tallies import Tallies
from alba_jax.numerics.batch import Floats
from alba_jax.numerics.tiles import map_on_device

_DRAWS_A_JOB = 100


def _densities(tile: Tiles, coefficients: Array, structure: Structure) -> Array:
    return tile_log_densities(coefficients, structure, tile)


def _under_draws(static: tuple[Structure, Any], tiles: Any, job: tuple[Any, Array]) -> Array:
    (structure, terms), tile = static, jax.tree.map(lambda x: x[job[0]], tiles)
    return map_on_device(lambda draw: terms(tile, draw, structure), job[1])


def chunks(
    record: Record, coefficients: Floats, wanted: NDArray[np.bool_] | None = None
) -> Iterator[tuple[NDArray[np.intp], Floats]]:
    """Positions of some trials of one subject, and their log likelihoods as [draw, trial].

    `coefficients` is [draw, subject, coefficient], and `wanted` chooses subjects.
    """
    count = len(coefficients)
    jobs = -(-count // _DRAWS_A_JOB)
    padded = (np.arange(jobs * -(-count // jobs)) % count).reshape(jobs, -1)
    with computing_in():
        design, packed, log_copies, _ = record.merged()
        example = 0, coefficients[padded[0], 0]
        runner = Runner(_under_draws, (design.structure, _densities), packed.tiles, example, most=1)
        if tallies := packed.tallies:
            static = design.structure, Tallies.log_shares
            tally_runner = Runner(_under_draws, static, tallies.tiles, example, most=1)

    def of_tile(runner: Runner, tile: int, subject: int) -> Floats:
        values = runner((np.full(jobs, tile), coefficients[padded, subject]))
        return values.reshape(-1, *values.shape[2:])[:count]

    omissions = np.flatnonzero(record.response < 0)
    for subject in (
        range(len(record.subjects)) if wanted is None else np.flatnonzero(wanted).tolist()
    ):
        tiles = range(*tallies.first_tile[subject : subject + 2]) if tallies else range(0)
        if tallies and tiles:
            # [draw, omitted or kept, tile, cell]
            shares = np.stack([of_tile(tally_runner, tile, subject) for tile in tiles], 2)
            rows, places = (tallies.trials - [tiles[0], 0]).T
            omitted = omissions[record.subject[omissions] == subject]
            if len(omitted):
                yield (
                    omitted,
                    np.subtract(*shares[..., rows[omitted], places[omitted]].swapaxes(0, 1)),
                )
        for tile in range(*packed.first_tile[subject : subject + 2]):
            real = packed.tiles.weights[tile] > 0
            trials = packed.trials[tile][real]
            values = of_tile(runner, tile, subject)[:, real] - log_copies[trials]
            if design.structure.recording.trims:
                values = values - shares[:, 1, rows[trials], places[trials]]
            yield trials, values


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
