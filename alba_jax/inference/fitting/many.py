"""Minimise any loss for each of a stack of data sets."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from numpy.typing import NDArray

from alba_jax.data.files import FilePath
from alba_jax.errors import InputError, listing
from alba_jax.inference.batches.checkpoint import Checkpoint
from alba_jax.inference.batches.devices import Precision, computing_in
from alba_jax.inference.batches.loops import Loop
from alba_jax.inference.batches.rounds import Advance, Columns, in_rounds, round_size
from alba_jax.inference.batches.runner import Runner
from alba_jax.inference.fitting.coordinates import Coordinates, coordinates_near
from alba_jax.inference.fitting.estimates import judge
from alba_jax.inference.fitting.optima import merit
from alba_jax.inference.fitting.search import climb
from alba_jax.model.formulas import MOST_COEFFICIENTS
from alba_jax.model.record import digest
from alba_jax.numerics.batch import Floats

Parameters = Mapping[str, Any]
Loss = Callable[[dict[str, Array], Any], Array]

_ACCUMULATORS = 4  # a guess, by which to size an accelerator's chunks


class ManyFits(NamedTuple):
    """Every array leads with an axis for the data sets.

    Attributes:
        standard_errors: From the Hessian, if the loss is minus a log likelihood. They are NaN for
            an estimate on a bound, and for a fit that did not converge.
        message: Why a fit did not converge.
    """

    estimates: dict[str, Floats]
    standard_errors: dict[str, Floats]
    loss: Floats
    converged: NDArray[np.bool_]
    message: NDArray[np.str_]


def fit_many(
    loss: Loss,
    start: Parameters | Sequence[Parameters] | Callable[[Any], Any],
    data: Any,
    *,
    bounds: Parameters | Callable[[Any], Parameters] | None = None,
    precision: Precision = None,
    checkpoint: FilePath | None = None,
    progress: bool = False,
) -> ManyFits:
    """Minimise `loss(parameters, data_set)` for every data set, with the optimiser of `fit`.

    Args:
        loss: A JAX function of a dictionary of arrays and of one data set.
        start: That dictionary; a list of them, of which the best result is kept; or a JAX function
            that makes either from one data set. The first also sets each parameter's scale.
        data: An array, or a tree of them, with the data sets along the first axis. Only a round of
            them is in memory at a time, if it is a `numpy.memmap`.
        bounds: (lower, upper) by name, with None for no bound; or a function, as for `start`.

    The other arguments are those of `fit`.
    """
    data = jax.tree.map(np.asarray, data)
    lengths = {x.shape[:1] for x in jax.tree.leaves(data)}
    if len(lengths) != 1 or lengths & {(), (0,)}:
        raise InputError(
            "Every array of data needs the same first axis, with one or more data sets."
        )
    (count,), one = lengths.pop(), jax.tree.map(lambda x: x[0], data)
    with computing_in(precision):
        shapes = _shapes(_starts(start, one)[0])
        names = [k + (str(list(at)) if at else "") for k, x in shapes for at in np.ndindex(x)]
        if not 0 < len(names) <= MOST_COEFFICIENTS:
            raise InputError(f"There can be 1 to {MOST_COEFFICIENTS} numbers, not {len(names)}.")
        set_up = jax.jit(jax.vmap(functools.partial(_set_up, start, bounds, shapes)))
        saved = Checkpoint(
            checkpoint, _fingerprint(loss, set_up, shapes, data) if checkpoint else ""
        )
        numbers, starts = sum(x.size for x in jax.tree.leaves(one)), len(_starts(start, one))
        sizes: dict[str, Any] = {"most": count * starts, "numbers": _ACCUMULATORS * numbers}
        example = one, *np.ones((5, len(names)))
        runner = Runner(_search, (loss, shapes), (), example, looping=True, **sizes)

        def work(items: range, advance: Advance) -> Columns:
            part = jax.tree.map(lambda x: x[items.start : items.stop], data)
            values, lower, upper = (np.asarray(x, float) for x in set_up(part))
            if not (lower < upper).all():
                name = names[(~(lower < upper)).any(0).argmax()]
                raise InputError(f"The lower bound of {name} must be below its upper bound.")
            coordinates, row = coordinates_near(values[:, 0], lower, upper), np.arange(len(items))
            own = coordinates.of_subjects(row.repeat(starts))
            sets = jax.tree.map(lambda x: x.repeat(starts, 0), part)
            jobs = sets, own.position(values.reshape(-1, len(names))), *own[:4]
            found = runner(jobs, lambda done: advance(done / starts))
            best = row * starts + merit(found).reshape(-1, starts).argmax(1)
            found = jax.tree.map(lambda x: x[best], found)
            verdicts = judge(found, coordinates, names, np.zeros(lower.shape, bool))
            return {
                "estimates": np.clip(verdicts.estimates, lower, upper),
                "errors": verdicts.errors,
                "loss": -found.log_likelihood.astype(float),
                "message": np.char.encode(verdicts.reasons.astype(str), "utf-8"),
            }

        rows = in_rounds(work, count, round_size(numbers), saved, "Data sets", progress)
    estimates, errors = (_by_name(shapes, rows[x]) for x in ("estimates", "errors"))
    message = np.char.decode(rows["message"], "utf-8")
    return ManyFits(estimates, errors, rows["loss"], message == "", message)


def _starts(start: Any, data_set: Any) -> list[dict[str, Array]]:
    given = start(data_set) if callable(start) else start
    starts = list(given) if isinstance(given, Sequence) else [given]
    if not starts or not all(isinstance(x, Mapping) for x in starts):
        raise InputError("start must be a dictionary of values, or a list of them.")
    arrays = [{name: jnp.asarray(x, float) for name, x in values.items()} for values in starts]
    if len({_shapes(x) for x in arrays}) > 1:
        raise InputError("Every start must have the same names and shapes.")
    return arrays


def _shapes(values: dict[str, Array]) -> tuple[tuple[str, tuple[int, ...]], ...]:
    return tuple((name, values[name].shape) for name in sorted(values))


def _set_up(start: Any, bounds: Any, shapes: Any, data_set: Any) -> tuple[Array, ...]:
    """Flat starts, lower bounds and upper bounds."""
    limits = (bounds(data_set) if callable(bounds) else bounds) or {}
    if unknown := limits.keys() - dict(shapes).keys():
        raise InputError(f"{listing(unknown)} has bounds, but no starting value.")
    for name, pair in limits.items():
        if not isinstance(pair, Sequence) or len(pair) != 2:
            raise InputError(f"{name} needs two bounds, as in (0, None), not {pair}.")

    def ends(side: int, default: float) -> Array:
        given = ((limits.get(name, (None, None))[side], shape) for name, shape in shapes)
        arrays = [jnp.full(shape, default if end is None else end, float) for end, shape in given]
        return ravel_pytree(arrays)[0]

    starts = jnp.stack([ravel_pytree(x)[0] for x in _starts(start, data_set)])
    return starts, ends(0, -np.inf), ends(1, np.inf)


def _by_name(shapes: Any, flat: Any) -> dict[str, Any]:
    ends = np.cumsum([0, *(np.prod(shape, dtype=int) for _, shape in shapes)])
    return {
        name: flat[..., ends[i] : ends[i + 1]].reshape(flat.shape[:-1] + shape)
        for i, (name, shape) in enumerate(shapes)
    }


def _search(static: tuple[Loss, Any], _: Any, job: tuple[Any, ...]) -> Loop:
    (loss, shapes), (data_set, start, anchor, stretch, lower, upper) = static, job
    coordinates = Coordinates(anchor, stretch, lower, upper)

    def at(position: Array) -> Array:
        return loss(_by_name(shapes, coordinates.free_values(position, jnp)), data_set)

    return climb(jax.value_and_grad(at), start, lower, upper)


def _fingerprint(loss: Loss, set_up: Any, shapes: Any, data: Any) -> str:
    """The loss and the starts are known by their programs."""
    parameters = {name: jnp.zeros(shape) for name, shape in shapes}
    programs = (
        jax.jit(loss).lower(parameters, jax.tree.map(lambda x: x[0], data)),
        set_up.lower(jax.tree.map(lambda x: x[:1], data)),
    )
    return digest(*(program.as_text() for program in programs), *jax.tree.leaves(data))
