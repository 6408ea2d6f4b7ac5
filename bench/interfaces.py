"""Every family through every interface, at three sizes and in both precisions.

Each family and precision has a process of its own, which goes from the smallest size upwards. A
cell's peak memory is that process's during the cell, so it includes what earlier cells left.
"""

import json
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import jax
import numpy as np

import alba_jax as alba
from alba_jax.inference.fitting.problem import prepare
from alba_jax.inference.sampling.target import Position, make_target
from alba_jax.model.record import Record
from bench.report import ROOT, heading, row, side_by_side, timed, whole_process

SIZES = (200, 10_000, 1_000_000)
LARGEST_SAMPLED = 10_000  # beyond it, the sampler's warm-up would take minutes
THRESHOLDS = {"B": 0.8, "A": 0.6, "t0": 0.2}
DRIFTS = {"v[match]": 3.0, "v[mismatch]": 1.2}
# A distribution and its parameters; and the formulas, options and values of a like model.
FAMILIES = {
    "lba": (alba.LBA, {"v": [3, 1.2], **THRESHOLDS}, ["v ~ match"], 2, DRIFTS | THRESHOLDS),
    "alba": (
        alba.ALBA,
        {"v": [[0, 3.5, 3.4], [1.5, 0, 2.5], [1.6, 2.4, 0]], **THRESHOLDS},
        [],
        3,
        {"nu": 1.0, "iota": 1.5, **THRESHOLDS},
    ),
    "rdm": (alba.RDM, {"v": [3, 1.2], **THRESHOLDS}, ["v ~ match"], 2, DRIFTS | THRESHOLDS),
    "lnr": (
        alba.LNR,
        {"m": [-1, -0.3], "s": 0.5, "t0": 0.2},
        ["m ~ match"],
        2,
        {"m[match]": -1, "m[mismatch]": -0.3, "s": 0.5, "t0": 0.2},
    ),
    "ddm": (alba.DDM, {"v": 1.5, "a": 1.4, "t0": 0.3}, [], 2, {"v": 1.5, "a": 1.4, "t0": 0.3}),
}
INTERFACES = {
    "log_prob": "`log_prob`, in ns a trial",
    "loss": "`losses.nll` with its gradient, in ns a trial",
    "simulate": "`simulate`, in ms",
    "fit": "`fit`, in ms",
    "sample": "`sample`'s warm-up of two chains, in ms; at the largest size, one gradient",
    "command": "`alba fit`, in CPU ms with a warm cache",
}


def peak_since_last_call():
    """In GiB, on Linux."""
    status = Path("/proc/self/status")
    if not status.exists():
        return float("nan")
    peak = int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])
    Path("/proc/self/clear_refs").write_text("5")
    return peak / 2**20


def once(function):
    """Seconds running, and seconds tracing and compiling, by JAX's own account of those."""
    spans = []

    def listen(event, start, end, **_):
        spans.append((start, end) if "/compile/" in event else (0, 0))

    jax.monitoring.register_event_time_span_listener(listen)
    seconds, _ = timed(function)
    jax.monitoring.unregister_event_time_span_listener(listen)
    compiling = reached = 0
    for start, end in sorted(spans):  # they nest
        compiling, reached = compiling + max(0, end - max(start, reached)), max(reached, end)
    return seconds - compiling, compiling


def repeatedly(function, *arguments):
    compiling, program = timed(lambda: jax.jit(function).lower(*arguments).compile())
    return side_by_side([program], *arguments, seconds=0.2)[0], compiling


def cells(family, precision, size):
    """Yields each interface's seconds running and compiling."""
    kind, parameters, formulas, options, values = FAMILIES[family]
    parameters = {name: jax.numpy.array(x, float) for name, x in parameters.items()}
    value = kind(**parameters).sample(jax.random.key(0), (size,))
    losses = {
        "log_prob": lambda p, x: kind(**p).log_prob(x),
        "loss": jax.value_and_grad(lambda p, x: alba.losses.nll(kind(**p), x)),
    }
    for name, function in losses.items():
        seconds, compiling = repeatedly(function, parameters, value)
        yield name, seconds * 1e6 / size, compiling

    subjects, model = max(2, size // 1000), alba.Model(family, *formulas)
    design = alba.make_design(size // subjects, subjects, stimulus=list("abc"[:options]))
    how, simulated = {"seed": 0, "precision": precision}, []
    yield "simulate", *once(lambda: simulated.append(alba.simulate(model, values, design, **how)))
    (trials,) = simulated
    yield "fit", *once(lambda: alba.fit(model, trials, **how))
    if size <= LARGEST_SAMPLED:
        yield "sample", *once(lambda: alba.sample(model, trials, chains=2, max_draws=10, **how))
    else:
        target = jax.device_put(make_target(prepare(Record.of(model, trials))))
        shapes = len(target.hierarchy.free), target.n_spread, target.box.centre.shape
        gradient = jax.value_and_grad(type(target).energy, 1)
        yield "sample", *repeatedly(gradient, target, Position(*map(np.zeros, shapes)))

    with tempfile.TemporaryDirectory() as folder:
        trials.to_csv(path := Path(folder) / "trials.csv", index=False)
        command = ["-m", "alba_jax", "fit", path, f"--model={family}", f"--precision={precision}"]
        command += [f"--formula={formula}" for formula in formulas]
        (cold, peak), (warm, _) = (whole_process(*command, cache=path.parent / "c") for _ in "12")
        yield "command", warm, cold - warm, peak


def run(quick):
    results, sizes = {}, SIZES[: 1 if quick else None]
    for family in list(FAMILIES)[: 1 if quick else None]:
        for precision in ("float64", "float32"):
            command = [
                sys.executable,
                "-m",
                "bench.interfaces",
                family,
                precision,
                *map(str, sizes),
            ]
            done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True)
            results[family, precision] = json.loads(done.stdout)
    print("\nEach cell has the time, then seconds of compiling, then the peak memory in GiB.")
    for interface, title in INTERFACES.items():
        heading(title, "family", *(f"{size:,} trials" for size in sizes))
        for labels, by_interface in results.items():
            texts = (f"{x * 1e3:,.0f}; {c:.1f}; {m:.2f}" for x, c, m in by_interface[interface])
            row(" ".join(labels), *texts)


if __name__ == "__main__":
    family, precision, *sizes = sys.argv[1:]
    jax.config.update("jax_enable_x64", precision == "float64")
    warnings.simplefilter("ignore", alba.ConvergenceWarning)
    found = {interface: [] for interface in INTERFACES}
    for size in sizes:
        for interface, *figures in cells(family, precision, int(size)):
            found[interface].append([*figures, peak_since_last_call()][:3])
            jax.clear_caches()
    print(json.dumps(found))
