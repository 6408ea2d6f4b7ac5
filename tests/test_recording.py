"""The features of real experiments, through `Model` and the command line."""

import io
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import alba_jax as alba
from alba_jax import cli
from alba_jax.inference.fitting.notes import too_fast
from alba_jax.inference.fitting.problem import prepare
from alba_jax.inference.pointwise import chunks
from alba_jax.inference.predict import Repeats
from alba_jax.inference.sampling.target import make_target
from alba_jax.model.record import Record
from alba_jax.plots.conditions import Comparison, find_conditions, find_outcomes
from bench import recording
from bench.report import SHARED


@pytest.mark.parametrize(
    ("feature", "family"),
    [
        ("deadline by trial", "lnr"),
        ("trimming", "lnr"),
        ("go/no-go", "ddm"),
        ("3% lapses", "ddm"),
        ("set size", "lnr"),
    ],
)
def test_recovered_with_the_feature_and_biased_without(feature, family):
    true, fits, without = recording.study(family, feature, trials=6000)
    right, wrong = fits.table.iloc[0], without.table.iloc[0]
    assert right.converged
    assert recording.scores(right, true).abs().max() < 3.5
    assert max(abs(wrong[x] - true[x]) / right[f"{x}_se"] for x in without.parameters) > 5
    assert ("t0 is held down" in wrong.message) == (feature == "3% lapses")


INPUTS = ["s1", "s2", "s3", "s4"]


@pytest.mark.compiling
def test_every_term_is_the_distributions_own(tmp_path):
    """Unequal errors, scored; an absent option; deadlines, trimming and lapses: all at once."""
    random = np.random.default_rng(0)
    inputs = np.array([[4, 3, 1, 1], [1, 2, 4, np.nan]])[random.integers(2, size=300)]
    design = pd.DataFrame(inputs, columns=INPUTS).assign(subject=np.arange(300) % 2)
    design["limit"] = random.choice([0.5, 0.7, np.nan], 300)
    settings = {"deadline": "limit", "min_rt": 0.3, "lapse": 0.05, "lapse_rts": (0, 2)}
    model = alba.Model("alba", inputs=INPUTS, accuracy_only=True, **settings)
    values = {"nu": 0.3, "iota": 1.0, "B": 0.6, "A": 0.5, "t0": 0.2}
    trials = alba.simulate(model, values, design, seed=0)
    assert set(trials.response.dropna()) == {"correct", "error"}

    @jax.jit
    def written_out(value):
        v = alba.drifts.contrast(inputs, 0.3, 1.0)
        base = alba.WithLapses(
            alba.ALBA(v, 0.6, 0.5, 0.2, available=~np.isnan(inputs)), 0.05, (0, 2)
        )
        deadline = design.limit.fillna(np.inf).to_numpy()
        return alba.Observed(alba.Pooled(base, inputs != 4), deadline, min_rt=0.3).log_prob(value)

    codes = trials.response.map({"correct": 0, "error": 1}).fillna(-1)
    expected = np.asarray(written_out(np.column_stack([trials.rt, codes]).astype(float)))
    problem = prepare(Record.of(model, trials))
    given = np.tile(list(values.values()), (2, 1))
    totals = jax.jit(make_target(problem).log_likelihoods)(given)
    np.testing.assert_allclose(totals, np.bincount(trials.subject, expected), rtol=1e-10)

    coefficients, pointwise = np.tile([*values.values(), 1, 0.05], (1, 2, 1)), np.zeros(300)
    for positions, chunk in chunks(problem.record, coefficients):
        pointwise[positions] += chunk[0]
    np.testing.assert_allclose(pointwise, expected, rtol=1e-9)

    alba.save(alba.sample_prior(model, trials, draws=5), tmp_path / "prior.nc")
    assert alba.plot(alba.load(tmp_path / "prior.nc"), "quantiles", draws=2).axes


