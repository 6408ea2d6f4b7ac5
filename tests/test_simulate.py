import numpy as np
import pandas as pd
import pytest
import scipy.stats

import alba_jax as alba
from scripts.make_example_data import true_parameters

MODEL = alba.Model("lba", "v ~ match", "B ~ cue")
VALUES = {"v[match]": 3.0, "v[mismatch]": 1.0, "B": 0.5, "B[slow]": 1.0, "A": 0.6, "t0": 0.2}
DESIGN = alba.make_design(8, stimulus=[10, 2], cue=["fast", "slow"])


def test_a_design_crosses_its_factors():
    design = alba.make_design(5, 2, a=["x", "y"], b=[1, 2])
    assert design.to_dict("list") == {
        "subject": [1] * 5 + [2] * 5,
        "a": list("xxyyx") * 2,
        "b": [1, 2, 1, 2, 1] * 2,
    }


def test_each_cell_follows_its_distribution_across_chunks():
    design = alba.make_design(300_000, stimulus=[10, 2], cue=["fast", "slow"])
    trials = alba.simulate(MODEL, VALUES, design, seed=1)
    assert trials.rt.is_unique
    for cue, rows in trials.groupby("cue"):
        model = alba.LBA([3.0, 1.0], {"fast": 0.5, "slow": 1.0}[cue], 0.6, 0.2)
        assert (rows.response == rows.stimulus).mean() == pytest.approx(
            float(model.choice_probs()[0]), abs=0.004
        )
        assert scipy.stats.kstest(1 - model.sf(rows.rt.to_numpy()), "uniform").pvalue > 1e-3


def test_the_seed_decides():
    first, again, other = (alba.simulate(MODEL, VALUES, DESIGN, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not (first.rt == other.rt).any()


def test_each_subject_gets_their_own_row():
    table = pd.DataFrame([VALUES | {"subject": "b", "t0": 50.0}, VALUES | {"subject": "a"}])
    trials = alba.simulate(MODEL, table, DESIGN.drop(columns="subject"), seed=0)
    assert len(trials) == 16
    assert ((trials.rt > 50) == (trials.subject == "b")).all()


def test_withheld_responses_are_kept():
    model = alba.Model("lba", drift="normal", options=["a", "b"])
    trials = alba.simulate(model, {"v": 0, "B": 1, "A": 1, "t0": 0}, alba.make_design(4000), seed=0)
    assert (trials.response.isna() == np.isinf(trials.rt)).all()
    assert trials.response.isna().mean() == pytest.approx(0.25, abs=0.025)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({k: x for k, x in VALUES.items() if k != "A"}, "A has no value"),
        (VALUES | {"B[quick]": 1}, r"B\[quick\] has a value, but the model has no such"),
        (VALUES | {"nu": 1}, "no parameter 'nu'"),
        (VALUES | {"sv": 2}, "fixes it at 1"),
        (VALUES | {"A": -1}, "A is -1"),
        (VALUES | {"A": np.nan}, "A is missing"),
        (VALUES | {"A": 0, "B": 0}, "no valid model at row 0"),
        (pd.DataFrame([VALUES | {"subject": 2}]), "no row for subject 1"),
        (pd.DataFrame([VALUES, VALUES]), "no column 'subject'"),
    ],
)
def test_bad_values(values, message):
    with pytest.raises(alba.InputError, match=message):
        alba.simulate(MODEL, values, DESIGN, seed=0)


def test_the_example_data_give_back_their_parameters():
    """Twice the fits' gain over the true values is chi-squared."""
    trials = alba.example_trials()
    fits = alba.fit(alba.Model("alba", "B ~ instruction"), trials)
    true = true_parameters().set_index("subject").loc[trials.subject]
    stimulus, response = (trials[name].map(fits.options.index) for name in ("stimulus", "response"))
    v = alba.drifts.contrast(np.eye(3)[stimulus], true.nu.to_numpy(), true.iota.to_numpy())
    B = np.where(trials.instruction == "speed", true["B[speed]"], true["B[accuracy]"])
    model = alba.ALBA(v, B[:, None, None], true.A.to_numpy()[:, None, None], true.t0.to_numpy())
    at_truth = model.log_prob(np.column_stack([trials.rt, response])).sum()
    gain = fits.table.log_likelihood.sum() - at_truth
    assert 0.001 < scipy.stats.chi2.cdf(2 * gain, fits.table.n_parameters.sum()) < 0.999
