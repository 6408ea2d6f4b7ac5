import dataclasses
import shlex
import warnings

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy.stats import binomtest, chi2

import alba_jax as alba
from alba_jax import cli
from alba_jax.inference.batches import checkpoint
from alba_jax.studies import experiment
from alba_jax.studies.truths import draw_truths

MODEL, WIDER = (alba.Model("lnr", "m ~ match", *more) for more in ([], ["s ~ match"]))
RANGES = {"m[match]": (-1.4, -0.8), "m[mismatch]": "Normal(-0.4, 0.1)", "s": 0.5, "t0": (0.2, 0.3)}
DESIGN = alba.make_design(1000, stimulus=["a", "b"])


@pytest.fixture(scope="module")
def recovery():
    return alba.recover(MODEL, RANGES, DESIGN, repeats=400)


def test_intervals_cover_and_the_table_says_so(recovery):
    table = recovery.table.set_index("parameter")
    assert table.n.tolist() == [400] * 4
    assert not table.not_converged.any()
    for level in (50, 95):
        error = np.sqrt(level * (100 - level) / 400) / 100
        assert (table[f"coverage_{level}"] - level / 100).abs().max() < 3.5 * error
    t0 = recovery.estimates.query("parameter == 't0'")
    error, row = t0.estimate - t0.true, table.loc["t0"]
    expected = [error.mean(), error.sem(), np.sqrt(np.mean(error**2)), t0.true.corr(t0.estimate)]
    np.testing.assert_allclose(
        row[["bias", "bias_se", "rmse", "correlation"]].astype(float), expected
    )
    assert 0.2 < t0.true.min() < t0.true.max() < 0.3
    assert row.correlation > 0.8
    assert np.isnan(table.correlation["s"])
    assert len(alba.plot(recovery).axes) == 4


def test_a_fit_that_fails_is_counted_and_is_a_miss(recovery):
    rows = recovery.estimates
    failed = rows.repeat <= 200
    rows = rows.assign(
        converged=~failed, low_95=rows.low_95.mask(failed), estimate=rows.estimate + failed
    )
    broken = dataclasses.replace(recovery, estimates=rows)
    assert broken.table.not_converged.tolist() == [200] * 4
    assert broken.table.coverage_95.max() <= 0.5
    assert broken.table.bias.abs().max() < 0.02
    assert "200 of 400 fits" in broken.summary()


def test_an_interrupted_study_resumes_to_the_same_table(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "_DATA_SETS_A_ROUND", 400)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    whole, rounds = alba.recover(MODEL, RANGES, DESIGN, repeats=799), []
    simulate = experiment.Experiment.simulate

    def dying(self, repeats, size):
        rounds.append(repeats.start)
        if len(rounds) == 2:
            raise KeyboardInterrupt
        return simulate(self, repeats, size)

    monkeypatch.setattr(experiment.Experiment, "simulate", dying)
    with pytest.raises(KeyboardInterrupt):
        alba.recover(MODEL, RANGES, DESIGN, repeats=799, checkpoint=tmp_path / "run")
    resumed = alba.recover(MODEL, RANGES, DESIGN, repeats=799, checkpoint=tmp_path / "run")
    assert rounds == [0, 400, 400]
    pd.testing.assert_frame_equal(resumed.estimates, whole.estimates, check_exact=True)
    assert whole.estimates.estimate.is_unique


