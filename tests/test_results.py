"""Saving, comparing, predicting and plotting, on a posterior whose draws are known."""

import json
import warnings

import arviz_stats
import formulaic
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import alba_jax as alba
from alba_jax.data.trials import with_standard_names
from alba_jax.inference.results.draws import draws_tree
from alba_jax.inference.results.records import record_of
from alba_jax.inference.sampling.diagnostics import Draws
from alba_jax.model.binding import bind
from alba_jax.model.hierarchy import make_hierarchy
from alba_jax.model.record import Record
from examples.papers import designs

MODEL = alba.Model("alba", "B ~ cue")
VALUES = {"nu": 0.8, "iota": 1.5, "B[=1+1]": 0.5, "B[$slow$]": 0.9, "A": 0.6, "t0": 0.2}


@pytest.fixture(scope="module")
def trials():
    design = alba.make_design(150, subjects=2, stimulus=["a", "b", "c"], cue=["=1+1", "$slow$"])
    design = design.assign(subject=design.subject.map({1: "01", 2: "é/2"}), **{"a/b": np.nan})
    return alba.simulate(MODEL, VALUES, design, seed=0).sample(frac=1, random_state=0)


def posterior_near_the_truth(model, trials, seed=0, shift=1.0):
    record = Record(model, bind(model, trials), with_standard_names(trials, {}))
    hierarchy = make_hierarchy(model, record.design, record.subject)
    centre = np.tile([VALUES[name] for name in hierarchy.free], 3 + len(record.subjects))
    values = shift * centre * np.random.default_rng(seed).normal(1, 0.02, (2, 200, len(centre)))
    draws = Draws(values, {"diverging": np.zeros((2, 200), bool)})
    return draws_tree("posterior", record, hierarchy, draws, {"converged": 1, "seed": seed})


@pytest.fixture(scope="module")
def posterior(trials):
    return posterior_near_the_truth(MODEL, trials)


@pytest.fixture(scope="module")
def fits(trials):
    return alba.fit(MODEL, trials)


@pytest.fixture(scope="module")
def pointwise(posterior):
    return alba.log_likelihood(posterior)


def test_pointwise_log_likelihoods_are_the_distribution_s(posterior, trials, pointwise):
    own = posterior.posterior.dataset.isel(chain=1, draw=7).sel(
        subject=xr.DataArray(trials.subject.tolist()), B_cell=xr.DataArray(trials.cue.tolist())
    )
    stimulus, response = (trials[x].map("abc".index).to_numpy() for x in ("stimulus", "response"))
    v = alba.drifts.contrast(np.eye(3)[stimulus], own.nu.values, own.iota.values)
    choice = alba.ALBA(v, own.B.values[:, None, None], own.A.values[:, None, None], own.t0.values)
    np.testing.assert_allclose(pointwise[1, 7], choice.log_prob(np.c_[trials.rt, response]))
    one = alba.log_likelihood(posterior, subjects=["01"])
    xr.testing.assert_equal(one, pointwise.isel(trial=(trials.subject == "01").to_numpy()))


def test_criteria(posterior, trials, pointwise):
    worse = posterior_near_the_truth(MODEL, trials[::-1], shift=0.7)
    table = alba.compare({"worse": worse, "true": posterior}).set_index("model")
    assert table.index.tolist() == ["true", "worse"]

    best, tree = table.loc["true"], posterior.copy()
    tree["log_likelihood"] = pointwise.to_dataset()
    loo = arviz_stats.loo(tree, pointwise=True, reff=1.0)
    # Versions of ArviZ differ in whether the variance behind their own error has ddof=1.
    error = np.sqrt(300 * np.var(loo.elpd_i.values, ddof=1))
    np.testing.assert_allclose(
        [best.elpd_loo, best.elpd_loo_se, best.p_loo], [loo.elpd, error, loo.p]
    )
    values = pointwise.values.reshape(400, -1)
    lppd = np.log(np.exp(values).mean(0)).sum()
    assert best.waic == pytest.approx(-2 * (lppd - values.var(0, ddof=1).sum()))
    deviance = -2 * values.sum(1)
    assert best.p_dic == pytest.approx(deviance.var() / 2, rel=0.15)
    assert best.dic == pytest.approx(deviance.mean() + best.p_dic)

    # The trials pair up although their order differs.
    differences = alba.log_likelihood(worse).values.mean((0, 1))[::-1] - values.mean(0)
    assert table.elpd_diff_se["worse"] == pytest.approx(differences.std() * 300**0.5, rel=0.05)


