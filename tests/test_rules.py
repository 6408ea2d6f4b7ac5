"""Each stopping rule, at every number of options, against one set of properties."""

import itertools

import jax
import numpy as np
import pytest
import scipy.stats

import alba_jax as alba

RULES = ("win_all", "lose_all", "lose_one")
B, A, T0 = 0.7, 0.9, 0.2

# The trapezoid rule in log time, which converges geometrically.
LOG_STEP = 0.01
GRID = np.exp(np.arange(-6, 26, LOG_STEP))


def densities(v, rule, available=None):
    """[time, response], with one program compiled for each shape of the arguments."""
    value = np.stack(np.broadcast_arrays(T0 + GRID[:, None], np.arange(len(v))), -1)
    return np.exp(alba.ALBA(v, B, A, T0, rule=rule, available=available).log_prob(value))


def assert_same(density, expected):
    """Relatively, down to where floating-point numbers start to lose digits."""
    np.testing.assert_allclose(density, expected, rtol=1e-9, atol=np.finfo(float).tiny)


def drifts(options):
    return np.random.default_rng(options).uniform(0.5, 3.5, (options, options))


def watch_crossings(v, rule, trials=20_000):
    """Simulate in NumPy: take the crossings in order, and stop when the rule's words are met."""
    random, options = np.random.default_rng(0), len(v)
    shape = (trials, options, options)
    rates = scipy.stats.truncnorm.rvs(-v, np.inf, v, size=shape, random_state=random)
    times = (B + A * random.random(shape)) / rates
    times[:, np.eye(options, dtype=bool)] = np.inf
    rt, response = np.full(trials, np.nan), np.full(trials, -1)
    for now in np.sort(times.reshape(trials, -1)).T[: options * (options - 1)]:
        crossed = times <= now[:, None, None]
        needed = 1 if rule == "lose_one" else options - 1
        left = crossed.sum(2) == needed if rule == "win_all" else crossed.sum(1) < needed
        ends = (left.sum(1) == 1) & (response < 0)
        rt[ends], response[ends] = T0 + now[ends], left[ends].argmax(1)
    return rt, response


def assert_follows(density, rt, response):
    """A chi-squared test over responses crossed with five bands of time."""
    mass = density * GRID[:, None] * LOG_STEP
    cuts = np.searchsorted(mass.sum(1).cumsum(), [0.1, 0.3, 0.6, 0.9])
    expected = np.add.reduceat(mass, [0, *cuts]) * len(rt)
    band = np.searchsorted(T0 + GRID[cuts] * np.exp(-LOG_STEP / 2), rt)
    observed = np.zeros_like(expected)
    np.add.at(observed, (band, np.asarray(response, int)), 1)
    possible = expected > 0
    assert not observed[~possible].any()
    assert scipy.stats.chisquare(observed[possible], expected[possible]).pvalue > 1e-4


@pytest.mark.parametrize("options", range(2, 10))
@pytest.mark.parametrize("rule", RULES)
def test_properties(rule, options):
    v = drifts(options)
    density = densities(v, rule)
    assert (density * GRID[:, None]).sum() * LOG_STEP == pytest.approx(1, abs=1e-9)

    assert_follows(density, *watch_crossings(v, rule))
    draws = alba.ALBA(v, B, A, T0, rule=rule).sample(jax.random.key(0), (20_000,))
    assert_follows(density, *draws.T)

    order = np.random.default_rng(1).permutation(np.roll(np.arange(options), 1))
    order = order if (order != np.arange(options)).any() else order[::-1]
    assert_same(densities(v[order][:, order], rule), density[:, order])

    # The same model, as 10 options of which the rest are absent, with NaN wherever it is ignored.
    present = np.isin(np.arange(10), np.random.default_rng(2).permutation(10)[:options])
    padded = np.full((10, 10), np.nan)
    padded[np.ix_(present, present)] = np.where(np.eye(options), np.nan, v)
    larger = densities(padded, rule, present)
    assert_same(larger[:, present], density)
    assert not larger[:, ~present].any()

    # Two kinds of option with counts, against every accumulator written out.
    kinds, counts = drifts(2), np.array([options // 3 or 1, options - (options // 3 or 1)])
    kind = np.repeat([0, 1], counts)
    written_out = densities(kinds[kind][:, kind], rule)
    merged = np.add.reduceat(written_out, [0, counts[0]], 1)
    assert_same(densities(kinds, rule, counts), merged)


@pytest.mark.parametrize("rule", RULES)
def test_two_options_are_the_lba(rule):
    v = drifts(2)
    value = np.array(list(itertools.product([0.25, 0.6, 3.0, 40.0], [0, 1])))
    lba = alba.LBA([v[0, 1], v[1, 0]], B, A, T0).log_prob(value)
    np.testing.assert_allclose(alba.ALBA(v, B, A, T0, rule=rule).log_prob(value), lba, rtol=1e-12)


@pytest.mark.parametrize("available", [[True, False, True, True], [2, 0, 3, 1]])
@pytest.mark.parametrize("rule", RULES)
def test_sampler_respects_availability(rule, available):
    v, available = drifts(4), np.array(available)
    draws = alba.ALBA(v, B, A, T0, rule=rule, available=available).sample(
        jax.random.key(0), (20_000,)
    )
    assert_follows(densities(v, rule, available), *draws.T)


def test_a_rule_of_ones_own():
    def beat_two(contests):
        return alba.FirstToFinish(alba.k_of(2, contests.wins, counts=contests.counts))

    assert_same(densities(drifts(3), beat_two), densities(drifts(3), "win_all"))
    with pytest.raises(TypeError, match="FirstToFinish"):
        alba.ALBA(drifts(3), B, A, T0, rule=lambda contests: contests.wins)


def test_the_table_of_definitions():
    v, rivals = drifts(3), 1 - np.eye(3, dtype=int)
    pairs = alba.Ballistic(v, B, A)
    value = np.array([[0.6, 0], [0.9, 1], [2.0, 2]])
    by_hand = {
        "win_all": alba.Race(alba.all_of(pairs, -1, rivals), T0),
        "lose_all": alba.LastStanding(alba.all_of(pairs, -2, rivals), T0),
        "lose_one": alba.LastStanding(alba.any_of(pairs, -2, rivals), T0),
    }
    for rule, distribution in by_hand.items():
        expected = alba.ALBA(v, B, A, T0, rule=rule).log_prob(value)
        np.testing.assert_allclose(distribution.log_prob(value), expected, rtol=1e-12)
