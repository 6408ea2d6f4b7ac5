"""Simulating two-choice LBA trials."""

import jax
import pandas as pd

import alba_jax as alba
from bench import rtdists, textbook
from bench.likelihoods import flat, problem
from bench.report import compiled, heading, row, side_by_side, timed


def run(quick):
    trials = 2000 if quick else 100_000
    parameters, _ = problem("lba", 2, 1)
    samplers = (
        lambda key, p: alba.LBA(**p).sample(key, (trials,)),
        lambda key, p: textbook.lba_sample(key, trials, **p),
    )
    arguments = jax.random.key(0), parameters
    ours, plain = side_by_side([compiled(s, *arguments)[1] for s in samplers], *arguments)

    v0, v1, values = *parameters["v"].tolist(), flat(parameters)
    values = {"v[0]": v0, "v[1]": v1, **{name: values[name] for name in ("B", "A", "t0")}}
    model, design = alba.Model("lba", "v ~ option", options=[0, 1]), alba.make_design(trials)
    first, again = (timed(lambda: alba.simulate(model, values, design, seed=1))[0] for _ in "12")
    seconds = {
        "`LBA.sample`": ours,
        "textbook JAX": plain,
        "`simulate`, first call": first,
        "`simulate`, later calls": again,
    }
    if rtdists.version():
        table = pd.DataFrame([{**flat(parameters), "trials": trials}])
        seconds["rtdists"] = rtdists.call("simulation", table)[0]
    heading(f"Simulating {trials:,} LBA trials", "code", "ns a trial", "over `LBA.sample`")
    for name, time in seconds.items():
        row(name, f"{time * 1e9 / trials:,.0f}", f"{time / ours:.1f}x")
