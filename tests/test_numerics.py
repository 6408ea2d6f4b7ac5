import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest

from alba_jax.numerics import logspace, normal
from alba_jax.numerics.fusion import spread, stored
from alba_jax.numerics.tiles import map_trials, tile_length
from tests import exact


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 5e-15), (np.float32, 4e-7)])
def test_hazard_excess(dtype, tolerance):
    x = np.append(np.linspace(0, 10, 101), np.geomspace(10, 1e18, 80)).astype(dtype)
    true = [float(mp.npdf(z) / mp.ncdf(-z) - z) for z in map(exact.mp.mpf, x.tolist())]
    np.testing.assert_allclose(normal.hazard_excess(x), true, rtol=tolerance)


def test_log_matches_numpy():
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1 + 1e-15, 1 - 1e-15, 2.3e-308, 1.7e308]
    x = np.concatenate([np.geomspace(1e-300, 1e300, 5000), np.linspace(0.5, 2, 5000), special])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(jax.jit(logspace.log)(x), np.log(x), rtol=7e-16)


@pytest.mark.parametrize("name", ["exp", "expm1"])
def test_exponentials_match_numpy(name):
    small = np.geomspace(1e-300, 1, 2000)
    x = np.concatenate([np.linspace(-707, 709, 9001), small, -small, [0, -1e300, -np.inf, np.nan]])
    ours, true = getattr(logspace, name), getattr(np, name)
    np.testing.assert_allclose(jax.jit(ours)(x), true(x), rtol=7e-16)
    np.testing.assert_allclose(jax.vmap(jax.grad(ours))(x), np.exp(x), rtol=7e-16)


def test_log_complement_keeps_the_digits_of_small_numbers():
    p = np.append(np.geomspace(1e-300, 0.6, 2000), np.linspace(0, 0.6, 2000))
    np.testing.assert_allclose(jax.jit(logspace.log_complement)(p), np.log1p(-p), rtol=2e-15)


def test_an_empty_sum_has_a_zero_gradient():
    def total(x):
        return logspace.log_sum_exp(x, jnp.zeros(3, int))

    value, gradient = jax.value_and_grad(total)(jnp.ones(3))
    assert value == -np.inf
    np.testing.assert_array_equal(gradient, 0)


@pytest.mark.parametrize("cut", [-30, -2, 0, 2.9, 3.1, 10, 40, 300])
def test_truncated_normal_inverse(cut):
    shares = np.array([1e-15, 1e-6, 0.01, 0.5, 0.99])
    excess = normal.excess_over_cut(jnp.array(float(cut)), shares).tolist()
    got = [float(mp.ncdf(-cut - mp.mpf(d)) / mp.ncdf(-cut)) for d in excess]
    np.testing.assert_allclose(got, shares, rtol=1e-11)


def test_steering_the_compiler_changes_no_value():
    x = np.array([0.1, -3e300, 0, np.inf, -np.inf, np.nan])
    np.testing.assert_array_equal(jax.jit(stored)(x), x)
    np.testing.assert_array_equal(
        spread(jnp.array(x), jnp.ones((3, 20, 6))), np.tile(x, (3, 20, 1))
    )


@pytest.mark.parametrize("extra", [0, 1, 17, 3000])
def test_tiles_give_the_untiled_values_and_derivatives(extra):
    trials = tile_length(3) + extra
    random = np.random.default_rng(0)
    arguments = random.normal(size=(1, 3)), random.normal(size=(trials, 3))
    weights = random.normal(size=trials)

    def function(shared, own):
        return jnp.sin(shared * own).sum(0)

    def tiled(shared, own):
        return map_trials(function, (shared, own), (trials,)) @ weights

    def plain(shared, own):
        return function(shared.T, own.T) @ weights

    for derive in (
        lambda f: jax.value_and_grad(f, (0, 1)),
        jax.hessian,
        lambda f: jax.jacrev(jax.grad(f)),
    ):
        got, true = (jax.tree.leaves(jax.jit(derive(f))(*arguments)) for f in (tiled, plain))
        for a, b in zip(got, true, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-12)