def test_the_command_says_what_it_used(tmp_path, capsys):
    true = {"v": 1.0, "a": 1.4, "t0": 0.25}
    design = alba.make_design(400, 2, stimulus=["left", "right"])
    trials = alba.simulate(alba.Model("ddm", deadline=1.0), true, design, seed=0)
    omitted, fast = np.isinf(trials.rt).sum(), (trials.rt < 0.35).sum()
    trials.loc[np.isinf(trials.rt), ["rt", "response"]] = -1, "timeout"
    extra = {"=1+1": trials[:3].assign(rt=0.1, response="left"), "mute": trials[trials.rt < 0][:9]}
    for name, rows in (dict(list(trials.groupby("subject"))) | extra).items():
        rows.drop(columns="subject").to_csv(tmp_path / f"{name}.csv", index=False)
    command = [
        "fit",
        *map(str, tmp_path.glob("*.csv")),
        "--model=ddm",
        "--deadline=1",
        "--min-rt=0.35",
    ]
    command += ["--missing=-1", "--missing=timeout", f"--out={tmp_path / 'fits.nc'}"]
    assert not cli.app(command, standalone_mode=False)
    out, err = capsys.readouterr()
    assert "Read 812 trials." in err
    assert f"Used {809 - fast} of 812 trials. Left out: {fast + 3} faster than 0.35 s." in err
    assert f"Omissions: {omitted + 9}." in err
    table = pd.read_csv(io.StringIO(out))
    assert table.subject.tolist() == ["1", "2", "mute", "'=1+1"]
    assert table.converged.tolist() == [True, True, False, False]
    assert table.message[2].startswith("no responses")
    assert table.message[3] == "every trial was trimmed"
    assert recording.scores(table.iloc[0], true).abs().max() < 3.5
    fits = alba.load(tmp_path / "fits.nc")
    assert "None is left of subject =1+1" in fits.summary()
    assert alba.plot(fits, "subjects").axes


def test_only_anticipations_are_named():
    rts = np.asarray(alba.DDM(1.0, 1.4, 0.25, st0=0.1).sample(jax.random.key(0), (200, 400)))[
        ..., 0
    ]
    assert np.mean([too_fast(rt).any() for rt in rts]) < 0.02
    assert all(too_fast(np.append(rt, 0.05))[-1] for rt in rts)


def normalised(inputs, available, gamma=1.0):
    powers = jnp.where(available, inputs**gamma, 0)
    return powers / powers.sum()


def test_functions_of_ones_own(tmp_path):
    def drift_rule(inputs, nu=2.0, iota=1.0):
        return iota + nu * inputs[:, None] / (inputs[:, None] + inputs)

    own = {"transform": normalised, "drift_rule": drift_rule}
    model = alba.Model("alba", inputs=INPUTS[:3], sv="linear", fixed={"A": 0.5}, **own)
    inputs = np.array([[4, 1, 1], [1, 3, np.nan], [2, 2, 3], [9, 1, 2]])[np.arange(4000) % 4]
    true = {"B": 0.8, "t0": 0.2, "nu": 3.0, "iota": 0.5, "gamma": 0.8, "sv_slope": 0.2}
    trials = alba.simulate(model, true, pd.DataFrame(inputs, columns=INPUTS[:3]), seed=0)
    fits = alba.fit(model, trials)
    row = fits.table.iloc[0]
    assert row.converged
    assert recording.scores(row, true).abs().max() < 3.5
    powers = inputs**row.gamma
    v = row.iota + row.nu * powers[..., None] / (powers[..., None] + powers[:, None])
    written_out = alba.ALBA(v, row.B, 0.5, row.t0, 1 + row.sv_slope * abs(v), available=inputs > 0)
    total = written_out.log_prob(np.column_stack([trials.rt, trials.response - 1])).sum()
    assert row.log_likelihood == pytest.approx(float(total), abs=1e-7)

    alba.save(fits, path := tmp_path / "fits.nc")
    with pytest.raises(alba.InputError, match=r"alba.load\(path, transform=normalised\)"):
        alba.predict(alba.load(path), draws=1)
    assert len(alba.predict(alba.load(path, **own), draws=1)) == 4000
    json.dumps(model.settings())


@pytest.mark.compiling
@pytest.mark.parametrize(
    ("settings", "values", "drift"),
    [
        ({"transform": "power"}, {"exponent": 0.5}, 1 + 0.5 * (1 + 1)),
        ({"transform": "log"}, {"offset": 2}, 1 + np.log(2)),
        ({"transform": "sigmoid"}, {"midpoint": 1, "slope": np.log(3) / 3}, 1.25),
        ({"drift_rule": "ratio"}, {}, 3),
        ({"drift_rule": "exponential"}, {}, np.exp(1.5)),
    ],
)
def test_built_in_functions(settings, values, drift):
    trials = pd.DataFrame({"s1": [4], "s2": 1, "rt": 0.5, "response": "a"})
    model = alba.Model("alba", inputs=INPUTS[:2], options=["a", "b"], **settings)
    design, values = Record.of(model, trials).design, {"nu": 0.5, "iota": 1, **values}
    coefficients = np.array([values.get(c.name, 1.0) for c in design.coefficients])
    assert design.structure.distribution(coefficients, design.cells).v[0, 0, 1] == pytest.approx(
        drift
    )


