"""The four landscapes at full size, beside rtdists' CDFs under a simplex. It needs --all-cores."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import alba_jax as alba
from alba_jax.inference.batches.devices import usable_cores
from bench import rtdists
from bench.report import heading, row, timed
from examples.papers import landscapes

FOUR = list(landscapes.SETTINGS)[:4]
CHECKED = 25  # data sets of each generator in each landscape
MANY_STARTS = 32


def starts_for_r(model, setting):
    """The middles of the generator's ranges, in the order of rtdists.R."""
    if model == "LBA":
        return [0.58, 0.75, 0.92, 0.3, 0.15, 0.25, *([0.12, 0.38] if setting.caution else [0.25])]
    boundaries = [1.1, 2.0] if setting.caution else [1.5]
    return [0.9, 2.5, 4.2, 1.3, 0.15, 0.45, *boundaries, *[0.15] * setting.st0]


def bins_for_r(name, generator, values):
    """One simulated data set, with a row for each bin that holds trials or ends one that does."""
    setting, rows = landscapes.SETTINGS[name], []
    model = landscapes.models(setting)[generator]
    trials = alba.simulate(model, values.iloc[0].to_dict(), landscapes.design(setting), seed=0)
    for (difficulty, emphasis), cell in trials.groupby(["difficulty", "emphasis"]):
        value = np.column_stack([cell.rt, cell.response == "wrong"])
        edges, counts, _ = alba.losses.quantile_bins(value, 2)
        levels = landscapes.DIFFICULTIES.index(difficulty), landscapes.EMPHASES.index(emphasis)
        for response in (0, 1):
            ends = np.append(edges[0, response], np.inf).clip(max=landscapes.RECORDING["max_rt"])
            for end, count in zip(np.unique(ends), counts[0, response].tolist(), strict=False):
                rows.append((*np.add(levels, 1), response + 1, end, count, setting.st0))
    return pd.DataFrame(rows, columns=["difficulty", "emphasis", "response", "end", "count", "st0"])


def peer_seconds(results):
    """[landscape, model]: one fit, to data of that model's own. Each core takes one at a time."""

    def table(name, model, values):
        start = starts_for_r(model, landscapes.SETTINGS[name])
        columns = {f"start_{number}": x for number, x in enumerate(start)}
        return bins_for_r(name, model, values).assign(model=model, **columns)

    tables = [table(name, *x) for name, found in results.items() for x in found.truths.items()]
    with ThreadPoolExecutor(usable_cores()) as pool:
        seconds = pool.map(lambda bins: rtdists.call("qmp_fit", bins)[0], tables[::-1])
    return np.reshape(list(seconds)[::-1], (len(results), -1))


def run(quick):
    names, repeats, results, costs = FOUR[: 1 if quick else None], 10 if quick else 3200, {}, {}
    columns = ("fits", "failed", "s", "core ms a fit", "rival better: diffusion's data", "LBA's")
    heading(f"Landscapes, on {usable_cores()} cores", "landscape", *columns)
    folder = Path(tempfile.mkdtemp(prefix="landscapes_"))
    for name in names:
        seconds, results[name] = timed(landscapes.run, name, repeats)
        fits, confusion = results[name].fits, results[name].confusion
        costs[name] = seconds * usable_cores() / len(fits)
        landscapes.write(results[name], folder, name)
        wrong = confusion.iloc[[1, 4]].itertuples()
        shares = (f"{x.share:.2%} ({x.low:.2%} to {x.high:.2%})" for x in wrong)
        counts = f"{len(fits):,}", fits.failed.sum()
        row(name, *counts, f"{seconds:.0f}", f"{costs[name] * 1e3:.0f}", *shares)
    print(f"\nThe fits and pictures are in {folder}.")

    heading(f"With {MANY_STARTS} starts", "landscape", "fits", "gain over 0.1", "largest gain")
    for name in names:
        usual = landscapes.run(name, CHECKED).fits
        many = landscapes.run(name, CHECKED, starts=MANY_STARTS).fits
        gains = many.log_likelihood - usual.log_likelihood
        row(name, len(gains), (gains > 0.1).sum(), f"{gains.max():.3f}")

    if rtdists.version():
        heading("rtdists under a simplex", "landscape", "s a fit: diffusion", "LBA", "ratio")
        for name, peer in zip(names, peer_seconds(results), strict=True):
            row(name, *(f"{x:.1f}" for x in peer), f"{peer.mean() / costs[name]:,.0f}x")
