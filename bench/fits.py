"""Whole fits of an LBA with `v ~ match` and `B ~ instruction`."""

import tempfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import alba_jax as alba
from bench import rtdists, textbook
from bench.report import SHARED, heading, row, timed, whole_process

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
PEER_SAMPLE = 40  # subjects


def simulated(subjects, trials):
    random = np.random.default_rng(0)
    values = {name: random.uniform(*limits, subjects) for name, limits in RANGES.items()}
    parameters = pd.DataFrame({"subject": np.arange(subjects) + 1, **values})
    factors = {"stimulus": ["left", "right"], "instruction": ["speed", "accuracy"]}
    return alba.simulate(MODEL, parameters, alba.make_design(trials, subjects, **factors), seed=0)


def command_line(trials):
    """With an empty cache of programs, and again with the cache that it left."""
    with tempfile.TemporaryDirectory() as folder:
        data, out, results = Path(folder) / "trials.csv", Path(folder) / "fits.csv", {}
        trials.to_csv(data, index=False)
        command = ["-m", "alba_jax", "fit", data, "--model", "lba", "--out", out]
        command += [f"--formula={formula}" for formula in FORMULAS]
        for state in ("empty", "warm"):
            seconds, _ = timed(lambda: whole_process(*command, cache=Path(folder) / "cache"))
            results[f"`alba fit`, {state} cache"] = seconds, pd.read_csv(out).log_likelihood.values
        return results


def compare(title, trials, peer_subjects):
    def fit(**settings):
        return alba.fit(MODEL, trials, **settings).table.log_likelihood.to_numpy()

    jax.clear_caches()
    results = {"`fit`, first call": timed(fit), "`fit`, later calls": timed(fit)}
    results["`fit` in float32, first call"] = timed(lambda: fit(precision="float32"))
    results["`fit` with 50 other starts"] = timed(lambda: fit(starts=50, seed=1))
    results |= command_line(trials)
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
        row(name, len(optima), f"{seconds:.1f}", f"{each * 1e3:,.1f}", f"{ratio:.1f}x", *misses)


def run(quick):
    subjects, trials = (2, 400) if quick else (2000, 600)
    title = f"Fitting {subjects:,} simulated subjects of {trials} trials"
    compare(title, simulated(subjects, trials), PEER_SAMPLE)
    if not quick and (SHARED / "data").is_dir():
        forstmann = alba.read_trials(SHARED / "data" / "forstmann2008.csv")
        compare("Fitting forstmann2008", forstmann, PEER_SAMPLE)