def test_true_values_from_each_kind_of_source():
    template = experiment.template_of(MODEL, alba.make_design(10, 2, stimulus=["a", "b"]))

    def t0(source, repeats=3):
        return draw_truths(source, template, repeats, np.random.default_rng(0))["t0"].tolist()

    table = pd.DataFrame({"subject": [3, 2, 1], "t0": [0.3, 0.2, 0.1]})
    assert t0(table) == [0.1, 0.2] * 3
    assert t0(table.assign(subject=[7, 8, 9])) == [0.3, 0.2, 0.1] * 2
    assert t0(table.set_index("subject")) == [0.1, 0.2] * 3
    assert t0(table.drop(columns="subject")) == [0.3, 0.2, 0.1] * 2
    assert t0(lambda _, count: {"t0": np.arange(count)}) == [0, 1, 2, 3, 4, 5]
    assert np.mean(t0({"t0": dist.Gamma(2, 10)}, 2000)) == pytest.approx(0.2, abs=0.01)
    prior = alba.sample_prior(MODEL, template.trials, draws=3)
    assert t0(prior) == prior["prior"]["t0"].values.ravel().tolist()
    assert len(set(t0("prior"))) == 6


def test_a_subjects_true_intercept_holds_its_between_subject_effect():
    design = alba.make_design(10, 2, stimulus=["a", "b"]).assign(age=lambda x: 10 * x.subject)
    template = experiment.template_of(alba.Model("lnr", "m ~ age"), design)
    values = {"m[Intercept]": -1, "m[age]": 0.02, "s": 0.5, "t0": 0.2}
    own = experiment.Experiment.of(template, values, 2, 0).subjects_own_values()
    np.testing.assert_allclose(own[:, [0, 2]], [[-0.8, 0.5], [-0.6, 0.5]] * 2)


def test_a_landscape_with_lapses_climbs_as_high_as_fit(monkeypatch):
    """With B near 0, the likelihood has steps, at which a rough search would end."""
    model = alba.Model("lba", "v ~ match", lapse="estimate", lapse_rts=(0, 2))
    values = {"v[match]": 2.5, "v[mismatch]": 1, "B": 0.01, "A": 1, "t0": 0.3, "lapse": 0.05}
    design = alba.make_design(400, 20, stimulus=["a", "b"])
    trials = alba.simulate(model, values, design, seed=0)
    outcomes = experiment.Outcomes(
        trials.rt.values, 1 * (trials.response == "b").values, ["a", "b"]
    )
    monkeypatch.setattr(experiment.Experiment, "simulate", lambda *_: outcomes)
    found = alba.landscape(
        dict.fromkeys("xy", model), dict.fromkeys("xy", values), design, repeats=1
    )
    with warnings.catch_warnings(action="ignore", category=alba.ConvergenceWarning):
        fitted = alba.fit(model, trials).table.log_likelihood
    np.testing.assert_allclose(found.fits.log_likelihood[:40:2], fitted, atol=1e-3)


def test_nested_models_differ_as_theory_says():
    """Twice the gain from a needless parameter is chi-squared, so AIC errs on 15.7%."""
    ranges = {"one": RANGES, "two": RANGES | {"s[mismatch]": 0.8}}
    models = {"one": MODEL, "two": WIDER}
    found = alba.landscape(models, ranges, DESIGN, repeats=400, criterion="aic")
    confusion = found.confusion.set_index(["generator", "best"])
    wrong = confusion.loc["one", "two"]
    assert wrong.low < chi2.sf(2, 1) < wrong.high
    interval = binomtest(int(wrong["count"]), 400).proportion_ci()
    np.testing.assert_allclose([wrong.low, wrong.high], interval)
    assert confusion.share["two", "two"] == 1
    assert found.advantages("one", "two").max() < 2.001
    assert found.differences["mean"][0] == pytest.approx(1, abs=0.25)

    broken = dataclasses.replace(found, fits=found.fits.assign(failed=found.fits.index < 9))
    assert broken.confusion.groupby("generator")["count"].sum().tolist() == [400, 400]
    assert broken.confusion["count"][3] == broken.differences.failed[0] == 5
    assert "Failed: 9" in broken.summary()
    assert "5 failed" in alba.plot(broken).axes[0].get_legend().get_texts()[0].get_text()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: alba.recover(MODEL, design=DESIGN), "where the true values come from"),
        (lambda: alba.recover(MODEL, RANGES), "Give a design"),
        (lambda: alba.recover(MODEL, {"t0": 0.2}, DESIGN), "has no value"),
        (lambda: alba.recover(MODEL, RANGES | {"s": (2, 1)}, DESIGN), "from low to high"),
        (lambda: alba.recover(MODEL, RANGES | {"B": 1}, DESIGN), "no parameter 'B'"),
        (lambda: alba.recover(MODEL, RANGES, DESIGN, repeats=10**8), "at most 2,000,000"),
        (lambda: alba.recover(MODEL, RANGES, DESIGN, method="mcmc"), "Unknown method"),
        (lambda: alba.landscape({"one": MODEL}, {"one": RANGES}, DESIGN), "two or more"),
        (lambda: alba.landscape({"a": MODEL, "b": WIDER}, {"c": RANGES}, DESIGN), "names no model"),
        (
            lambda: alba.landscape({"a": MODEL, "b": alba.Model("lba", deadline=2)}, None, DESIGN),
            "differ in their deadline",
        ),
        (
            lambda: alba.recover(
                alba.Model("lba", drift="normal"),
                {"v": -1, "B": 1, "A": 1, "t0": 0.2},
                DESIGN,
                repeats=1,
            ),
            "no response ever comes",
        ),
    ],
)
def test_what_is_wrong_is_named(call, message):
    with pytest.raises(alba.InputError, match=message):
        call()


