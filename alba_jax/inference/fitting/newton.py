"""A quasi-Newton method within bounds, as an Optax transformation.

Each update takes one evaluation and proposes the next point, so a compiled loop holds the
objective only once. Steps minimise a BFGS model inside the bounds, and shrink until they succeed.
When the model promises no more, the method asks for the true Hessian. It stops only if that agrees
that the point is a minimum; otherwise the Hessian becomes the model, and the search goes on. A
rough search asks for no Hessian, and stops once the model promises less than its slack.
"""

import enum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

_LONGEST_STEP = 1.0
_STEPS_BETWEEN_HESSIANS = 40
_MOST_HESSIANS = 25
_MOST_ROUGH_STEPS = 150
# A curvature this small is a standard error of 300, in coordinates where 1 is a large change.
FLAT = 1e-5


class Status(enum.IntEnum):
    RUNNING = 0
    CONVERGED = 1
    FLAT = 2  # no step gains, but some direction is not curved upwards
    STALLED = 3  # a step should gain, and none does
    EXHAUSTED = 4
    IMPOSSIBLE = 5  # the objective is not finite at the start


class NewtonState(NamedTuple):
    """`best`, `value` and `grad` describe the lowest point so far."""

    best: Array
    value: Array
    grad: Array
    model: Array  # a positive definite stand-in for the Hessian
    hessian: Array  # as last measured
    wants_hessian: Array
    age: Array  # steps taken since then
    hessians: Array
    status: Array


def bounded_newton(
    lower: Array, upper: Array, slack: Array | float = 0.0
) -> optax.GradientTransformationExtraArgs:
    """Minimise within bounds. `update` takes `value`, and a `hessian` if the state wants one.

    A state's first `model` can be replaced by one that is known. A `slack` makes the search rough.
    """
    eps, rough = jnp.finfo(lower.dtype).eps, jnp.asarray(slack) > 0

    def init(params: Array) -> NewtonState:
        blank, zero = jnp.zeros(2 * params.shape, params.dtype), jnp.zeros((), jnp.int32)
        unknown = jnp.full((), jnp.inf, params.dtype)
        no = jnp.zeros((), bool)
        return NewtonState(params, unknown, 0 * params, blank, blank, no, zero, zero, zero)

    def update(
        grad: Array, state: NewtonState, params: Array, *, value: Array, hessian: Array
    ) -> tuple[Array, NewtonState]:
        first, measured = state.value == jnp.inf, state.wants_hessian
        finite = jnp.isfinite(value) & jnp.isfinite(grad).all()
        move, turn = params - state.best, grad - state.grad
        promised = state.grad @ move
        # In float32, gradients still show the way where values differ only by rounding.
        rounding = eps * (100 + jnp.abs(jnp.where(first, value, state.value)))
        lower_enough = value < state.value + 1e-4 * promised + jnp.where(rough, 4 * rounding, 0)
        accepted = finite & (first | measured | lower_enough)
        model = jnp.where(
            state.model[0, 0] == 0,
            jnp.eye(len(grad), dtype=grad.dtype) * jnp.maximum(jnp.abs(grad).max() * 4, 1),
            jnp.where(accepted & ~measured & ~first, _bfgs(state.model, move, turn), state.model),
        )
        retreat = _retreat(promised, value - state.value) * move
        best, value, grad = jax.tree.map(
            lambda new, old: jnp.where(accepted, new, old), (params, value, grad), state[:3]
        )
        hessian = jnp.where(measured, hessian, state.hessian)
        model, least, escape = lax.cond(
            measured,
            lambda: _examine(hessian, best, grad, lower, upper),
            lambda: (model, jnp.ones_like(value), jnp.zeros_like(best)),
        )
        step = _box_step(model, grad - model @ escape, lower - best, upper - best)
        gain = -(grad @ step + 0.5 * step @ model @ step)
        step = jnp.where(
            accepted, step / jnp.maximum(1, jnp.abs(step).max() / _LONGEST_STEP), retreat
        )

        tolerance = jnp.where(
            measured,
            jnp.maximum(1e-7, 100 * rounding),
            jnp.where(rough, slack, jnp.maximum(1e-9, 2 * rounding)),
        )
        settled = accepted & (gain < tolerance) & (least > -FLAT)
        too_short = ~(jnp.abs(step).max() > 100 * eps**0.8) | (rough & (-grad @ step < slack / 10))
        stuck = ~accepted & too_short
        age = jnp.where(measured, 0, state.age + accepted)
        wants_hessian = ~measured & ~rough & (settled | stuck | (age >= _STEPS_BETWEEN_HESSIANS))
        outcomes = [
            (first & ~finite, Status.IMPOSSIBLE),
            (rough & (settled | stuck), Status.CONVERGED),
            (rough & (age >= _MOST_ROUGH_STEPS), Status.EXHAUSTED),
            (measured & settled & (least > FLAT), Status.CONVERGED),
            (measured & settled, Status.FLAT),
            (stuck & (age == 0), Status.STALLED),
            (measured & (state.hessians >= _MOST_HESSIANS), Status.EXHAUSTED),
        ]
        status = jnp.zeros_like(state.status)
        for reached, outcome in reversed(outcomes):
            status = jnp.where(reached, int(outcome), status)
        target = best + jnp.where(wants_hessian, 0, step)
        hessians = state.hessians + measured
        new = NewtonState(best, value, grad, model, hessian, wants_hessian, age, hessians, status)
        return target - params, new

    transformation: Any = optax.GradientTransformationExtraArgs
    return transformation(init, update)


