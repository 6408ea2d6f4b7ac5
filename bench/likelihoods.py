"""The log likelihood and its gradient, through the public distributions inside a user's `jit`."""

import functools

import jax
import numpy as np
import pandas as pd

import alba_jax as alba
from bench import rtdists, textbook
from bench.report import compiled, heading, row, side_by_side

RACES = ("lba", "rdm", "lnr")
MODELS = [("lba", 2)] + [(r, n) for r in ("win_all", "lose_all", "lose_one") for n in (3, 5, 9)]
MODELS += [("rdm", 2), ("rdm", 5), ("lnr", 2)]


def distribution(model, parameters):
    if model in RACES:
        return getattr(alba, model.upper())(**parameters)
    return alba.ALBA(**parameters, rule=model)


def problem(model, options, trials, dtype=np.float64, by_trial=False):
    """Parameters with every drift distinct, and trials simulated from them."""
    shape = (trials,) * by_trial + (options,) * (1 if model in RACES else 2)
    v = np.random.default_rng(0).uniform(1, 3.5, shape)
    parameters = {"v": v, "B": 0.8, "A": 0.6, "t0": 0.2}
    if model == "lnr":
        parameters = {"m": -np.log(v), "s": 0.6, "t0": 0.2}
    value = distribution(model, parameters).sample(jax.random.key(0), () if by_trial else (trials,))
    return jax.device_put(jax.tree.map(lambda x: np.asarray(x, dtype), (parameters, value)))


def our_loss(model, parameters, value):
    return -distribution(model, parameters).log_prob(value).sum()


def textbook_loss(model, parameters, value):
    if model in RACES:
        return -getattr(textbook, f"{model}_log_prob")(*value.T, **parameters).sum()
    return -textbook.alba_log_prob(*value.T, **parameters, rule=model).sum()


def compare(label, model, arguments, transform=jax.value_and_grad):
    """Print one row, and return our seconds and result."""
    losses = [transform(functools.partial(loss, model)) for loss in (our_loss, textbook_loss)]
    compiling, programs = zip(*(compiled(loss, *arguments) for loss in losses), strict=True)
    ours, theirs = side_by_side(programs, *arguments)
    totals = [float(jax.tree.leaves(program(*arguments))[0]) for program in programs]
    per_trial = 1e9 / len(arguments[1])
    row(
        label,
        f"{ours * per_trial:,.0f}",
        f"{theirs * per_trial:,.0f}",
        f"{theirs / ours:.1f}x",
        f"{compiling[0]:.1f} / {compiling[1]:.1f}",
        f"{abs(totals[0] - totals[1]) / len(arguments[1]):.0e}",
    )
    return ours, totals[0]


def run(quick):
    trials = 2000 if quick else 100_000
    columns = ("ours, ns a trial", "textbook", "ratio", "compile, s", "difference a trial")
    heading(f"Value and gradient, float64, {trials:,} trials", "model", *columns)
    for model, options in MODELS[: 2 if quick else None]:
        compare(f"{model}, N = {options}", model, problem(model, options, trials))

    if not quick:
        heading("Value and gradient, other inputs", "case", *columns)
        for model, options in MODELS[:-2]:
            cases = {
                "float32": {"trials": trials, "dtype": np.float32},
                "200 trials": {"trials": 200},
            }
            if (model, options) in (("lba", 2), ("win_all", 3), ("lose_all", 9)):
                cases["drifts differ by trial"] = {"trials": trials, "by_trial": True}
            for name, case in cases.items():
                compare(f"{model}, N = {options}, {name}", model, problem(model, options, **case))

    heading(f"Value alone, float64, {trials:,} trials", "model", *columns)
    parameters, value = arguments = problem("lba", 2, trials)
    ours, total = compare("lba, N = 2", "lba", arguments, transform=lambda loss: loss)
    if rtdists.version():
        table = pd.DataFrame(value, columns=["rt", "response"]).assign(**flat(parameters))
        theirs, log_likelihood = rtdists.call("likelihood", table)
        nanoseconds = (f"{seconds * 1e9 / trials:,.0f}" for seconds in (ours, theirs))
        difference = f"{abs(total + log_likelihood) / trials:.0e}"
        row("the same, beside rtdists", *nanoseconds, f"{theirs / ours:.1f}x", "", difference)


def flat(parameters):
    """A two-choice LBA's parameters as columns for rtdists.R."""
    scalars = {name: float(x) for name, x in parameters.items() if name != "v"}
    return {**scalars, "v0": float(parameters["v"][0]), "v1": float(parameters["v"][1])}
