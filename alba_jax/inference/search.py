"""One search for a subject's maximum likelihood, from one start, as a compiled loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from alba_jax.inference.coordinates import Coordinates
from alba_jax.inference.newton import NewtonState, Status, bounded_newton
from alba_jax.model.design import Structure
from alba_jax.model.likelihood import Packed, log_likelihood_and_gradient

Objective = Callable[[Array], tuple[Array, Array]]


class Job(NamedTuple):
    """A search to run; a subject of -1 only fills a batch."""

    subject: Any
    start: Any


class Found(NamedTuple):
    """Where a search ended, and the Hessian of minus the log likelihood there, in coordinates."""

    position: Any
    log_likelihood: Any
    hessian: Any
    status: Any
    evaluations: Any


def search(structure: Structure, shared: tuple[Packed, Coordinates], job: Job) -> Found:
    packed, coordinates = shared
    coordinates = coordinates.of_subjects(job.subject)

    def objective(position: Array) -> tuple[Array, Array]:
        coefficients, pull_back = jax.vjp(coordinates.coefficients, position)
        value, gradient = log_likelihood_and_gradient(structure, packed, job.subject, coefficients)
        return -value, -pull_back(gradient)[0]

    return climb(objective, job.start, coordinates.lower, coordinates.upper, job.subject >= 0)


def climb(objective: Objective, start: Array, lower: Array, upper: Array, wanted: Array) -> Found:
    """Minimise a function that returns its value and gradient, unless that is not `wanted`."""
    optimiser = bounded_newton(lower, upper)

    def step(carry: tuple[Array, NewtonState, Array]) -> tuple[Array, NewtonState, Array]:
        position, state, evaluations = carry
        count = jnp.where(state.wants_hessian, 2 * len(position) + 1, 1)
        value, grad, hessian = _probe(objective, position, lower, upper, count)
        updates, state = optimiser.update(grad, state, position, value=value, hessian=hessian)
        position = optax.apply_updates(position, updates)
        return jnp.clip(position, lower, upper), state, evaluations + count

    def running(carry: tuple[Array, NewtonState, Array]) -> Array:
        return (carry[1].status == Status.RUNNING) & wanted

    _, end, evaluations = lax.while_loop(
        running, step, (start, optimiser.init(start), jnp.array(0))
    )
    return Found(end.best, -end.value, end.hessian, end.status, evaluations)


def _probe(
    objective: Objective, position: Array, lower: Array, upper: Array, count: Array
) -> tuple[Array, Array, Array]:
    """The value and gradient; and, if `count` allows every probe, the Hessian.

    It comes from second-order differences of the exact gradient, taken inwards from the nearer
    bound. That is as quick as autodiff's Hessian, good to about 8 digits, and nothing to compile.
    """
    size = len(position)
    spacing = 0.3 * jnp.finfo(position.dtype).eps ** (1 / 3)
    above, below = upper - position, position - lower
    steps = jnp.where(above >= below, spacing, -spacing).astype(position.dtype)
    probes = position + jnp.concatenate(
        [jnp.zeros_like(steps)[None], jnp.diag(steps), jnp.diag(2 * steps)]
    )

    def evaluate(index: Array, results: tuple[Array, Array]) -> tuple[Array, Array]:
        value, grad = objective(probes[index])
        return results[0].at[index].set(value), results[1].at[index].set(grad)

    values, grads = lax.fori_loop(
        0, count, evaluate, (jnp.zeros_like(probes[:, 0]), jnp.zeros_like(probes))
    )
    hessian = (4 * grads[1 : size + 1] - grads[size + 1 :] - 3 * grads[0]) / (2 * steps[:, None])
    return values[0], grads[0], (hessian + hessian.T) / 2
