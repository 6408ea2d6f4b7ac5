"""The lengths of blocks and tiles that make a likelihood cheapest, and trials packed into them."""

import numpy as np
from numpy.typing import NDArray

from alba_jax.model.design import Design
from alba_jax.model.grouping import fold, runs
from alba_jax.model.likelihood import Packed, Tiles
from alba_jax.model.rows import Rows
from alba_jax.numerics.batch import Floats
from alba_jax.numerics.tiles import on_cpu, tile_length

_BLOCK_LENGTHS = (1, 2, 4, 8)
_VECTOR = 8
# Rough costs, in evaluations of one accumulator on one trial.
_COST_OF_BLOCK = 0.7  # for each accumulator
_COST_OF_TILE = 100
_COST_OF_LAUNCHES = 1e6  # of an accelerator's kernels, which the subjects share
_WIDTHS_TO_TRY = 200


def pack(design: Design, rows: Rows, uses: Floats) -> Packed:
    """Lay out the rows in the blocks and tiles that cost least, given each subject's `uses`."""
    firsts, run_lengths = runs(rows.subject, rows.cell)
    subject_of_run = rows.subject[firsts]
    block_length, tile_width = _cheapest_layout(design, run_lengths, subject_of_run, uses)

    index, real, blocks_of_run = fold(np.arange(len(rows.rt)), run_lengths, block_length)
    blocks_of_subject = np.bincount(subject_of_run, blocks_of_run, len(uses)).astype(np.intp)
    blocks, real_blocks, tiles_of_subject = fold(
        np.arange(len(index)), blocks_of_subject, tile_width
    )
    index, real = index[blocks], real[blocks] & real_blocks[..., None]
    cells = design.cells.take(rows.cell[index[..., :1]])
    index, real = index.swapaxes(1, 2).copy(), real.swapaxes(1, 2)
    response, weights = rows.response[index], rows.weight[index] * real
    tiles = Tiles(cells, rows.rt[index], response.astype(np.float32), weights.astype(np.float32))
    return Packed.of(tiles, tiles_of_subject, rows.trial[index])


def _cheapest_layout(
    design: Design,
    run_lengths: NDArray[np.intp],
    subject_of_run: NDArray[np.intp],
    uses: Floats,
) -> tuple[int, int]:
    accumulators = design.structure.n_accumulators
    overhead = _COST_OF_TILE if on_cpu() else max(_COST_OF_TILE, _COST_OF_LAUNCHES / len(uses))
    costs = {}
    for length in _BLOCK_LENGTHS:
        blocks = np.bincount(subject_of_run, np.ceil(run_lengths / length), len(uses))
        widest = min(2 * tile_length(accumulators) // length, int(blocks.max()))
        vectors = np.geomspace(1, -(-widest // _VECTOR), _WIDTHS_TO_TRY).round().astype(int)
        for width in (_VECTOR * np.unique(vectors)).tolist():
            tile_cost = width * accumulators * (length + _COST_OF_BLOCK) + overhead
            costs[length, width] = np.ceil(blocks / width) @ uses * tile_cost
    return min(costs, key=costs.__getitem__)
