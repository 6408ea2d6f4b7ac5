"""What a trial's likelihood costs, beside its distinct accumulators and the arithmetic's limit."""

import functools

import jax
import numpy as np

import alba_jax as alba
from alba_jax.inference.fitting.problem import prepare
from alba_jax.model.likelihood import subject_log_likelihoods
from alba_jax.model.record import Record
from alba_jax.numerics.polynomial import polynomial
from alba_jax.numerics.tiles import tile_length
from bench.likelihoods import our_loss, problem
from bench.report import compiled, heading, row, side_by_side

VALUES = {"nu": 1.0, "iota": 1.5, "B": 0.8, "A": 0.6, "t0": 0.2}


def gradient_of_design(rule, options, distinct, trials):
    """As `fit` and `sample` compute it, from a table in which every option has a column."""
    levels = np.linspace(1, 0, options) if distinct else np.eye(options)[0]
    shuffled = np.random.default_rng(0).permuted(np.tile(levels, (trials, 1)), axis=1)
    inputs = {f"input_{number}": column for number, column in enumerate(shuffled.T)}
    model = alba.Model("alba", rule=rule, inputs=list(inputs), options=range(1, options + 1))
    table = alba.simulate(model, VALUES, alba.make_design(trials).assign(**inputs), seed=0)
    bound = prepare(Record.of(model, table))

    def total(coefficients, packed):
        return subject_log_likelihoods(bound.design.structure, packed, coefficients).sum()

    arguments = jax.device_put((np.array([[*VALUES.values(), 1.0]]), bound.packed))
    return functools.partial(compiled(jax.value_and_grad(total), *arguments)[1], *arguments)


def one_target(quick):
    trials = 1000 if quick else 20_000
    columns = ("one target of 3", "one target of 9", "9 distinct", "9 over 3", "over distinct")
    heading("Value and gradient by design, in ns a trial", "rule", *columns)
    for rule in ("win_all", "lose_all", "lose_one")[: 1 if quick else None]:
        designs = (3, False), (9, False), (9, True)
        times = side_by_side([gradient_of_design(rule, *x, trials) for x in designs], seconds=1)
        ratios = (f"{times[1] / x:.2f}" for x in times[::2])
        row(rule, *(f"{x * 1e9 / trials:,.0f}" for x in times), *ratios)


def limit(quick):
    """The limit is the rate of a long polynomial, which is nothing but multiplying and adding."""
    x = jax.device_put(np.linspace(0, 1, 2**16))
    series = compiled(functools.partial(polynomial, np.linspace(1, 2, 32).tolist()), x)[1]
    rate = series.cost_analysis()["flops"] / side_by_side([series], x, seconds=0.5)[0]
    columns = ("operations a trial", "ns at the limit", "measured ns", "ratio")
    heading(f"Beside a limit of {rate / 1e9:.0f} operations a nanosecond", "case", *columns)
    cases = [("lba", 2, False), ("lba", 2, True), ("win_all", 5, True)]
    for model, options, sloped in cases[: 1 if quick else None]:
        loss = functools.partial(our_loss, model)
        loss, tile = jax.value_and_grad(loss) if sloped else loss, tile_length(options**2)
        # XLA counts a loop's body once, so the count comes from too few trials to need a loop.
        count = compiled(loss, *problem(model, options, tile))[1].cost_analysis()["flops"] / tile
        arguments = problem(model, options, 20_000)
        seconds = side_by_side([compiled(loss, *arguments)[1]], *arguments, seconds=0.5)[0] / 20_000
        times = (f"{x * 1e9:,.0f}" for x in (count / rate, seconds))
        label = f"{model}, N = {options}, {'with its gradient' if sloped else 'value'}"
        row(label, f"{count:,.0f}", *times, f"{seconds * rate / count:.1f}x")


def run(quick):
    one_target(quick)
    limit(quick)
