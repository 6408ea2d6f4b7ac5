"""Sampling. Most tests share one small design, and so one compiled program."""

import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from scipy.stats import chisquare

import alba_jax as alba
from alba_jax import cli
from alba_jax.inference.batches import checkpoint
from alba_jax.inference.sampling import diagnostics, nuts
from alba_jax.model.priors import describe
from bench import calibration

MODEL = calibration.small_model("independent")
STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def trials():
    return alba.predict(alba.sample_prior(MODEL, calibration.small_design(), draws=10)).loc[0]


@pytest.fixture(scope="module")
def posterior(trials):
    return alba.sample(MODEL, trials, seed=1)


def test_defaults_converge(posterior):
    table = alba.summary(posterior)
    assert table.r_hat.max() < 1.01
    assert table.ess_bulk.min() > 400
    assert posterior.sample_stats.diverging.mean() < 0.001
    assert posterior.attrs["converged"]
    assert posterior.attrs["seed"] == 1
    assert len(table) == 5 * (3 + 3)


def test_ranks_are_uniform():
    ranks = calibration.ranks("independent", 24).to_numpy()
    assert chisquare(np.bincount(ranks.ravel() // 4, minlength=5)).pvalue > 0.001
    assert np.abs(ranks.mean(0) - 9.5).max() < 3.5 * np.sqrt(399 / 12 / len(ranks))


def test_the_samplers_agree(posterior, trials):
    evolved = alba.sample(MODEL, trials, method="de")
    scores = calibration.disagreement(posterior, evolved)
    assert evolved.attrs["converged"]
    assert np.abs(scores).max() < 4
    assert np.sqrt((scores**2).mean()) < 1.5
    assert float(
        evolved.sample_stats.lp.mean() - posterior.sample_stats.lp.mean()
    ) == pytest.approx(0, abs=1)


def test_a_missed_target_is_reported_and_a_higher_cap_goes_on(trials, tmp_path):
    settings = {"checkpoint": tmp_path / "run", "target_ess": 1e6}
    with pytest.warns(alba.ConvergenceWarning, match="NOT CONVERGED.*ESS was missed at the cap"):
        short = alba.sample(MODEL, trials, max_draws=25, **settings)
    with pytest.warns(alba.ConvergenceWarning):
        longer = alba.sample(MODEL, trials, max_draws=50, **settings)
    assert not short.attrs["converged"]
    xr.testing.assert_equal(
        longer.posterior.dataset.isel(draw=slice(25)), short.posterior.to_dataset()
    )
    for changed in ({"trials": trials.assign(rt=trials.rt + 0.001)}, {"seed": 2}):
        with pytest.raises(alba.InputError, match="is of a run with other"):
            alba.sample(**{"model": MODEL, "trials": trials, **changed, **settings})


def test_a_run_interrupted_while_saving_resumes_to_the_same_result(
    posterior, trials, tmp_path, monkeypatch
):
    saves, write = iter(range(10**6)), np.savez

    def write_or_die(file, **arrays):
        if next(saves) in (2, 8, 20, 38):
            file.write(b"PK half a file")
            raise KeyboardInterrupt
        write(file, **arrays)

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(np, "savez", write_or_die)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            alba.sample(MODEL, trials, seed=1, checkpoint=tmp_path / "run")
    resumed = alba.sample(MODEL, trials, seed=1, checkpoint=tmp_path / "run")
    xr.testing.assert_identical(resumed, posterior)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_the_command_keeps_its_checkpoint_until_it_converges(posterior, trials, tmp_path, capsys):
    data, out = tmp_path / "trials.csv", tmp_path / "out.nc"
    trials.to_csv(data, index=False)
    command = ["sample", str(data), "-m", "lba", "-f", "v ~ match", "--seed=1", f"--out={out}"]
    command += [f"--prior={name}={describe(prior)}" for name, prior in MODEL.priors.items()]
    assert cli.app([*command, "--max-draws=25"], standalone_mode=False) == 3
    assert "NOT CONVERGED" in capsys.readouterr().err
    assert not cli.app(command, standalone_mode=False)
    table, messages = capsys.readouterr()
    assert "Resuming from" in messages
    assert "mu_B ~ Normal(loc=-0.3, scale=0.3)" in messages
    assert table.startswith("parameter,subject,mean,sd,")
    assert sorted(tmp_path.iterdir()) == [out, data]
    xr.testing.assert_equal(alba.load(out).posterior, posterior.posterior)


def test_files_of_format_1_open(tmp_path):
    """Both were made from the same simulated trials, and the run was stopped at 25 draws."""
    fits, old = (alba.load(STORED / f"{name}_1.nc") for name in ("fits", "posterior"))
    again = alba.fit(fits.model, fits.record.trials)
    np.testing.assert_allclose(again.table.log_likelihood, fits.table.log_likelihood, atol=1e-4)
    assert again.table.t0.min() == pytest.approx(0)
    assert (again.table.t0 >= 0).all()
    path = shutil.copy(STORED / "checkpoint_1.npz", tmp_path)
    resumed = alba.sample(MODEL, fits.record.trials, checkpoint=path, target_r_hat=1.05)
    first_draws = resumed.posterior.to_dataset().isel(draw=slice(25))
    xr.testing.assert_equal(first_draws, old.posterior.to_dataset())
    assert len(alba.predict(old, draws=2)) == 2 * len(fits.record.trials)


def test_divergences_bring_shorter_steps(trials, monkeypatch):
    monkeypatch.setattr(nuts, "_ACCEPTANCE", (0.3, 0.95, 0.98))
    posterior = alba.sample(MODEL, trials, target_ess=100, target_r_hat=1.05)
    assert "Restarts" in posterior.attrs["report"]
    assert posterior.sample_stats.diverging.mean() < 0.001


def test_chains_can_run_together_in_float32(posterior, trials, monkeypatch):
    """As on a TPU."""
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    together = alba.sample(MODEL, trials, chains=6, target_r_hat=1.02)
    assert together.sample_stats.lp.dtype == np.float32
    assert np.abs(calibration.disagreement(posterior, together)).max() < 4


def test_diagnostics_are_those_of_arviz():
    noise = np.random.default_rng(0).standard_t(3, (4, 501))
    series = [lfilter([1], [1, -memory], noise) for memory in (-0.9, -0.3, 0, 0.5, 0.9)]
    values = np.stack([*series, noise * [[1], [1], [1], [3]]], -1)
    r_hat, ess = diagnostics.r_hat_and_ess(values)
    axes = {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(r_hat, array_stats.rhat(values, **axes), rtol=1e-6)
    np.testing.assert_allclose(ess, array_stats.ess(values, **axes), rtol=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "gibbs"}, "Unknown method"),
        ({"chains": 1}, "chains must be"),
        ({"method": "de", "chains": 7}, "an even number of chains, and 12 or more"),
        ({"max_draws": 0}, "max_draws must be"),
        ({"target_r_hat": 1}, "above 1"),
        ({"seed": -1}, "seed must be"),
        ({"checkpoint": __file__}, "is not a checkpoint"),
    ],
)
def test_bad_settings(trials, settings, message):
    with pytest.raises(alba.InputError, match=message):
        alba.sample(MODEL, pd.DataFrame(trials), **settings)
