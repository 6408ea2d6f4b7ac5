"""Whole fits of an LBA with `v ~ match` and `B ~ instruction`, and of the ALBA on real data."""

import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import alba_jax as alba
from bench import rtdists, textbook
from bench.report import SHARED, heading, row, timed

FORMULAS = ("v ~ match", "B ~ instruction")
MODEL = alba.Model("lba", *FORMULAS)
RANGES = {
    "v[match]": (2, 4),
    "v[mismatch]": (0.5, 1.8),
    "B[accuracy]": (0.6, 1.2),
    "B[speed]": (0.2, 0.6),
    "A": (0.3, 1.2),
    "t0": (0.15, 0.35),
}
PEER_SAMPLE = 20  # subjects
RAFIEI = ("B ~ instruction", "nu ~ difficulty")
RATINGS = ["rating_1", "rating_2", "rating_3"]


def simulated(subjects, trials):
    random = np.random.default_rng(0)
    values = {name: random.uniform(*limits, subjects) for name, limits in RANGES.items()}
    parameters = pd.DataFrame({"subject": np.arange(subjects) + 1, **values})
    factors = {"stimulus": ["left", "right"], "instruction": ["speed", "accuracy"]}
    return alba.simulate(MODEL, parameters, alba.make_design(trials, subjects, **factors), seed=0)


def command_line(trials):
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder) / "trials.csv", Path(folder) / "fits.csv"
        trials.to_csv(data, index=False)
        command = [sys.executable, "-m", "alba_jax", "fit", data, "--model", "lba", "--out", out]
        command += [f"--formula={formula}" for formula in FORMULAS]
        seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        return seconds, pd.read_csv(out).log_likelihood.to_numpy()


def compare(title, trials, peer_subjects):
    def fit():
        return alba.fit(MODEL, trials).table.log_likelihood.to_numpy()

    jax.clear_caches()
    results = {"`fit`, first call": timed(fit), "`fit`, later calls": timed(fit)}
    results["`alba fit`, whole process"] = command_line(trials)
    sample = trials[trials.subject <= peer_subjects]
    first, again = (timed(textbook.lba_fits, sample) for _ in "12")
    results |= {"textbook JAX, first call": first, "textbook JAX, later calls": again}
    if rtdists.version():
        seconds, *optima = rtdists.call("fits", sample)
        results["rtdists and nlminb"] = seconds, np.array(optima)

    best = results["`fit`, first call"][1]
    peer_seconds, peer_optima = list(results.values())[-1]
    columns = ("subjects", "s", "ms a subject", "speed over the last row", "over 0.01 below `fit`")
    heading(title, "code", *columns, "above")
    for name, (seconds, optima) in results.items():
        each, gain = seconds / len(optima), optima - best[: len(optima)]
        ratio = peer_seconds / len(peer_optima) / each
        misses = (~(gain > -0.01)).sum(), (gain > 0.01).sum()
        row(name, len(optima), f"{seconds:.1f}", f"{each * 1e3:,.0f}", f"{ratio:.1f}x", *misses)


def alba_fits():
    columns = ("rule", "s, with compiling", "converged", "most gained by 50 more starts")
    heading("The ALBA on real data", "data", *columns)
    for name, formulas, inputs in (("krajbich2011", (), RATINGS), ("rafiei2024", RAFIEI, None)):
        trials = alba.read_trials(SHARED / "data" / f"{name}.csv")
        for rule in ("win_all", "lose_all", "lose_one"):
            model = alba.Model("alba", *formulas, rule=rule, inputs=inputs)
            seconds, fits = timed(alba.fit, model, trials)
            more = alba.fit(model, trials, starts=50, seed=1)
            gain = (more.table.log_likelihood - fits.table.log_likelihood).max()
            converged = f"{fits.table.converged.sum()} of {len(fits.table)}"
            row(name, rule, f"{seconds:.1f}", converged, f"{gain:.0e}")


def run(quick):
    subjects, trials = (2, 400) if quick else (1000, 600)
    title = f"Fitting {subjects:,} simulated subjects of {trials} trials"
    compare(title, simulated(subjects, trials), PEER_SAMPLE)
    if not quick and (SHARED / "data").is_dir():
        forstmann = alba.read_trials(SHARED / "data" / "forstmann2008.csv")
        compare("Fitting forstmann2008", forstmann, PEER_SAMPLE)
        alba_fits()
