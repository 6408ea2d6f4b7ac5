import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.optimize

import alba_jax as alba
from alba_jax.inference.batches import runner
from bench import textbook

MODEL = alba.Model("lba", "v ~ match", "B ~ cue")
TRUE = {"v[match]": 3.0, "v[mismatch]": 1.2, "B[fast]": 0.4, "B[slow]": 0.8, "A": 0.7, "t0": 0.25}
SIDES = ["left", "right"]


def simulated(trials=600, subjects=3, values=TRUE, seed=0):
    design = alba.make_design(trials, subjects, stimulus=SIDES, cue=["fast", "slow"])
    return alba.simulate(MODEL, values, design, seed=seed)


@jax.jit
def plain_loss(x, rt, error, slow):
    B = jnp.where(slow, x[3], x[2])[:, None]
    return -textbook.lba_log_prob(rt, error, x[:2], B, x[4], x[5]).sum()


def plain_data(rows):
    return (
        rows.rt.to_numpy(),
        (rows.response != rows.stimulus).to_numpy(int),
        (rows.cue == "slow").to_numpy(),
    )


@pytest.fixture(scope="module")
def trials():
    return simulated()


@pytest.fixture(scope="module")
def fits(trials):
    return alba.fit(MODEL, trials)


def test_optima_and_errors_match_scipy_on_the_textbook_likelihood(trials, fits):
    assert fits.parameters == list(TRUE)
    for (_, rows), (_, fitted) in zip(
        trials.groupby("subject"), fits.table.iterrows(), strict=True
    ):
        data, estimates = plain_data(rows), fitted[fits.parameters].to_numpy(float)
        assert fitted.log_likelihood == pytest.approx(
            -float(plain_loss(estimates, *data)), abs=1e-7
        )
        search = scipy.optimize.minimize(
            plain_loss, list(TRUE.values()), data, "Nelder-Mead", options={"maxfev": 5000}
        )
        assert -search.fun - 1e-6 < fitted.log_likelihood < -search.fun + 0.01
        errors = np.sqrt(np.diag(np.linalg.inv(jax.jit(jax.hessian(plain_loss))(estimates, *data))))
        np.testing.assert_allclose(
            fitted[[f"{name}_se" for name in TRUE]].to_numpy(float), errors, rtol=1e-4
        )
        assert (fitted.converged, fitted.on_bound, fitted.message) == (True, "", "")
        assert fitted.aic == pytest.approx(12 + 2 * search.fun, abs=0.02)
        assert fitted.bic == pytest.approx(6 * np.log(600) + 2 * search.fun, abs=0.02)


