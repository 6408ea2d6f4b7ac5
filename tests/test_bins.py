"""Bins' probabilities, against SciPy's adaptive quadrature of the density."""

import itertools

import jax
import numpy as np
import pytest
from scipy.integrate import tanhsinh
from scipy.special import logsumexp

import alba_jax as alba
from alba_jax.distributions import bins

pytestmark = pytest.mark.compiling

EDGES = np.array([[0.35, 0.45, 0.5, 0.6, 0.9], [0.5, np.inf, np.inf, np.inf, np.inf]])
CASES = {  # both drifts, B, A, t0 and sv
    "usual": [3, 1, 0.6, 0.7, 0.2, 1],
    "no gap": [2, 1, 0, 1, 0.3, 1],
    "a tiny gap": [2, 1, 1e-4, 1, 0.3, 1],
    "a spike": [4, 3.9, 1.9, 0, 0.2, 0.02],
    "a box": [2, 1.5, 0.25, 1, 0.1, 0.01],
    "far too slow": [1, -3, 4, 0.3, 0.34, 0.5],
    "far too fast": [30, 20, 0.2, 0.1, 0, 1],
}


def lba(x):
    return alba.LBA(x[:2], *x[2:])


log_bin_probs = jax.jit(lambda x: lba(x).log_bin_probs(EDGES))
log_prob = jax.jit(lambda x, value: lba(x).log_prob(value))


def by_scipy(x, response, low, high):
    def log_density(rt):
        flat = np.resize(rt.real, 2**15)
        logs = log_prob(x, np.stack([flat, np.full_like(flat, response)], -1))
        return np.maximum(logs[: rt.size], -1e30).reshape(rt.shape)

    last = high if high < np.inf else low + 2
    cuts = [*np.linspace(low, last, 60), *[np.inf] * bool(high > last)]
    found = tanhsinh(log_density, cuts[:-1], cuts[1:], log=True, minlevel=5, maxlevel=5)
    return logsumexp(found.integral.real)


@pytest.mark.parametrize("case", CASES)
def test_each_bin_keeps_its_relative_accuracy(case):
    x = np.array(CASES[case], float)
    got = log_bin_probs(x)
    for response, edges in enumerate(EDGES):
        for index, (low, high) in enumerate(itertools.pairwise([x[4], *edges, np.inf])):
            true = by_scipy(x, response, low, high) if low < high else -np.inf
            assert got[response, index] == pytest.approx(true, abs=2e-9, rel=2e-9)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: alba.LBA(x, 0.6, 0.7, 0.2),
        lambda x: alba.DDM(x[1], 1.4, 0.2, sv=1, sz=0.3, st0=0.1),
    ],
)
def test_rough_ones_are_close(model):
    edges = np.array([[0.35, 0.42, 0.5, 0.6, 0.9]])
    both = jax.jit(lambda x: [model(x).log_bin_probs(edges, rough=r) for r in (False, True)])
    exact, rough = both(np.array([2.0, 1.0]))
    assert 0 < np.abs(np.exp(exact) - np.exp(rough)).max() < 1e-3


def test_a_bin_that_runs_out_of_panels_is_nan_and_not_wrong(monkeypatch):
    monkeypatch.setattr(bins, "_MOST_PANELS", 8)
    jax.clear_caches()
    hurried = jax.jit(lambda x: lba(x).log_bin_probs(EDGES))
    usual, spike = (hurried(np.array(CASES[case], float)) for case in ("usual", "a spike"))
    jax.clear_caches()
    assert np.exp(usual).sum() == pytest.approx(1)
    assert np.isnan(spike).any()