TRIALS = pd.DataFrame({"rt": [0.5, 0.7, np.nan], "response": ["a", "b", None], "n": [2, 3, 2.5]})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "rt is missing at row 2, and so is the response.*--deadline"),
        ({"deadline": 1500}, "must be a time in seconds"),
        ({"deadline": 0.1}, "No trial has a response that counts"),
        ({"deadline": "limit"}, "no column 'limit'"),
        ({"min_rt": 1, "max_rt": 0.5}, "must be above 1"),
        ({"deadline": 2, "min_rt": 1}, "No response lies between"),
        ({"no_go": "A"}, "The no-go option is 'A'"),
        ({"deadline": 2, "set_size": "n"}, "n is 2.5 at row 2"),
        ({"deadline": 2, "accuracy_only": True, "options": [1, 2]}, "must be correct and error"),
        ({"deadline": 2, "accuracy_only": True}, "do not show the options"),
        ({"lapse": 0.1, "lapse_rts": (200, 2000)}, "must be a time in seconds"),
        ({"min_rt": "0.2"}, "must be a time in seconds"),
        ({"set_size": 4}, "must be a column's name"),
        ({"lapse": "some"}, "must be a share"),
        ({"lapse": 1.5}, "cannot be fixed at 1.5"),
        ({"lapse_rts": (0, 2)}, "no effect without lapses"),
        ({"transform": "power"}, "Only the ALBA and the RDM"),
        ({"sv": "square"}, "Unknown sv 'square'"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(alba.InputError, match=message):
        Record.of(alba.Model("lba", **settings), TRIALS)


def test_late_and_early_trials_add_no_option_and_need_no_plausible_rt():
    rt, response = [0.5, 0.7, 1.5, 0.0], ["a", "b", "timeout", "a"]
    trials = pd.DataFrame({"rt": rt, "response": response, "stimulus": ["x", "X", "", "y"]})
    record = Record.of(alba.Model("lba", deadline=np.float32(1.5), min_rt=0.2), trials)
    assert (record.design.options, record.response.tolist()) == (["a", "b"], [0, 1, -1])
    assert json.loads(json.dumps(record.model.settings()))["deadline"] == 1.5


def test_withholding_counts_as_a_response_in_the_pictures():
    trials = pd.DataFrame({"stimulus": ["go", "stop"] * 2, "rt": [0.5, np.nan, 0.6, 0.4]})
    trials["response"] = ["go", None, "go", "go"]
    record = Record.of(alba.Model("ddm", no_go="stop", deadline=1), trials)
    repeats = Repeats(record.rt[None], record.response[None])
    shown = Comparison(record, find_conditions(record, None), find_outcomes(record), repeats)
    assert [np.sum(~np.isnan(cell.observed)) for cell in shown.cells()] == [3, 1]


@pytest.mark.needs_shared("data")
def test_lapses_converge_where_the_likelihood_has_steps():
    trials = alba.read_trials(SHARED / "data" / "forstmann2008.csv")
    model = alba.Model("lba", "v ~ match", "B ~ instruction", lapse="estimate")
    table = alba.fit(model, trials[trials.subject.isin([5, 13, 19])]).table
    assert table.converged.all()
    assert (table.on_bound == "B[speed]; t0").any()


def test_a_file_of_format_2_opens():
    fits = alba.load(Path(__file__).parent / "stored" / "fits_2.nc")
    assert "Left out: 8 faster than 0.35 s. Omissions: 22." in fits.summary()
    total = sum(x.sum() for _, x in chunks(fits.record, fits.coefficients()[None]))
    assert total == pytest.approx(fits.table.log_likelihood.sum())


@pytest.mark.parametrize(
    ("given", "expected"), [(1, ["1", "0"]), ("0", ["1", "0"]), ("wrong", ["correct", "wrong"])]
)
def test_a_score_that_never_occurs_is_the_opposite_of_the_other(given, expected):
    recording = alba.Model("ddm", accuracy_only=True).recording
    assert recording.scores(pd.Series([given])) == expected
