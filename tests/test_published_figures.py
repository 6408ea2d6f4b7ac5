"""Accuracy and mean RT at the parameters of the ALBA's manuscript (its Tables 3 and 5).

The expected figures come from simulation, so their last digit is noise. Lose-All's times have an
infinite variance, so its simulated means are noisier, and as a rule too low.
"""

import numpy as np
import pytest

import alba_jax as alba

NOISE = {"win_all": 0.002, "lose_all": 0.01, "lose_one": 0.002}
LOG_STEP = 0.02
GRID = np.exp(np.arange(-7, 30, LOG_STEP))


def summary(inputs, nu, iota, B, A, t0, rule):
    """Accuracy and mean correct RT, where the first option is the right one."""
    inputs = np.append(inputs, [np.nan] * (9 - len(inputs)))
    v = alba.drifts.contrast(inputs, nu, iota)
    model = alba.ALBA(v, B, A, t0, rule=rule, available=~np.isnan(inputs))
    value = np.stack(np.broadcast_arrays(t0 + GRID[:, None], np.arange(9)), -1)
    mass = np.exp(model.log_prob(value)) * GRID[:, None] * LOG_STEP
    accuracy = mass[:, 0].sum()
    return accuracy, t0 + GRID @ mass[:, 0] / accuracy


def one_target(options):
    return np.eye(options)[0]


@pytest.mark.parametrize(
    ("options", "B", "A", "accuracy", "correct_rt"),
    [
        (3, 1.49, 0.29, 0.889, 0.766),
        (5, 0.2, 1.76, 0.752, 0.927),
        (7, 0.06, 1.57, 0.720, 0.975),
        (9, 0.08, 1.34, 0.703, 1.030),
    ],
)
def test_hicks_law_data(options, B, A, accuracy, correct_rt):
    got = summary(one_target(options), 1.49, 1.82, B, A, 0.14, "lose_all")
    assert got == pytest.approx((accuracy, correct_rt), abs=0.003)


EASY, HARD = [8, 5, 3, 3], [8, 7, 2, 2]


def test_brightness_data():
    easy = summary(EASY, 0.77, 0.71, 0.26, 0.84, 0.6, "lose_all")
    hard = summary(HARD, 1.17, 1.31, 0.26, 0.84, 0.6, "lose_all")
    assert (*easy, *hard) == pytest.approx((0.947, 0.938, 0.785, 0.979), abs=0.003)


@pytest.mark.parametrize(
    ("rule", "mean_rts"),
    [("lose_all", [0.938, 1.506]), ("win_all", [0.673, 0.664]), ("lose_one", [0.659, 0.656])],
)
def test_near_competitor(rule, mean_rts):
    """At the easy parameters of Table 5's group row."""
    got = [summary(inputs, 0.91, 0.3, 0.25, 1.04, 0.55, rule)[1] for inputs in (EASY, HARD)]
    assert got == pytest.approx(mean_rts, abs=NOISE[rule])


def test_drift_rules():
    # The manuscript's worked example: contrasts of 3, 0 and -3 with iota = 2 give 8, 5 and 2.
    v = alba.drifts.contrast([1.5, 0, 0], nu=2, iota=2)
    np.testing.assert_allclose([v[0, 1], v[1, 2], v[1, 0]], [8, 5, 2])
    v = alba.drifts.difference_sum([[3, 1], [2, 2]], v0=[1, 10], wd=2, ws=0.5)
    np.testing.assert_allclose(v[:, [0, 1], [1, 0]], [[7, -1], [12, 12]])
