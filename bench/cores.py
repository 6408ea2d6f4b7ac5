"""How `fit` scales from one core to all, in fresh processes."""

import os
import subprocess
import sys

import numpy as np

import alba_jax as alba
from bench.fits import MODEL, simulated
from bench.report import ROOT, heading, on_all_cores, row, timed


def in_new_process(subjects):
    command = [sys.executable, "-m", "bench.cores", str(subjects)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    return np.array(done.stdout.split(), float)


def run(quick):
    if not hasattr(os, "sched_setaffinity"):
        return
    subjects = 20 if quick else 2000
    results = [(len(os.sched_getaffinity(0)), in_new_process(subjects))]
    with on_all_cores() as cores:
        results.append((cores, in_new_process(subjects)))
    columns = ("first call, s", "later calls, s", "speed: first", "later")
    heading(f"`fit` of {subjects:,} simulated subjects of 600 trials", "cores", *columns)
    for cores, seconds in results:
        row(cores, *(f"{x:.1f}" for x in seconds), *(f"{x:.2f}x" for x in results[0][1] / seconds))


if __name__ == "__main__":
    trials = simulated(int(sys.argv[1]), 600)
    print(*(timed(alba.fit, MODEL, trials)[0] for _ in "12"))
