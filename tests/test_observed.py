"""Deadlines, trimming, no-go options, lapses and pooled responses, as distributions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import alba_jax as alba

OMISSION = np.array([np.inf, -1])
# Every limit below is the edge of a panel.
EDGES = np.concatenate([np.arange(0, 3, 0.05), 3 * 1.5 ** np.arange(70)])
ROOTS, WEIGHTS = np.polynomial.legendre.leggauss(24)
RTS = EDGES[:-1, None] + np.diff(EDGES)[:, None] * (ROOTS + 1) / 2


def race():
    return alba.LNR(np.array([-0.9, -0.2, -0.4]), 0.6, 0.25)


def diffusion():
    return alba.DDM(0.8, 1.4, 0.25, 0.4)


def guessing(base):
    return alba.WithLapses(base, 0.1, (0.1, 2.0))


CASES = {
    "deadline": lambda: alba.Observed(diffusion(), deadline=0.8),
    "trimming": lambda: alba.Observed(race(), min_rt=0.45, max_rt=1.0),
    "never, trimmed": lambda: alba.Observed(alba.RDM([1.0, -0.5], 0.8, 0.3, 0.2, 2.0), min_rt=0.3),
    "no-go": lambda: alba.Observed(race(), no_go=[False, True, False]),
    "lapses among copies": lambda: guessing(alba.LNR([-1, 0, 0], 0.6, 0.25, available=[1, 0, 3])),
    "pooled": lambda: alba.Pooled(race(), [1, 0, 1]),
    "all for a race": lambda: alba.Observed(
        alba.Pooled(guessing(race()), [0, 1, 1]), deadline=1.2, min_rt=0.3, max_rt=0.9
    ),
    "all for the diffusion": lambda: alba.Observed(
        guessing(diffusion()), 1.5, [True, False], 0.2, 1.0
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_probabilities_add_up_and_the_draws_follow_them(name):
    cuts = np.array([[0.5, 0.7]])

    @jax.jit
    def everything():
        model = CASES[name]()
        options = np.arange(model.n_options)[:, None, None]
        densities = jnp.exp(model.log_prob(np.stack(np.broadcast_arrays(RTS, options), -1)))
        omitted, bins = jnp.exp(model.log_prob(OMISSION)), jnp.exp(model.log_bin_probs(cuts))
        return densities, omitted, bins, model.sample(jax.random.key(0), (50_000,))

    densities, omitted, bins, draws = map(np.asarray, everything())
    masses = np.add.reduceat(densities @ WEIGHTS * np.diff(EDGES) / 2, [0, 10, 14], 1)
    assert masses.sum() + omitted == pytest.approx(1, abs=1e-7)
    np.testing.assert_allclose(bins, masses, atol=1e-7)

    rt, response = draws[np.isfinite(draws[:, 0])].T
    counts = np.histogram2d(response, rt, [np.arange(len(bins) + 1), [0, *cuts[0], np.inf]])[0]
    counts, probs = np.append(counts, len(draws) - len(rt)), np.append(masses, omitted)
    assert not counts[probs == 0].any()
    expected = len(draws) * probs[probs > 0] / probs.sum()
    assert scipy.stats.chisquare(counts[probs > 0], expected).pvalue > 1e-3


def test_cdfs_and_choices_of_the_wrappers():
    def both():
        model = alba.Pooled(guessing(diffusion()), [1, 0])
        value, plain = np.array([[0.6, 0], [np.inf, 1]]), diffusion()
        expected = 0.9 * plain.cdf(np.array([[0.6, 1], [np.inf, 0]])) + np.array([0.5, 1.9]) / 38
        return jnp.append(model.cdf(value), model.choice_probs()[1]), expected[np.array([0, 1, 1])]

    np.testing.assert_allclose(*jax.jit(both)(), rtol=1e-9)


def test_gradients_against_differences_and_with_no_lapses():
    value = np.array([[0.6, 1], [0.9, 1], OMISSION])

    def loss(x):
        base = alba.WithLapses(alba.DDM(*x[:3]), x[3], (0, 2), validate_args=False)
        return alba.losses.nll(alba.Observed(base, 1.2, min_rt=0.3), value)

    function = jax.jit(jax.value_and_grad(loss))
    for lapse in (0.05, 0.0):
        x = np.array([0.8, 1.4, 0.25, lapse])
        slopes = [(function(x + step)[0] - function(x)[0]) / 1e-7 for step in 1e-7 * np.eye(4)]
        np.testing.assert_allclose(function(x)[1], slopes, rtol=1e-4)


def test_quantiles_of_the_wrappers_invert_their_cdfs():
    wrapped = alba.Pooled(guessing(race()), [0, 1, 1])
    value = np.stack([wrapped.quantiles([0.3])[:, 0], [0, 1]], -1)
    np.testing.assert_allclose(wrapped.cdf(value), 0.3 * wrapped.choice_probs(), atol=1e-7)


def test_lapses_check_the_model_that_they_wrap():
    with pytest.raises(ValueError, match="t0 must be at least 0"):
        guessing(alba.LNR([-1, 0], 0.6, -0.1, validate_args=False))
