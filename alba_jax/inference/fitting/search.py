"""One search for a subject's maximum likelihood, from one start, as a compiled loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from alba_jax.inference.batches.loops import Loop
from alba_jax.inference.fitting.coordinates import Coordinates
from alba_jax.inference.fitting.newton import NewtonState, Status, bounded_newton
from alba_jax.model.design import Structure
from alba_jax.model.likelihood import Packed, log_likelihood_and_gradient

ValueAndGradient = Callable[[Array], tuple[Array, Array]]


class Job(NamedTuple):
    """A search to run. `model` and `slack` are those of `climb`, and `source` has the trials."""

    subject: Any
    source: Any
    start: Any
    model: Any
    slack: Any


class Found(NamedTuple):
    """Where a search ended, and the Hessian of minus the log likelihood there, in coordinates.

    After a rough search, the Hessian is only an estimate.
    """

    position: Any
    log_likelihood: Any
    hessian: Any
    status: Any
    evaluations: Any


class _Climb(NamedTuple):
    position: Array
    newton: NewtonState
    probed: Array  # how many of the gradients for a Hessian are known
    gradients: Array
    evaluations: Array


def search(structure: Structure, shared: tuple[Packed, Coordinates], job: Job) -> Loop:
    packed, coordinates = shared
    coordinates = coordinates.of_subjects(job.subject)

    def objective(position: Array) -> tuple[Array, Array]:
        coefficients, pull_back = jax.vjp(coordinates.coefficients, position)
        value, gradient = log_likelihood_and_gradient(
            structure, packed, job.subject, coefficients, job.source
        )
        return -value, -pull_back(gradient)[0]

    return climb(objective, job.start, coordinates.lower, coordinates.upper, job.model, job.slack)


def climb(
    objective: ValueAndGradient,
    start: Array,
    lower: Array,
    upper: Array,
    model: Array | None = None,
    slack: Array | float = 0.0,
) -> Loop:
    """Minimise a function that returns its value and gradient, with one evaluation a step.

    A Hessian comes from second-order differences of the exact gradient, taken inwards from the
    nearer bound. That is as quick as autodiff's, good to about 8 digits, and nothing to compile.

    Args:
        model: An estimate of the Hessian at the start; zeros if there is none.
        slack: If above 0, the search is rough, and may end about that far short.
    """
    optimiser, size = bounded_newton(lower, upper, slack), len(start)
    spacing = 0.3 * jnp.finfo(start.dtype).eps ** (1 / 3)

    def step(state: _Climb) -> _Climb:
        position, newton, probed, gradients, evaluations = state
        steps = jnp.where(upper - position >= position - lower, spacing, -spacing)
        steps, probing = steps.astype(start.dtype), newton.wants_hessian
        multiple = jnp.where(probing & (jnp.arange(size) == probed % size), 1 + probed // size, 0)
        value, grad = objective(position + multiple * steps)
        gradients = gradients.at[probed].set(grad)
        probed += probing

        def update() -> tuple[Array, NewtonState]:
            slopes = (4 * gradients[:size] - gradients[size:] - 3 * newton.grad) / steps[:, None]
            updates, new = optimiser.update(
                jnp.where(probing, newton.grad, grad),
                newton,
                position,
                value=jnp.where(probing, newton.value, value),
                hessian=(slopes + slopes.T) / 4,
            )
            return jnp.clip(optax.apply_updates(position, updates), lower, upper), new

        probed %= 2 * size
        moved, updated = lax.cond(probed == 0, update, lambda: (position, newton))
        return _Climb(moved, updated, probed, gradients, evaluations + 1)

    def found(state: _Climb) -> Found:
        end = state.newton
        hessian = jnp.where(slack > 0, end.model, end.hessian)
        return Found(end.best, -end.value, hessian, end.status, state.evaluations)

    newton, zero = optimiser.init(start), jnp.zeros((), jnp.int32)
    newton = newton if model is None else newton._replace(model=model)
    first = _Climb(start, newton, zero, jnp.zeros((2 * size, size), start.dtype), zero)
    return Loop(first, step, lambda state: state.newton.status == Status.RUNNING, found)