def test_results_of_other_trials_or_kinds_are_refused(posterior, fits, trials):
    late = trials.assign(rt=trials.rt.where(trials.index != 0, 2.0))
    for pair in ([fits, alba.fit(MODEL, late)], [posterior, posterior_near_the_truth(MODEL, late)]):
        with pytest.raises(alba.InputError, match="different trials, for subject 01,"):
            alba.compare(pair)
    with pytest.raises(alba.InputError, match="cannot be compared with posteriors"):
        alba.compare([fits, posterior])


def test_fits_pick_the_rule_behind_table_3():
    models, trials = designs.table_3(seed=1)
    with warnings.catch_warnings(action="ignore", category=alba.ConvergenceWarning):
        fits = {rule: alba.fit(model, trials) for rule, model in models.items()}
        best = alba.compare(fits).iloc[0]
    assert (best.model, best.bic_diff, best.n_parameters) == ("lose_all", 0, 55)
    assert best.aic == pytest.approx(fits["lose_all"].table.aic.sum())


def test_saved_results_come_back_whole_and_evaluate_no_formula(
    posterior, fits, trials, tmp_path, monkeypatch
):
    monkeypatch.setattr(formulaic, "model_matrix", None)
    for result in (posterior, fits):
        alba.save(result, tmp_path / "result.nc")
        loaded = alba.load(tmp_path / "result.nc")
        record = loaded.record if result is fits else record_of(loaded)
        pd.testing.assert_frame_equal(record.trials, trials)
        assert repr(record.model) == repr(MODEL)
        pd.testing.assert_frame_equal(alba.predict(loaded), alba.predict(result))
        if result is fits:
            pd.testing.assert_frame_equal(loaded.table, fits.table)
        else:
            xr.testing.assert_identical(loaded, posterior)


def test_unusual_tables_survive(trials, tmp_path):
    odd = pd.concat({"z": trials[:150], "a": trials[150:]})
    odd = odd.assign(subject=(odd.subject == "01").astype(int).astype(object), notes=[[1]] * 300)
    odd["day"] = [pd.Timestamp("2020-01-01"), "2020-01-01 00:00:00", None] * 100
    alba.save(posterior_near_the_truth(MODEL, odd), tmp_path / "odd.nc")
    predicted = alba.predict(alba.load(tmp_path / "odd.nc")).loc[0]
    assert predicted.subject.tolist() == odd.subject.tolist()
    assert predicted.day.isna().sum() == 100


def test_tied_rts_pair_up_and_constant_trials_are_no_error(trials):
    fixed = {name: value for name, value in VALUES.items() if name != "B[$slow$]"}
    model, tied = (
        alba.Model("alba", "B ~ cue", fixed=fixed),
        trials.assign(rt=trials.rt.round(1) + 0.1),
    )
    table = alba.compare([posterior_near_the_truth(model, x) for x in (tied, tied[::-1])])
    np.testing.assert_allclose(table[["elpd_diff", "elpd_diff_se"]], 0, atol=1e-9)
    assert not table.high_pareto_k.any()


