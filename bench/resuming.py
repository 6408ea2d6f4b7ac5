"""A large `alba recover`, in one go and again with a kill half-way."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.report import ROOT, heading, row, whole_process

RANGES = {"m[match]": (-1.4, -0.8), "m[mismatch]": (-0.6, 0), "s": (0.4, 0.7), "t0": (0.15, 0.35)}


def command(repeats, trials, out):
    words = ["-m", "alba_jax", "recover", "--model=lnr", "--formula=m ~ match"]
    words += [f"--range={name}={low}:{high}" for name, (low, high) in RANGES.items()]
    words += ["--factor=stimulus=left,right"]
    files = [f"--out={out}", f"--details={out.with_suffix('.all')}"]
    return [*words, f"--trials={trials}", f"--repeats={repeats}", *files]


def done_so_far(checkpoint):
    if not checkpoint.exists():
        return 0
    with np.load(checkpoint) as arrays:
        return int(arrays["done"])


def run(quick):
    repeats, trials = (10_000, 100) if quick else (100_000, 600)
    heading(
        f"{repeats:,} fits of the LNR to {trials} trials", "run", "CPU s", "peak GiB", "same files"
    )
    with tempfile.TemporaryDirectory() as folder:
        whole, parts = Path(folder) / "whole.csv", Path(folder) / "parts.csv"
        seconds, memory = whole_process(*command(repeats, trials, whole))
        row("in one go", f"{seconds:.0f}", f"{memory:.2f}", "")

        again, checkpoint = command(repeats, trials, parts), Path(f"{parts}.checkpoint")
        with subprocess.Popen([sys.executable, *again], cwd=ROOT, stderr=subprocess.DEVNULL) as job:
            while job.poll() is None and done_so_far(checkpoint) < repeats / 2:
                time.sleep(1)
            job.kill()
        killed_at = done_so_far(checkpoint)
        seconds, memory = whole_process(*again)
        contents = [
            [x.with_suffix(end).read_bytes() for end in (".csv", ".all")] for x in (whole, parts)
        ]
        same = "yes" if contents[0] == contents[1] else "NO"
        row(f"killed after {killed_at:,}; the rest", f"{seconds:.0f}", f"{memory:.2f}", same)
