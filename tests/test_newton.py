import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from alba_jax.inference.fitting.newton import Status, bounded_newton


def minimise(function, start, lower=(-9.0, -9.0), upper=(9.0, 9.0)):
    optimiser = bounded_newton(jnp.array(lower), jnp.array(upper))

    def step(carry):
        x, state = carry
        value, grad = jax.value_and_grad(function)(x)
        updates, state = optimiser.update(
            grad, state, x, value=value, hessian=jax.hessian(function)(x)
        )
        return optax.apply_updates(x, updates), state

    x = jnp.array(start)
    _, state = jax.lax.while_loop(
        lambda c: c[1].status == Status.RUNNING, step, (x, optimiser.init(x))
    )
    return Status(int(state.status)), state.best


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


@pytest.mark.parametrize(("upper", "expected"), [((9.0, 9.0), [1, 1]), ((0.5, 9.0), [0.5, 0.25])])
def test_a_curved_valley(upper, expected):
    status, x = minimise(rosenbrock, [-1.2, 1.0], upper=upper)
    assert status == Status.CONVERGED
    np.testing.assert_allclose(x, expected, atol=1e-3)


@pytest.mark.parametrize(("lower", "upper", "expected"), [(0.0, 9.0, 1), (-9.0, 0.0, -1)])
def test_it_leaves_a_saddle_on_a_bound(lower, upper, expected):
    status, x = minimise(
        lambda x: (x[0] ** 2 - 1) ** 2 + x[1] ** 2, [0.0, 1.0], (lower, -9.0), (upper, 9.0)
    )
    assert status == Status.CONVERGED
    np.testing.assert_allclose(x, [expected, 0], atol=1e-3)


def test_it_backs_away_from_a_wall():
    status, x = minimise(lambda x: -x[0] - 1e-3 * jnp.log(1 - x[0]) + x[1] ** 2, [0.0, 1.0])
    assert status == Status.CONVERGED
    np.testing.assert_allclose(x, [0.999, 0], atol=1e-4)


def test_what_is_no_minimum_is_not_called_one():
    assert minimise(lambda x: (x[0] - x[1]) ** 2, [0.0, 1.0])[0] == Status.FLAT
    assert minimise(lambda x: jnp.log(x[0]), [-1.0, 1.0])[0] == Status.IMPOSSIBLE
    cliff = minimise(lambda x: jnp.where(x[0] < 1, -x[0], jnp.inf) + x[1] ** 2, [0.0, 1.0])
    assert cliff[0] in (Status.STALLED, Status.EXHAUSTED)