def test_old_and_new_arviz_read_a_posterior(posterior, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        import arviz
    alba.save(posterior, tmp_path / "posterior.nc")
    ours = alba.summary(posterior).set_index(["parameter", "subject"]).loc["B[=1+1]", "é/2"]
    for table in (
        arviz.summary(arviz.from_netcdf(tmp_path / "posterior.nc"), round_to="none"),
        arviz_stats.summary(posterior, round_to="none"),
    ):
        theirs = table.loc["B[é/2, =1+1]"]
        assert (ours["mean"], ours.r_hat) == pytest.approx((theirs["mean"], theirs.r_hat))


def test_a_rule_of_one_s_own_is_named_but_not_saved(trials, tmp_path):
    def beat_one(contests):
        return alba.FirstToFinish(alba.any_of(contests.wins, counts=contests.counts))

    posterior = posterior_near_the_truth(alba.Model("alba", "B ~ cue", rule=beat_one), trials)
    assert json.loads(posterior.attrs["model"])["own_rule"] == "beat_one"
    alba.save(posterior, tmp_path / "own.nc")
    with pytest.raises(alba.InputError, match="rule=beat_one"):
        alba.predict(alba.load(tmp_path / "own.nc"))
    again = alba.predict(alba.load(tmp_path / "own.nc", rule=beat_one))
    pd.testing.assert_frame_equal(again, alba.predict(posterior))


def test_files_that_are_not_results(posterior, tmp_path):
    path, later = tmp_path / "file.nc", posterior.copy()
    later.attrs["format_version"] += 1
    alba.save(later, path)
    with pytest.raises(alba.InputError, match="later format"):
        alba.load(path)
    for content in (path.read_bytes()[:9000], b"subject,rt\n"):
        path.write_bytes(content)
        with pytest.raises(alba.InputError, match="not a saved result, or is damaged"):
            alba.load(path)


def test_predictions_follow_each_condition(posterior, trials):
    predicted = alba.predict(posterior)
    assert predicted.loc[99].cue.tolist() == trials.cue.tolist()
    for cue, rows in predicted.groupby("cue"):
        v = alba.drifts.contrast([1.0, 0, 0], 0.8, 1.5)
        choice, right = alba.ALBA(v, VALUES[f"B[{cue}]"], 0.6, 0.2), rows.response == rows.stimulus
        assert right.mean() == pytest.approx(float(choice.choice_probs()[0]), abs=0.012)
        assert rows.rt[right].median() == pytest.approx(float(choice.quantiles(0.5)[0]), abs=0.005)


def test_pictures_show_the_data_and_the_model(posterior, fits, trials, tmp_path):
    slow = trials[trials.cue == "$slow$"]
    right = slow.response == slow.stimulus
    deciles = np.arange(1, 10) / 10
    for result in (posterior, fits):
        panel = alba.plot(result, out=tmp_path / "cdf.svg").axes[0]
        curve, points = panel.lines[:2]
        assert panel.get_title() == "cue: $slow$"
        np.testing.assert_allclose(points.get_xdata(), slow.rt[right].quantile(deciles))
        np.testing.assert_allclose(points.get_ydata(), deciles * right.mean())
        fitted = np.interp(points.get_xdata(), *curve.get_data())
        np.testing.assert_allclose(fitted, points.get_ydata(), atol=0.1)

        accuracy = alba.plot(result, "quantiles", out=tmp_path / "quantiles.pdf").axes[-1]
        assert accuracy.lines[-1].get_ydata()[0] == right.mean()
        assert accuracy.lines[0].get_ydata()[0] == pytest.approx(right.mean(), abs=0.08)
    panels = alba.plot(fits, "subjects", out=tmp_path / "subjects.png").axes
    assert [panel.get_title() for panel in panels] == fits.parameters
    np.testing.assert_allclose(panels[0].lines[0].get_ydata(), fits.table.nu)
    assert len(alba.plot(posterior, by=["subject", "cue"]).axes) == 4
    assert (tmp_path / "subjects.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "trace"}, "Unknown plot"),
        ({"by": "cues"}, "Did you mean 'cue'"),
        ({"by": "rt"}, "what the model predicts"),
        ({"draws": 0}, "draws must be"),
        ({"out": "figure.docx"}, "picture format"),
    ],
)
def test_bad_plot_settings(fits, settings, message):
    with pytest.raises(alba.InputError, match=message):
        alba.plot(fits, **settings)
