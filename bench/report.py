"""Timing, and tables in Markdown."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("ALBA_SHARED", ROOT.parent / "shared"))

# A process starts with its parent's peak memory as its own, so its parent must be a small one.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def timed(function, *arguments):
    """Seconds for one call, and its result."""
    start = time.perf_counter()
    result = jax.block_until_ready(function(*arguments))
    return time.perf_counter() - start, result


def whole_process(*arguments, cache=None):
    """Run Python on these arguments. Returns its CPU seconds and its peak memory in GiB.

    Its cache of compiled programs is the given folder, or else an empty one.
    """
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as empty:
        settings = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache or empty)}
        done = subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, text=True)
    status, seconds, memory = map(float, done.stdout.split())
    if status not in (0, 3):  # 3 is a posterior that did not converge
        raise RuntimeError(done.stderr)
    return seconds, memory / (2**30 if sys.platform == "darwin" else 2**20)


@contextlib.contextmanager
def on_all_cores():
    """For the processes that are started meanwhile, and for new threads."""
    pinned = os.sched_getaffinity(0)
    os.sched_setaffinity(0, os.sched_getaffinity(os.getppid()))
    try:
        yield len(os.sched_getaffinity(0))
    finally:
        os.sched_setaffinity(0, pinned)


def compiled(function, *arguments):
    """Seconds to trace and compile from nothing, and the program."""
    jax.clear_caches()
    return timed(lambda: jax.jit(function).lower(*arguments).compile())


def side_by_side(programs, *arguments, seconds=2.0):
    """Each program's median time.

    They take turns, so that a busy moment slows all alike. Each turn is two calls, and the second
    is timed: JAX frees a call's memory after it returns, which would slow the next program.
    """
    slowest = max(timed(program, *arguments)[0] for program in programs)
    rounds = int(np.clip(seconds / slowest, 3, 500))
    times = [[[timed(p, *arguments)[0] for _ in "12"] for p in programs] for _ in range(rounds)]
    return np.median(times, 0)[:, 1]


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
