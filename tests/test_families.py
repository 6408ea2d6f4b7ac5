"""Each family through `Model`: simulated, fitted, saved, compared and drawn."""

import jax
import numpy as np
import pandas as pd
import pytest

import alba_jax as alba
from alba_jax.inference.fitting.problem import prepare
from alba_jax.inference.sampling.target import make_target
from alba_jax.model.binding import bind
from alba_jax.model.record import Record

DESIGN = alba.make_design(3000, stimulus=["left", "right"], cue=["fast", "slow"])
THRESHOLDS = {"B[fast]": 0.7, "B[slow]": 1.1, "A": 0.6, "t0": 0.2}
RACE = {"v[match]": 3.0, "v[mismatch]": 1.5, **THRESHOLDS}
# The model, its values, and the same written out for a cue, with the match first.
CASES = {
    "ddm": (
        alba.Model("ddm", "a ~ cue"),
        {"v": 1.3, "a[fast]": 0.9, "a[slow]": 1.6, "t0": 0.25},
        lambda p, cue: alba.DDM(-p["v"], p[f"a[{cue}]"], p["t0"]),
    ),
    "rdm": (
        alba.Model("rdm", "v ~ match", "B ~ cue"),
        RACE,
        lambda p, cue: alba.RDM([p["v[match]"], p["v[mismatch]"]], p[f"B[{cue}]"], p["A"], p["t0"]),
    ),
    "advantage rdm": (
        alba.Model("rdm", "B ~ cue", rule="lose_one"),
        {"nu": 0.8, "iota": 1.5, **THRESHOLDS},
        lambda p, cue: alba.RDM(
            [p["iota"] + 2 * p["nu"], p["iota"]], p[f"B[{cue}]"], p["A"], p["t0"]
        ),
    ),
    "lnr": (
        alba.Model("lnr", "m ~ match", "s ~ cue"),
        {"m[match]": -1.0, "m[mismatch]": -0.3, "s[fast]": 0.4, "s[slow]": 0.7, "t0": 0.2},
        lambda p, cue: alba.LNR([p["m[match]"], p["m[mismatch]"]], p[f"s[{cue}]"], p["t0"]),
    ),
    "gamma": (
        alba.Model("lba", "v ~ match", "B ~ cue", drift="gamma"),
        RACE,
        lambda p, cue: alba.LBA(
            [p["v[match]"], p["v[mismatch]"]], p[f"B[{cue}]"], p["A"], p["t0"], drift="gamma"
        ),
    ),
}


def assert_recovered(row, true):
    assert row.converged
    for name, value in true.items():
        assert abs(row[name] - value) < 3.5 * row[f"{name}_se"], name


@pytest.mark.parametrize("name", CASES)
def test_recovery_and_the_likelihood_written_out(name, tmp_path):
    model, true, written_out = CASES[name]
    trials = alba.simulate(model, true, DESIGN, seed=0)
    alba.save(alba.fit(model, trials), tmp_path / "fits.nc")
    fits = alba.load(tmp_path / "fits.nc")
    row = fits.table.iloc[0]
    assert_recovered(row, true)
    total = sum(
        written_out(row, cue).log_prob(np.column_stack([x.rt, x.response != x.stimulus])).sum()
        for cue, x in trials.groupby("cue")
    )
    assert row.log_likelihood == pytest.approx(float(total), abs=1e-7)
    assert alba.plot(fits, draws=1).axes


