"""With no accelerator at hand, its programs can still be lowered, and checked for host calls."""

import re

import jax
import numpy as np
import pytest

import alba_jax as alba
from alba_jax.inference.batches.devices import computing_in
from alba_jax.inference.fitting.optima import Searcher
from alba_jax.inference.fitting.problem import prepare
from alba_jax.inference.sampling.target import Position, make_target
from alba_jax.model.record import Record

PLATFORMS = {"cuda": "float64", "tpu": "float32"}
PAIRS = np.ones((3, 3), np.float32)
DISTRIBUTIONS = {
    "LBA": lambda x: alba.LBA(x, 1, 1, 0.2),
    **{
        drift: lambda x, drift=drift: alba.LBA(x, 1, 1, 0.2, drift=drift)
        for drift in ("normal", "lognormal", "gamma", "frechet")
    },
    **{
        rule: lambda x, rule=rule: alba.ALBA(x * PAIRS, 1, 1, 0.2, rule=rule)
        for rule in ("win_all", "lose_all", "lose_one")
    },
    "RDM": lambda x: alba.RDM(x, 1, 1, 0.2),
    "DDM": lambda x: alba.DDM(x[0], x[1], 0.2, sv=x[2], sz=0.1, st0=0.1),
    "Race": lambda x: alba.Race(alba.k_of(2, alba.LogNormal(x * PAIRS, 1)), 0.2),
    "LastStanding": lambda x: alba.LastStanding(alba.LogNormal(x, 1), 0.2),
    "LNR, with lapses, pooled and observed": lambda x: alba.Observed(
        alba.Pooled(alba.WithLapses(alba.LNR(x, 1, 0.2), 0.1, (0, 2)), [0, 1, 1]), 2, None, 0.1
    ),
}


def check_lowers(traced, platform):
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert not re.search("callback|infeed|outfeed|stablehlo.send|lapack", text)
    assert ("f64" in text) == (PLATFORMS[platform] == "float64")


@pytest.fixture(params=PLATFORMS)
def platform(request, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: request.param)
    with computing_in(PLATFORMS[request.param]):
        yield request.param


def test_the_check_finds_a_host_call():
    calling = jax.jit(lambda x: jax.pure_callback(np.sin, x, x)).trace(np.ones(2))
    with pytest.raises((AssertionError, ValueError)):
        check_lowers(calling, "cuda")


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_distributions_and_their_gradients_lower(name, platform):
    def loss(x, key):
        distribution = DISTRIBUTIONS[name](x)
        return alba.losses.nll(distribution, jax.lax.stop_gradient(distribution.sample(key, (50,))))

    check_lowers(jax.jit(jax.value_and_grad(loss)).trace(np.ones(3), jax.random.key(0)), platform)


def test_the_optimiser_and_the_samplers_density_lower(platform, monkeypatch):
    record = Record.of(alba.Model("alba", "B ~ instruction"), alba.example_trials())
    problem = prepare(record)
    target = make_target(problem)
    sizes = len(target.hierarchy.free), target.n_spread, target.box.centre.shape
    position = Position(*map(np.zeros, sizes))
    check_lowers(
        jax.jit(jax.value_and_grad(type(target).energy, 1)).trace(target, position), platform
    )
    monkeypatch.setattr(jax.stages.Lowered, "compile", lambda _: None)
    check_lowers(Searcher(problem, 4, 0)._exact.traced, platform)
