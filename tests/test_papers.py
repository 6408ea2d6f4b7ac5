"""The quick mode of each reproduction. The figures to match come from independent simulations."""

import numpy as np
import pytest

from alba_jax.inference.sampling.nuts import Nuts
from examples.papers import hicks_law, landscapes, near_competitor, recovery
from tests.test_published_figures import NOISE


@pytest.fixture
def quick(tmp_path):
    return lambda script, *parts: script.main(["--quick", f"--out={tmp_path}", "--only", *parts])


@pytest.mark.compiling
def test_hicks_law_holds_except_under_lose_one(quick):
    means = quick(hicks_law, "means")["means"].mean_correct_rt.unstack()[[2, 3, 5, 7, 9]]
    expected = {
        "win_all": [0.807, 0.854, 0.897, 0.924, 0.944],
        "lose_all": [0.808, 1.048, 1.349, 1.590, 1.803],
        "lose_one": [0.807, 0.829, 0.833, 0.827, 0.821],
    }
    for rule, simulated in expected.items():
        np.testing.assert_allclose(means.loc[rule], simulated, atol=NOISE[rule])


@pytest.mark.compiling
def test_a_near_competitor_slows_only_lose_all(quick):
    means = quick(near_competitor, "means")["means"]
    slowed = (means.mean_correct_rt.hard > means.mean_correct_rt.easy).groupby("rule").sum()
    assert slowed.to_dict() == {"win_all": 0, "lose_all": 8, "lose_one": 0}
    first = means.loc["lose_all", 1].xs("easy", level="display")
    np.testing.assert_allclose(first[["accuracy", "mean_correct_rt"]], [0.947, 0.938], atol=0.003)


@pytest.mark.parametrize("script", [hicks_law, near_competitor], ids=["table_3", "table_5"])
def test_the_generator_fits_best(script, quick):
    table = quick(script, "likelihood")["likelihood"]
    assert table.times_best[script.GENERATOR] == 2
    assert table.deviance.max() > 20


def test_a_landscape_tells_the_lba_from_the_diffusion(quick, tmp_path):
    found = quick(landscapes, "figure_2")["figure_2"]
    assert len(found.fits) == 40
    assert not found.fits.failed.any()
    assert (found.differences["median"] > 1).all()
    assert (tmp_path / "figure_2.png").exists()


def test_the_diffusion_finds_its_nearly_ballistic_optimum():
    """On these data of an LBA, a second optimum with a small sz lies 5.4 lower, at -2614.2."""
    fits = landscapes.run("figure_5", 64).fits.set_index(["generator", "repeat", "model"])
    assert fits.log_likelihood["LBA", 9, "diffusion"] == pytest.approx(-2608.79, abs=0.05)
    assert fits.log_likelihood["LBA", 13, "diffusion"] > -2497.7


def test_the_recovery_study(quick, monkeypatch):
    monkeypatch.setattr(Nuts, "fewest_draws", 100)
    found = quick(recovery, "lose_all")["lose_all"]
    assert len(found.estimates) == 4 * 5 + 5
    assert found.estimates.converged.all()
    assert found.coverage(95)[0] >= 0.8


def test_the_generator_has_the_best_dic(quick):
    assert quick(hicks_law, "posterior")["posterior"].dic.idxmin() == hicks_law.GENERATOR