def test_a_range_of_starts_stays_between_the_boundaries():
    model = alba.Model("ddm", "z ~ 1", "sz ~ 1", upper="left")
    true = {"v": -0.5, "a": 1.5, "z": 0.75, "t0": 0.3, "sz": 0.3}
    trials = alba.simulate(model, true, DESIGN, seed=0)
    assert (trials.response == "left").mean() > 0.55
    # A tenth of these respond at once, which only starts beyond the boundary would explain.
    rushed = trials.index % 10 == 0
    pressed = trials.assign(subject=2, response=trials.response.mask(rushed, "left"))
    pressed.loc[rushed, "rt"] = np.linspace(0.301, 0.305, rushed.sum())
    fits = alba.fit(model, pd.concat([trials, pressed]))
    inside, outside = (row for _, row in fits.table.iterrows())
    assert_recovered(inside, true)
    assert outside.sz <= 2 * (1 - outside.z) + 1e-12
    assert outside.sz == pytest.approx(2 * (1 - outside.z), abs=0.02)
    assert "Upper boundary: response left." in fits.summary()

    target = jax.device_put(make_target(prepare(Record.of(model, trials))))
    position = np.random.default_rng(0).normal(0, [1, 1, 2, 10, 30], (200, 1, 5))
    values, box = target.values(position), target.box
    assert 0.99 < (values[..., 4] / (1 - np.abs(2 * values[..., 2] - 1))).max() <= 1
    slopes = jax.jit(jax.vmap(jax.jacfwd(lambda x: box.value(x[None])[0])))(position[:20, 0])
    np.testing.assert_allclose(
        np.linalg.slogdet(slopes)[1], box.log_slope(position[:20]).sum((1, 2))
    )
    prior = alba.sample_prior(model, alba.make_design(2, 3, stimulus=["left", "right"]), draws=50)
    assert np.isfinite(alba.predict(prior, draws=50).rt).all()


@pytest.mark.parametrize(
    ("responses", "stimuli", "upper", "expected"),
    [
        ("ab", "ab", None, "the stimulus"),
        ("ab", "ab", "a", "response a"),
        ("ab", "xy", "b", "response b"),
        (["Error", "Correct"], "xy", None, "response Correct"),
        ([0, 1], None, None, "response 1"),
        ([1, 2], [2, 3], 2, "response 2"),
    ],
)
def test_which_boundary_is_upper(responses, stimuli, upper, expected):
    trials = pd.DataFrame({"response": list(responses), "stimulus": stimuli and list(stimuli)})
    assert bind(alba.Model("ddm", upper=upper), trials.dropna(axis=1)).upper_boundary == expected


@pytest.mark.parametrize(
    ("responses", "stimuli", "settings", "message"),
    [
        ("ab", "xy", {}, "Say which response is the upper boundary with --upper b"),
        ("ab", "ac", {}, "stimulus is 'c' at row 1, which is no response"),
        ("ab", "ab", {"upper": "A"}, "Did you mean 'a'"),
        ("abc", "abc", {}, "two responses, but there are 3"),
        ("ab", "ab", {"fixed": {"z": 1}}, "z cannot be fixed at 1"),
        ("ab", "ab", {"bounds": {"z": (0, 2)}}, "must be 1 or less"),
        ("ab", "ab", {"drift": "gamma"}, "Only the LBA and the ALBA"),
        ("ab", "ab", {"rule": "win_all"}, "Only the ALBA and the RDM"),
    ],
)
def test_bad_diffusion_models(responses, stimuli, settings, message):
    trials = pd.DataFrame({"response": list(responses), "stimulus": list(stimuli)})
    with pytest.raises(alba.InputError, match=message):
        bind(alba.Model("ddm", **settings), trials)


def test_a_regression_for_the_start_is_on_the_logit():
    design = DESIGN.assign(x=np.resize([-1.0, 0, 2], len(DESIGN)))
    values = {"v": 0, "a": 1, "t0": 0.2, "logit_z[Intercept]": 0.2, "logit_z[x]": 1.0}
    trials = alba.simulate(alba.Model("ddm", "z ~ x", upper="right"), values, design, seed=0)
    shares = (trials.response == "right").groupby(trials.x).mean()
    np.testing.assert_allclose(shares, 1 / (1 + np.exp(-0.2 - shares.index)), atol=0.045)
    with pytest.raises(alba.InputError, match=r"There, sz .* at most 2 z"):
        alba.simulate(alba.Model("ddm", "z ~ x", fixed={"sz": 0.5}), values, design, seed=0)