def test_order_of_rows_and_other_subjects_do_not_matter(trials, fits):
    shuffled = alba.fit(MODEL, trials.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(shuffled.table, fits.table)
    crowd = pd.concat(
        [trials, simulated(9000, 1, seed=1).assign(subject=10), trials[:150].assign(subject=4)]
    )
    table = alba.fit(MODEL, crowd).table
    assert table.subject.tolist() == [1, 2, 3, 4, 10]
    assert table.n_trials.tolist() == [600, 600, 600, 150, 9000]
    np.testing.assert_allclose(table.log_likelihood[:3], fits.table.log_likelihood, atol=1e-6)
    for name, true in TRUE.items():
        assert abs(table[name][4] - true) < 3.5 * table[f"{name}_se"][4]


def test_it_computes_in_float64_and_leaves_the_setting_alone(trials, fits):
    with jax.enable_x64(False):
        table = alba.fit(MODEL, trials).table
        assert jnp.ones(1).dtype == np.float32
    pd.testing.assert_frame_equal(table, fits.table)


def test_a_device_without_float64_takes_jobs_together(trials, fits, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    monkeypatch.setattr(runner, "_MOST_LANES", 4)
    table = alba.fit(MODEL, trials).table
    assert table.converged.all()
    np.testing.assert_allclose(table.log_likelihood, fits.table.log_likelihood, atol=0.05)


def test_an_optimum_on_a_bound_is_converged_and_named(trials):
    def fitted(**settings):
        return alba.fit(alba.Model("lba", "v ~ match", "B ~ cue", **settings), trials).table

    bounded = fitted(bounds={"A": (1.5, None), "B[fast]": (0.1, 0.15)})
    assert bounded.converged.all()
    assert bounded.on_bound.tolist() == ["B[fast]; A"] * 3
    assert bounded.A_se.isna().all()
    assert (bounded["B[fast]"] == 0.15).all()
    fixed = fitted(fixed={"A": 1.5, "B[fast]": 0.15})
    assert "A" not in fixed
    np.testing.assert_allclose(bounded.log_likelihood, fixed.log_likelihood, atol=1e-6)
    np.testing.assert_allclose(bounded.t0_se, fixed.t0_se, rtol=1e-3)
    np.testing.assert_allclose(bounded.aic - fixed.aic, 4, atol=1e-5)


def test_the_scale_can_be_set_by_any_parameter(trials, fits):
    for settings in (
        {"formulas": ["sv ~ 1"], "fixed": {"A": 100}},
        {"formulas": [], "fixed": {"sv": 0.01}},
    ):
        model = alba.Model(
            "lba", "v ~ match", "B ~ cue", *settings["formulas"], fixed=settings["fixed"]
        )
        table = alba.fit(model, trials).table
        np.testing.assert_allclose(table.log_likelihood, fits.table.log_likelihood, atol=1e-5)


def test_subjects_without_a_maximum_are_marked_and_disturb_no_one(trials, fits):
    first = trials[trials.subject == 1]
    awkward = {
        4: first.assign(response=first.stimulus),
        5: first[:3],
        6: first[first.cue == "fast"],
    }
    crowd = pd.concat([trials, *(rows.assign(subject=label) for label, rows in awkward.items())])
    with pytest.warns(alba.ConvergenceWarning, match="2 of 6 subjects did not converge: 4, 5"):
        table = alba.fit(MODEL, crowd).table.set_index("subject")
    np.testing.assert_allclose(table.log_likelihood[:3], fits.table.log_likelihood, atol=1e-6)
    assert table.message[4].startswith("no errors")
    assert "v[mismatch]" in table.message[4]
    assert table.message[5].endswith("3 trials are too few for 6 parameters")
    assert (table.converged[6], table.n_parameters[6]) == (True, 5)
    assert table.message[6] == "no trials for B[slow]"
    assert np.isnan(table["B[slow]"][6])


def test_more_starts_gain_nothing_on_varied_small_data_sets():
    random = np.random.default_rng(0)
    values = pd.DataFrame({name: x * random.uniform(0.3, 1.4, 40) for name, x in TRUE.items()})
    trials = simulated(300, 40, values.assign(subject=np.arange(40) + 1))
    with warnings.catch_warnings(action="ignore", category=alba.ConvergenceWarning):
        default, thorough = (
            alba.fit(MODEL, trials).table,
            alba.fit(MODEL, trials, starts=50, seed=1).table,
        )
    assert default.converged.mean() > 0.9
    assert (thorough.log_likelihood - default.log_likelihood)[default.converged].max() < 0.01


def test_regressions_and_a_t0_for_each_cell_are_recovered():
    model = alba.Model("lba", "v ~ match + option", "B ~ cue + heat", "t0 ~ cue", drift="normal")
    true = {
        "v[Intercept]": 4.0,
        "v[match=mismatch]": -1.5,
        "v[option=right]": 0.3,
        "log_B[Intercept]": -0.5,
        "log_B[cue=slow]": 0.4,
        "log_B[heat]": 0.002,
        "A": 0.6,
        "t0[fast]": 0.15,
        "t0[slow]": 0.45,
    }
    design = alba.make_design(8000, stimulus=SIDES, cue=["fast", "slow"])
    design["heat"] = np.random.default_rng(0).normal(0, 100, len(design))
    trials = alba.simulate(model, true, design, seed=0)
    row = alba.fit(model, trials).table.iloc[0]
    assert row.converged
    for name, value in true.items():
        assert abs(row[name] - value) < 3.5 * row[f"{name}_se"]
    assert row["t0[slow]"] > trials.rt.min()


@pytest.mark.parametrize(
    ("rule", "drift_rule", "weights"),
    [
        ("win_all", "contrast", {"nu": 0.8, "iota": 1.5}),
        ("lose_all", "difference_sum", {"v0": 2.5, "wd": 0.8, "ws": 0.1}),
        ("lose_one", "contrast", {"nu": 0.8, "iota": 1.0}),
    ],
)
def test_the_alba_with_tied_inputs_and_absent_options(rule, drift_rule, weights):
    """Merged and reordered options must give the likelihood of the model written out."""
    random = np.random.default_rng(0)
    inputs = random.integers(0, 3, (3000, 5)).astype(float)
    inputs[:, 1:4][random.random((3000, 3)) < 0.3] = np.nan
    design = pd.DataFrame(inputs, columns=list("abcde"))
    model = alba.Model("alba", rule=rule, drift_rule=drift_rule, inputs=list("abcde"))
    true = {**weights, "B": 0.8, "A": 0.7, "t0": 0.25}
    trials = alba.simulate(model, true, design, seed=0)
    row = alba.fit(model, trials).table.iloc[0]
    assert row.converged
    for name, value in true.items():
        assert abs(row[name] - value) < 3.5 * row[f"{name}_se"]
    v = getattr(alba.drifts, drift_rule)(inputs, *row[list(weights)])
    written_out = alba.ALBA(v, row.B, row.A, row.t0, rule=rule, available=~np.isnan(inputs))
    value = np.column_stack([trials.rt, trials.response - 1])
    assert row.log_likelihood == pytest.approx(float(written_out.log_prob(value).sum()), abs=1e-7)


def test_one_target_among_many_with_a_bias():
    model = alba.Model("alba", "B ~ I(option == 'c')", rule="lose_all")
    design = alba.make_design(1000, stimulus=list("abcdef"))
    trials = alba.simulate(
        alba.Model("alba", rule="lose_all"),
        {"nu": 1, "iota": 2, "B": 1, "A": 1, "t0": 0.2},
        design,
        seed=0,
    )
    fits = alba.fit(model, trials)
    nu, iota, intercept, bias, A, t0 = fits.table[fits.parameters].iloc[0]
    index = {name: trials[name].map("abcdef".index).to_numpy() for name in ("stimulus", "response")}
    B = np.exp(intercept + bias * (np.arange(6) == 2))[:, None]
    v = alba.drifts.contrast(np.eye(6)[index["stimulus"]], nu, iota)
    log_prob = alba.ALBA(v, B, A, t0, rule="lose_all").log_prob(
        np.column_stack([trials.rt, index["response"]])
    )
    assert fits.table.log_likelihood[0] == pytest.approx(float(log_prob.sum()), abs=1e-7)
