"""Effective draws a CPU second of the whole process, beside textbook NumPyro."""

import importlib.util
import tempfile
from pathlib import Path

import numpy as np

import alba_jax as alba
from alba_jax.inference.sampling.diagnostics import r_hat_and_ess
from bench.fits import FORMULAS, simulated
from bench.report import SHARED, heading, row, whole_process


def command_line(trials, *options):
    """CPU seconds, peak GiB and the posterior of `alba sample`."""
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder) / "trials.csv", Path(folder) / "posterior.nc"
        trials.to_csv(data, index=False)
        model = ["--model=lba", *(f"--formula={formula}" for formula in FORMULAS)]
        usage = whole_process("-m", "alba_jax", "sample", data, *model, "--out", out, *options)
        return *usage, alba.load(out)


def textbook(trials, draws):
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder) / "trials.csv", Path(folder) / "draws.npy"
        trials.to_csv(data, index=False)
        seconds, _ = whole_process("-m", "bench.textbook_posterior", data, draws, out)
        r_hat, ess = r_hat_and_ess(np.load(out))
    return seconds, ess.min(), ess[: 4 + trials.instruction.nunique()].min(), r_hat.max()


def run(quick):
    if not all(map(importlib.util.find_spec, ("xarray", "h5netcdf"))):
        print("\nPosteriors are skipped: saving one needs xarray and h5netcdf.")
        return
    if quick or not (SHARED / "data").is_dir():
        name, trials = "simulated trials", simulated(*((2, 60) if quick else (19, 830)))
    else:
        name, trials = "forstmann2008", alba.read_trials(SHARED / "data" / "forstmann2008.csv")
    results = {}
    for seed in (1,) if quick else (1, 2, 3):
        seconds, _, posterior = command_line(trials, "--seed", seed, *["--max-draws=20"] * quick)
        table = alba.summary(posterior)
        means = table.ess_bulk[table.parameter.str.startswith("mu_")]
        figures = seconds, table.ess_bulk.min(), means.min(), table.r_hat.max()
        results[f"`alba sample`, seed {seed}"] = figures
    results["textbook NumPyro"] = baseline = textbook(trials, 10 if quick else 500)

    columns = ("CPU s", "least ESS", "a CPU s", "ratio", "group means, a CPU s", "largest R-hat")
    heading(f"The posterior of {name}", "code", *columns)
    for label, (seconds, ess, of_means, r_hat) in results.items():
        ratio = ess / seconds / (baseline[1] / baseline[0])
        rates = f"{ess / seconds:.2f}", f"{ratio:.0f}x", f"{of_means / seconds:.2f}"
        row(label, f"{seconds:.0f}", f"{ess:,.0f}", *rates, f"{r_hat:.3f}")
