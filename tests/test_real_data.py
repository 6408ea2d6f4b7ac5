"""The main job, on default settings."""

import pandas as pd
import pytest

import alba_jax as alba
from bench.fits import RAFIEI, RATINGS
from bench.report import SHARED

pytestmark = pytest.mark.needs_shared("data")
DATA = SHARED / "data"


def test_forstmann_reaches_rtdists_optima():
    model = alba.Model("lba", "v ~ match", "B ~ instruction")
    table = alba.fit(model, alba.read_trials(DATA / "forstmann2008.csv")).table
    peer = pd.read_csv(DATA / "forstmann2008_lba_fits.csv")
    assert table.converged.all()
    assert table[["subject", "n_trials"]].equals(peer[["subject", "n_trials"]])
    assert (table.log_likelihood > peer.log_likelihood - 0.01).all()
    inside = table.on_bound == ""
    assert table.subject[~inside].tolist() == [4, 18]
    assert (table.log_likelihood - peer.log_likelihood)[inside].max() < 0.01
    assert (table["v[match]"] - peer.v_match)[inside].abs().max() < 0.02


@pytest.mark.parametrize("rule", ["win_all", "lose_all", "lose_one"])
@pytest.mark.parametrize(
    ("name", "formulas", "inputs"), [("krajbich2011", (), RATINGS), ("rafiei2024", RAFIEI, None)]
)
def test_the_alba_converges_and_more_starts_gain_nothing(name, formulas, inputs, rule):
    model = alba.Model("alba", *formulas, rule=rule, inputs=inputs)
    trials = alba.read_trials(DATA / f"{name}.csv")
    table = alba.fit(model, trials).table
    assert table.converged.all()
    # bench/ does this for every subject.
    # Subject 48 of rafiei2024 has a second, better maximum.
    some = trials[trials.subject.isin([1, 2, 3, 48])] if len(trials) > 10_000 else trials
    more = alba.fit(model, some, starts=50, seed=1).table.set_index("subject")
    assert (more.log_likelihood - table.set_index("subject").log_likelihood).max() < 0.01
