"""Refuse a model whose parameters the design cannot tell apart."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from alba_jax.errors import InputError, listing
from alba_jax.model.design import Cells, Design, Structure
from alba_jax.numerics.batch import Floats

_CELLS_AT_ONCE = 2048


@jax.jit(static_argnums=0, compiler_options={"xla_backend_optimization_level": 0})
def _sensitivities(structure: Structure, coefficients: Array, cells: Cells) -> Array:
    def invariants(coefficients: Array) -> Array:
        family, values = structure.family, structure.values(coefficients, cells)
        model = family.distribution(values, structure.n_options, cells.inputs, cells.available)
        parts = family.invariants(model) + ([values["lapse"]] if family.lapses else [])
        return jnp.concatenate([part.ravel() for part in parts])

    return jax.jacfwd(invariants)(coefficients)


def check_identified(design: Design, coefficients: Floats) -> None:
    """Look for a change of the free coefficients, near these values, that changes no accumulator.

    That finds collinear terms, inputs that never differ, and a scale that is fixed in only some
    cells.
    """
    free, n_cells = design.free, design.n_cells
    if not len(free):
        raise InputError("Every parameter is fixed, so there is nothing to fit. Free one or more.")
    triangle = np.zeros((len(free), len(free)))
    for start in range(0, n_cells, _CELLS_AT_ONCE):
        cells = design.cells.take((start + np.arange(min(n_cells, _CELLS_AT_ONCE))) % n_cells)
        rows = np.asarray(_sensitivities(design.structure, coefficients, cells))
        if not np.isfinite(rows[:, free]).all():
            raise InputError(
                "The drifts are not finite at the starting values. A logarithm, a power or a ratio "
                "needs inputs above 0; check them, and any function or tie of your own."
            )
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, rows[:, free]]), mode="r"))
        lengths = np.linalg.norm(triangle, axis=0)
        _, sizes, directions = np.linalg.svd(triangle / np.where(lengths > 0, lengths, 1))
        idle = directions[sizes < np.finfo(rows.dtype).eps ** 0.7]
        if not len(idle):
            return
    names = [design.coefficients[i].name for i in free[np.abs(idle).max(0) > 1e-3]]
    cause = "has no effect on these trials" if len(names) == 1 else "can offset each other exactly"
    raise InputError(
        f"The model cannot be identified: {listing(names)} {cause}. "
        "Remove a term that the design does not vary by itself, or fix a value."
    )
