import numpy as np
import pandas as pd
import pytest
import scipy.stats

import alba_jax as alba
from bench import diffusion, rtdists

OURS = {"v": 1.5, "a": 2.0, "z": 0.4, "t0": 0.3, "sv": 1.0, "sz": 0.2, "st0": 0.1, "s": 1.0}
HDDM = {"v": 1.5, "a": 2.0, "z": 0.4, "t": 0.35, "sv": 1.0, "sz": 0.2, "st": 0.1}
THEIRS = {
    "rtdists": OURS | {"z": 0.8, "sz": 0.4},
    "emc2": {k: x for k, x in OURS.items() if "z" not in k} | {"Z": 0.4, "SZ": 0.25},
    "hddm": HDDM,
    "hssm": HDDM | {"a": 1.0},
    "ratcliff": {"v": 0.15, "a": 0.2, "z": 0.08, "Ter": 0.35, "eta": 0.1, "sz": 0.04, "st": 0.1},
}


@pytest.mark.parametrize("name", THEIRS)
def test_the_diffusion_there_and_back(name):
    assert alba.convert(OURS, "ddm", target=name) == pytest.approx(THEIRS[name])
    assert alba.convert(THEIRS[name], "ddm", source=name) == pytest.approx(OURS)


def test_defaults_scales_and_cells():
    values = {"v": 0.2, "a[speed]": 0.08, "a[care]": 0.16, "sz": 0.04, "Ter": 0.3}
    ours = alba.convert(pd.DataFrame([values]).assign(subject=1), "ddm", source="ratcliff")
    expected = {"z[speed]": 0.5, "z[care]": 0.5, "sz[speed]": 0.5, "sz[care]": 0.25, "st0": 0}
    assert {name: float(np.squeeze(ours[name])) for name in expected} == pytest.approx(expected)
    assert alba.convert({"v": 0.2, "a": 0.1, "t0": 0.3, "s": 0.1}, "ddm", target="hddm")["a"] == 1
    for values, message in [
        ({"a": 1}, "v has no value"),
        (OURS | {"Ter": 1}, "Cannot convert Ter"),
    ]:
        with pytest.raises(alba.InputError, match=message):
            alba.convert(values, "ddm", target="hddm")


@pytest.mark.parametrize(
    ("drift", "law"),
    [
        ("lognormal", lambda p: scipy.stats.lognorm(p["sdlog_v"], scale=np.exp(p["meanlog_v"]))),
        ("gamma", lambda p: scipy.stats.gamma(p["shape_v"], scale=p["scale_v"])),
        ("frechet", lambda p: scipy.stats.invweibull(p["shape_v"], scale=p["scale_v"])),
    ],
)
@pytest.mark.compiling
def test_laws_of_drift(drift, law):
    ours = {"v": 2.0, "sv": 0.7, "B": 0.8, "A": 0.0, "t0": 0.2}
    theirs = alba.convert(ours, "lba", target="rtdists", drift=drift)
    assert alba.convert(theirs, "lba", source="rtdists", drift=drift) == pytest.approx(ours)
    assert law(theirs).mean() == pytest.approx(2)
    assert alba.Ballistic(2, 0.8, 0, 0.7, drift).sf(0.5) == pytest.approx(law(theirs).cdf(1.6))


@pytest.mark.compiling
@pytest.mark.parametrize("peer", ["rtdists", "hddm-wfpt"])
def test_peers_agree_after_conversion(peer):
    if not (rtdists.version() if peer == "rtdists" else diffusion.HAS_HDDM):
        pytest.skip(f"{peer} is not installed")
    value = np.array([[0.55, 1], [0.9, 0], [2.0, 1]])
    if peer == "rtdists":
        table = diffusion.for_rtdists(OURS, rt=value[:, 0], response=value[:, 1])
        theirs = rtdists.call("diffusion_accuracy", table)
    else:
        theirs = diffusion.hddm_log_probs(OURS, value, tight=True)
    np.testing.assert_allclose(alba.DDM(**OURS).log_prob(value), theirs, atol=3e-3)


def test_fits_convert_with_their_fixed_values():
    model = alba.Model("ddm", fixed={"z": 0.4})
    design = alba.make_design(200, stimulus=["a", "b"])
    fits = alba.fit(model, alba.simulate(model, {"v": 1, "a": 1.5, "t0": 0.3}, design, seed=0))
    converted = alba.convert(fits, "ddm", target="rtdists")
    np.testing.assert_allclose(converted["z"], 0.4 * fits.table.a)
