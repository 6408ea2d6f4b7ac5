"""The main job, on default settings."""

import numpy as np
import pandas as pd
import pytest

import alba_jax as alba
from bench.real_fits import RAFIEI, RATINGS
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
    some = trials[trials.subject.isin([1, 48] if len(trials) > 10_000 else range(1, 13))]
    more = alba.fit(model, some, starts=50, seed=1).table.set_index("subject")
    assert (more.log_likelihood - table.set_index("subject").log_likelihood).max() < 0.01


@pytest.fixture(scope="module")
def rr98():
    """Each subject under each instruction was fitted apart."""
    trials = alba.read_trials(DATA / "rr98.csv")
    trials = trials[trials.outlier.astype(str) != "True"]
    return trials.assign(subject=trials.subject + " " + trials.instruction)


def published(name, trials):
    """The table of fits, and each trial's row of it."""
    table = pd.read_csv(DATA / f"rr98_{name}_fits.csv")
    rows = table.set_index(table.subject + " " + table.instruction).loc[trials.subject]
    drifts = rows.filter(regex=r"^v_\d").to_numpy()
    return table, rows.assign(v=drifts[range(len(rows)), trials.strength_bin - 1])


def log_likelihoods(distribution, trials):
    log_prob = distribution.log_prob(np.column_stack([trials.rt, trials.response == "light"]))
    return pd.Series(log_prob, trials.subject).groupby(level=0).sum()


def test_the_published_diffusion_fits(rr98):
    _, p = published("diffusion", rr98)
    values = p.v, p.a, p.t0, p.z_relative, p.sv, p.sz_absolute / p.a
    exact = [-1300.8388, 3200.5112, -1228.3343, 3489.1947, 245.1661, 3318.4702]
    got = log_likelihoods(alba.DDM(*map(np.asarray, values)), rr98)
    np.testing.assert_allclose(got, exact, atol=6e-5, rtol=0)

    model = alba.Model("ddm", "v ~ C(strength_bin)", "z ~ 1", "sv ~ 1", "sz ~ 1", upper="light")
    fitted = alba.fit(model, rr98).table
    best = [-1300.804, 3200.522, -1228.320, 3489.201, 245.176, 3318.500]
    np.testing.assert_allclose(fitted.log_likelihood, best, atol=6e-4, rtol=0)
    assert fitted.converged.all()
    assert fitted.on_bound.tolist() == ["", "sv", "", "", "", "sv"]


def test_the_published_lba_fits(rr98):
    table, p = published("lba", rr98)
    A = p[["A_dark", "A_light"]].to_numpy()
    B = (A.max(1) + p.b_minus_max_A.to_numpy())[:, None] - A
    lba = alba.LBA(np.column_stack([p.v, 1 - p.v]), B, A, p.t0.to_numpy(), p[["sv"]].to_numpy())
    exact = table.log_likelihood.where(table.convergence == 0, -1357.892185)
    np.testing.assert_allclose(log_likelihoods(lba, rr98), exact, atol=1e-6, rtol=0)

    ties = "v[light] = 1 - v[dark]", "B = gap + max(A) - A"
    model = alba.Model("lba", "v ~ option * C(strength_bin)", "A ~ option", "sv ~ 1", *ties)
    fitted = alba.fit(model, rr98).table
    best = table.log_likelihood.where(table.convergence == 0, -1357.83607)
    np.testing.assert_allclose(fitted.log_likelihood, best, atol=1e-5, rtol=0)
    assert fitted.converged.all()
