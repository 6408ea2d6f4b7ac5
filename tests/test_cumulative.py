"""Defective CDFs, survivors, choice probabilities and quantiles."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.integrate

import alba_jax as alba

LOG_TIMES = np.linspace(-32, 32, 2**18 + 1)
CHECKED = np.arange(2**17 - 20_000, 2**17 + 20_000, 500)


def by_simpson(model):
    """Each response's CDF at LOG_TIMES, from a dense grid of densities."""
    t = np.exp(LOG_TIMES)[:, None]
    value = np.stack(np.broadcast_arrays(t, np.arange(3)), -1)
    integrand = np.exp(model.log_prob(value)) * t
    return value, scipy.integrate.cumulative_simpson(integrand, x=LOG_TIMES, axis=0, initial=0)


def random_parameters(random, shape):
    """From ordinary to sharply peaked, heavy-tailed and very fast."""
    B, A, sv = np.exp(random.uniform(np.log([0.005, 0.001, 0.15]), np.log([4, 5, 2])))
    return (
        random.uniform(-3, 12, shape),
        *random.permutation([(B, A), (B, 0.0), (0.0, A + 0.1)])[0],
        0.0,
        sv,
    )


@pytest.mark.parametrize("rule", [None, "win_all", "lose_all", "lose_one"])
def test_against_dense_quadrature(rule):
    random = np.random.default_rng(0)
    for _ in range(4):
        if rule:
            model = alba.ALBA(*random_parameters(random, (3, 3)), rule=rule)
        else:
            model = alba.LBA(*random_parameters(random, 3))
        value, true = by_simpson(model)
        np.testing.assert_allclose(model.choice_probs(), true[-1], atol=1e-9, rtol=0)
        likely = true[-1] > 1e-20
        np.testing.assert_allclose(model.choice_probs()[likely], true[-1, likely], rtol=1e-5)
        np.testing.assert_allclose(model.cdf(value[CHECKED]), true[CHECKED], atol=1e-9, rtol=0)
        np.testing.assert_allclose(
            model.sf(value[CHECKED, 0, 0]), 1 - true[CHECKED].sum(1), atol=1e-9
        )

        probs = np.array([0.001, 0.1, 0.5, 0.9, 0.999])
        for option in np.flatnonzero(likely):
            rts = model.quantiles(probs)[option]
            reached = np.interp(np.log(rts), LOG_TIMES, true[:, option]) / true[-1, option]
            np.testing.assert_allclose(reached, probs, atol=2e-5)


def test_batches_absent_options_and_ends():
    v = np.random.default_rng(0).uniform(1, 3, (19, 3))
    t0 = np.array([[0.1], [0.3]])
    model = alba.LBA(v, 0.8, 0.6, t0, available=[True, False, True])
    probs, quantiles = model.choice_probs(), model.quantiles([0, 0.5, 1])
    assert (probs.shape, quantiles.shape) == ((2, 19, 3), (2, 19, 3, 3))
    np.testing.assert_array_equal(probs[..., 1], 0)
    assert np.isnan(quantiles[..., 1, :]).all()
    np.testing.assert_array_equal(quantiles[1, 5, 0, ::2], [0.3, np.inf])
    np.testing.assert_allclose(probs[0, 18, ::2], alba.LBA(v[18, ::2], 0.8, 0.6, 0).choice_probs())
    medians = np.stack(np.broadcast_arrays(quantiles[..., 2, 1], 2), -1)
    np.testing.assert_allclose(model.cdf(medians), probs[..., 2] / 2, rtol=1e-10)
    np.testing.assert_allclose(model.cdf([np.inf, 2]), probs[..., 2], rtol=1e-12)
    np.testing.assert_array_equal(model.cdf([0.1, 0]), 0)
    np.testing.assert_array_equal(model.log_sf(0.05), 0)
    np.testing.assert_array_equal(model.log_sf(np.inf), -np.inf)


def everything(x):
    model = alba.LBA(x[:2], x[2], x[3], x[4])
    value = jnp.array([[0.5, 0], [0.4, 1]], x.dtype)
    first_bins = jnp.exp(model.log_bin_probs(value[:, :1])[:, 0])
    parts = model.cdf(value), model.log_sf(value[:, 0]), model.choice_probs(), model.quantiles(0.3)
    return jnp.concatenate([*parts, first_bins])


X = np.array([2.5, 1.0, 0.8, 0.6, 0.2])


def test_gradients_against_differences():
    function, jacobian = jax.jit(everything), jax.jit(jax.jacrev(everything))
    differences = [(function(X + step) - function(X - step)) / 2e-5 for step in 1e-5 * np.eye(5)]
    np.testing.assert_allclose(jacobian(X).T, differences, atol=1e-7)

    # At B = 0 the density starts with a jump, and fits often end there.
    step, x = 1e-7 * np.eye(5)[2], X * [1, 1, 0, 1, 1]
    slopes = jacobian(x)
    differences = (function(x + step) - function(x)) / 1e-7
    np.testing.assert_allclose(slopes[:-2, 2], differences[:-2], atol=1e-5)
    # The bins' panels adapt, which so short a step would magnify. They must agree with the CDFs.
    np.testing.assert_allclose(slopes[-2:], slopes[:2], atol=1e-6)


def test_float32():
    single = jax.jit(everything)(X.astype(np.float32))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, jax.jit(everything)(X), rtol=2e-5)