def _retreat(promised: Array, change: Array) -> Array:
    """The share of a failed step to try next: a parabola's minimum, kept from the extremes."""
    share = -0.5 * promised / (change - promised)
    return jnp.where(jnp.isfinite(share), jnp.clip(share, 0.1, 0.5), 0.25)


def _bfgs(model: Array, move: Array, turn: Array) -> Array:
    """Powell's damped update, which stays positive definite where the objective is not convex."""
    expected = model @ move
    curvature, seen = move @ expected, move @ turn
    weight = jnp.where(seen > 0.2 * curvature, 1, 0.8 * curvature / (curvature - seen))
    turn = weight * turn + (1 - weight) * expected
    new = model + jnp.outer(turn, turn) / (move @ turn) - jnp.outer(expected, expected) / curvature
    return jnp.where(jnp.isfinite(new).all(), new, model)


def near_bound(room: Array) -> Array:
    """Whether a distance to a bound is only rounding."""
    return jnp.abs(room) < 50 * jnp.finfo(room.dtype).eps


def _without(matrix: Array, held: Array, diagonal: Array | float = 1.0) -> Array:
    return jnp.where(
        held[:, None] | held, jnp.diag(diagonal * jnp.ones(len(held), matrix.dtype)), matrix
    )


def _examine(
    hessian: Array, x: Array, grad: Array, lower: Array, upper: Array
) -> tuple[Array, Array, Array]:
    """A positive definite model, the least curvature, and a way down if that is negative.

    Only a bound that the gradient presses on firmly takes a coordinate out of the test. The LBA's
    likelihood is always level at A = 0, once B has adjusted, and that point is often a saddle.
    """
    at_lower, at_upper = near_bound(x - lower), near_bound(x - upper)
    size = jnp.maximum(jnp.abs(jnp.diag(hessian)), 1)
    pressed = jnp.where(grad > 0, at_lower, at_upper) & (grad**2 > 1e-6 * size) | (lower == upper)
    # Scaled to a unit diagonal, or one huge curvature would drown the small ones in rounding.
    scale = jnp.sqrt(jnp.maximum(size / 1e4, 1))
    curvatures, directions = jnp.linalg.eigh(
        _without(hessian, pressed, size) / jnp.outer(scale, scale)
    )
    directions = directions * scale[:, None]
    model = (directions * jnp.maximum(jnp.abs(curvatures), FLAT / 10)) @ directions.T

    down = directions[:, 0] / scale**2
    inwards = jnp.where(at_lower, down, 0).sum() - jnp.where(at_upper, down, 0).sum()
    sign = jnp.where(jnp.where(jnp.abs(inwards) > 1e-3, inwards, -grad @ down) < 0, -1, 1)
    return model, curvatures[0], jnp.where(curvatures[0] < -FLAT, 0.3 * sign * down, 0)


def _solve(matrix: Array, vector: Array) -> Array:
    """By elimination, for a positive definite matrix. A library's call would cost more."""

    def eliminate(index: Array, rows: Array) -> Array:
        pivot = rows[index] / rows[index, index]
        is_pivot = jnp.arange(len(rows))[:, None] == index
        return jnp.where(is_pivot, pivot, rows - rows[:, index, None] * pivot)

    rows, size = jnp.column_stack([matrix, vector]), len(vector)
    return lax.fori_loop(0, size, eliminate, rows)[:, -1]


def _box_step(model: Array, grad: Array, lowest: Array, highest: Array) -> Array:
    """Go towards the model's minimum; on meeting a bound, hold that coordinate and go on."""

    def advance(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        step, held, _ = state
        slope = jnp.where(held, 0, grad + model @ step)
        rest = -_solve(_without(model, held), slope)
        room = jnp.where(rest > 0, highest, lowest) - step
        shares = jnp.where(rest != 0, jnp.maximum(room / rest, 0), jnp.inf)
        share = jnp.minimum(shares.min(), 1)
        return step + share * rest, held | (shares <= share), share < 1

    held = near_bound(jnp.where(grad > 0, lowest, highest))
    return lax.while_loop(lambda s: s[2], advance, (jnp.zeros_like(grad), held, jnp.array(True)))[0]