def test_the_commands(tmp_path, monkeypatch, recovery):
    def run(command):
        cli.app(shlex.split(command), standalone_mode=False)

    monkeypatch.chdir(tmp_path)
    design = "--trials 1000 --factor stimulus=a,b --repeats 400"
    run(
        f"recover -m lnr -f 'm ~ match' -p m[match]=-1.4:-0.8 -p 'm[mismatch]=Normal(-0.4, 0.1)' "
        f"-p s=0.5 -p t0=0.2:0.3 {design} --out table.csv --details all.csv --plot recovery.png"
    )
    np.testing.assert_allclose(pd.read_csv("table.csv").rmse, recovery.table.rmse)
    assert {x.name for x in tmp_path.iterdir()} == {"table.csv", "all.csv", "recovery.png"}

    values = '[ranges]\n"m[match]" = [-1.4, -0.8]\nm = -0.4\ns = 0.5\nt0 = 0.2\n'
    (tmp_path / "=one.toml").write_text(f'family = "lnr"\nformulas = ["m ~ match"]\n{values}')
    wider = 'family = "lnr"\nformulas = ["m ~ match", "s ~ match"]\n'
    (tmp_path / "two.toml").write_text(f'{wider}{values}"s[mismatch]" = 0.8')
    run(f"landscape =one.toml two.toml {design} --criterion bic --out confusion.csv")
    confusion = pd.read_csv("confusion.csv").set_index(["generator", "best"]).share
    assert min(confusion["'=one", "'=one"], confusion["two", "two"]) > 0.97

    for text, message in {"family = lnr": "Cannot read", "fix = 1": "Did you mean 'fixed'"}.items():
        (tmp_path / "two.toml").write_text(text)
        with pytest.raises(alba.InputError, match=message):
            run(f"landscape =one.toml two.toml {design}")


def test_earlier_fits_bring_their_own_trials():
    values = {"m[match]": -1, "m[mismatch]": -0.4, "s": 0.5, "t0": 0.2}
    trials = alba.simulate(MODEL, values, alba.make_design(1000, 2, stimulus=["a", "b"]), seed=0)
    fits = alba.fit(MODEL, trials.assign(subject=trials.subject.map({1: "x", 2: "y"})))
    t0 = alba.recover(fits, repeats=200).estimates.query("parameter == 't0'")
    assert t0.groupby("subject").true.mean().tolist() == pytest.approx(fits.table.t0.tolist())
    twins = alba.landscape({"a": fits, "b": fits}, repeats=200).confusion
    assert twins.query("best == '(tied)'").share.tolist() == [1, 1]
