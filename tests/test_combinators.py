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

V = np.array([2.5, 0.3, 9.0, -1.0])
COUNTS = np.array([2, 0, 3, 1])
TIMES = np.array([0.01, 0.1, 0.4, 1.5, 30, 1e7])
COMBINATORS = {
    "all_of": (alba.all_of, exact.all_of),
    "any_of": (alba.any_of, exact.any_of),
    **{
        f"{k}_of": (functools.partial(alba.k_of, k), functools.partial(exact.k_of, k))
        for k in (1, 3)
    },
}
each_combinator = pytest.mark.parametrize(("ours", "true"), COMBINATORS.values(), ids=COMBINATORS)


def logs(times, t=TIMES):
    return jnp.stack([times.log_pdf(t), times.log_cdf(t), times.log_sf(t)], -1)


def exact_logs(combine, drifts, B=0.8):
    groups = [combine([exact.accumulator(t, v, B, 0.6, 1) for v in drifts]) for t in TIMES]
    return np.array([[mp.log(x) for x in group] for group in groups])


@each_combinator
@pytest.mark.parametrize("counts", [None, COUNTS, COUNTS > 0], ids=["none", "counts", "booleans"])
def test_counts_equal_the_members_written_out(ours, true, counts):
    def of_gap(B):
        v = V if counts is None else np.where(counts, V, np.nan)
        return logs(ours(alba.Ballistic(v, B, 0.6), counts=counts))

    written_out = V if counts is None else np.repeat(V, counts)
    expected = exact_logs(true, written_out)
    slope = (exact_logs(true, written_out, exact.nudged(0.8)) - expected) / exact.STEP
    assert error(jax.jit(of_gap)(0.8), expected.astype(float)).max() < 1e-11
    assert error(jax.jit(jax.jacrev(of_gap))(0.8), slope.astype(float)).max() < 1e-8


@each_combinator
def test_sampler_follows_the_cdf(ours, true):
    group = ours(alba.Ballistic(V, 0.8, 0.6), counts=COUNTS)
    assert scipy.stats.kstest(group.sample(jax.random.key(0), (20_000,)), group.cdf).pvalue > 1e-3


def test_groups_nest_along_any_axis():
    v = np.random.default_rng(0).uniform(0, 8, (3, 1, 4))
    nested = alba.all_of(alba.k_of(2, alba.Ballistic(v, 0.8, 0.6), axis=0))
    assert nested.shape == (1,)

    def true(members):
        return exact.all_of([exact.k_of(2, members[column::4]) for column in range(4)])

    assert error(logs(nested), exact_logs(true, v.ravel()).astype(float)).max() < 1e-11


def test_counts_may_be_traced_and_may_widen_the_members():
    def group(counts):
        return logs(alba.k_of(2, alba.Ballistic([2.0], 0.8, 0.6), counts=counts))

    expected = exact_logs(functools.partial(exact.k_of, 2), [2.0] * 5).astype(float)
    assert error(jax.jit(group)(jnp.array([2, 3])), expected).max() < 1e-11


def test_groups_with_too_few_members():
    members, none = alba.Ballistic(V, 0.8, 0.6), np.zeros(4, int)
    t = jnp.array([0.5, jnp.inf])
    np.testing.assert_array_equal(alba.all_of(members, counts=none).cdf(t), 1)
    np.testing.assert_array_equal(alba.any_of(members, counts=none).cdf(t), 0)
    np.testing.assert_array_equal(alba.k_of(7, members, counts=COUNTS).cdf(t), 0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda m: alba.all_of(m, axis=1), "no axis 1"),
        (lambda m: alba.all_of(m, counts=[1, 2]), "one count for each member"),
        (lambda m: alba.any_of(m, counts=[1, 1, -1, 1]), "whole numbers"),
        (lambda m: alba.any_of(m, counts=[1, 1, 0.5, 1]), "whole numbers"),
        (lambda m: alba.k_of(5, m), "only 4 members"),
        (lambda m: alba.k_of(0, m), "at least 1"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build(alba.Ballistic(V, 0.8, 0.6))
