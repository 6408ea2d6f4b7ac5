import functools

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
import scipy.stats

import alba_jax as alba
from bench.accuracy import error
from tests import exact

DRIFTS = ("truncated_normal", "normal")


def logs(arguments, drift):
    t, *parameters = arguments
    law = alba.Ballistic(*parameters, drift=drift)
    return jnp.stack([law.log_pdf(t), law.log_cdf(t), law.log_sf(t)])


def exact_logs(case, drift):
    return np.array([mp.log(x) for x in exact.accumulator(*case, drift)])


@functools.cache
def cases():
    """Rows of (t, v, B, A, sv), exact in float32, that cover every regime and their borders."""
    random, count = np.random.default_rng(0), 900

    def spread(low, high):
        return np.exp(random.uniform(np.log(low), np.log(high), count))

    t, B, A, sv = spread(0.01, 60), spread(0.005, 4), spread(1e-4, 5), spread(0.15, 2)
    v = random.uniform(-6, 15, count)
    A[:100], B[100:200], t[200:300], v[300:320] = 0, 0, spread(10, 1e9)[:100], 0
    v[400:600] = ((B + A / 2) / t + sv * random.normal(size=count))[400:600].clip(max=30)
    return np.column_stack([t, v, B, A, sv]).astype(np.float32).astype(float)


@pytest.mark.parametrize("drift", DRIFTS)
def test_logs_against_high_precision(drift):
    true = np.array([exact_logs(case, drift) for case in cases()], float).T
    assert error(logs(cases().T, drift), true).max() < 1e-10
    single = logs(cases().T.astype(np.float32), drift)
    assert single.dtype == np.float32
    assert error(single, true).max() < 1e-4


@pytest.mark.parametrize("drift", DRIFTS)
def test_gradients_against_high_precision(drift):
    rows = cases()[::3]
    true = np.array(
        [
            [
                (exact_logs(exact.nudged(row, unit), drift) - exact_logs(row, drift))
                for unit in np.eye(5)
            ]
            for row in rows
        ]
    )
    true = (true / exact.STEP).astype(float).swapaxes(1, 2)
    for differentiate in (jax.jacfwd, jax.jacrev):
        got = jax.jit(jax.vmap(differentiate(lambda row: logs(row, drift))))(rows)
        assert error(got, true).max() < 1e-7


@pytest.mark.parametrize("drift", DRIFTS)
def test_second_derivatives_against_high_precision(drift):
    # Ordinary; narrow; late; negative drift; and exactly on the branches v = 0 and lo = 0.
    rows = np.array(
        [
            [0.5, 2, 0.8, 0.6, 1],
            [0.5, 2, 0.8, 1e-4, 1],
            [500, 1, 0.8, 0.6, 1],
            [2, -3, 0.3, 0.6, 0.5],
            [0.5, 0, 0.8, 0.6, 1],
            [0.5, 2, 1, 0.5, 1],
            [0.5, 2, 0.75, 0.5, 1],
        ]
    )
    direction = np.array([0.3, -0.5, 0.2, 0.7, 0.4])
    precise = np.array([mp.mpf(d) for d in direction])
    true = [
        sum(w * exact_logs(exact.nudged(row, k * precise), drift) for k, w in enumerate((1, -2, 1)))
        for row in rows
    ]
    true = (np.array(true) / exact.STEP**2).astype(float)
    for outer in (jax.jacfwd, jax.jacrev):
        hessians = jax.jit(jax.vmap(outer(jax.jacrev(lambda row: logs(row, drift)))))(rows)
        assert error(hessians @ direction @ direction, true).max() < 1e-7


@pytest.mark.parametrize("drift", DRIFTS)
def test_gradients_are_finite_in_float32(drift):
    gradients = jax.jit(jax.vmap(jax.jacrev(lambda row: logs(row, drift))))
    assert np.isfinite(gradients(cases().astype(np.float32))).all()


@pytest.mark.parametrize(
    "parameters", [(2, 0.8, 0.6, 1), (-1, 0.5, 0, 1), (-12, 0, 1, 0.3), (30, 2, 0.1, 0.2)]
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sampler_follows_the_cdf(parameters, dtype):
    law = alba.Ballistic(*np.array(parameters, dtype))
    draws = law.sample(jax.random.key(0), (100_000,))
    assert draws.dtype == dtype
    assert np.isfinite(draws).all()
    assert scipy.stats.kstest(draws, law.cdf).pvalue > 1e-3


def test_the_ends_of_time():
    t = jnp.array([-1, 0, jnp.inf, jnp.nan])
    law = alba.Ballistic(1, 1, 0.5)
    np.testing.assert_array_equal(law.pdf(t), [0, 0, 0, np.nan])
    np.testing.assert_array_equal(law.cdf(t), [0, 0, 1, np.nan])
    np.testing.assert_array_equal(law.sf(t), [1, 1, 0, np.nan])


def test_untruncated_drifts_may_never_finish():
    law, never = alba.Ballistic(0.5, 1, 0.5, drift="normal"), scipy.stats.norm.cdf(-0.5)
    assert law.sf(jnp.inf) == pytest.approx(never, rel=1e-12)
    assert law.pdf(jnp.inf) == 0
    draws = law.sample(jax.random.key(0), (100_000,))
    assert np.isinf(draws).mean() == pytest.approx(never, abs=0.005)
    assert (draws < 1).mean() == pytest.approx(float(law.cdf(1.0)), abs=0.005)


@pytest.mark.parametrize(
    "parameters", [(1, -0.1, 1, 1), (1, 1, -0.1, 1), (1, 1, 1, -1), (np.nan, 1, 1, 1)]
)
@pytest.mark.parametrize("drift", DRIFTS)
def test_impossible_parameters_give_nan(parameters, drift):
    assert np.isnan(logs(np.array([0.5, *parameters]), drift)).all()
