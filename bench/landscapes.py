"""The four landscapes at full size, beside rtdists' CDFs under a simplex. It needs --all-cores."""

import tempfile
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


def peer_seconds(name, result):
    """A fit of each model, on one core. Each is to the data of its own generator."""
    tables = []
    for model, values in result.truths.items():
        start = starts_for_r(model, landscapes.SETTINGS[name])
        columns = {f"start_{number}": x for number, x in enumerate(start)}
        tables.append(bins_for_r(name, model, values).assign(fit=model, model=model, **columns))
    return rtdists.call("qmp_fits", pd.concat(tables))[0] / len(tables)


def run(quick):
    names, repeats, results = FOUR[: 1 if quick else None], 10 if quick else 3200, {}
    columns = ("fits", "failed", "s", "core ms a fit", "rival better: diffusion's data", "LBA's")
    heading(f"Landscapes, on {usable_cores()} cores", "landscape", *columns)
    folder = Path(tempfile.mkdtemp(prefix="landscapes_"))
    for name in names:
        seconds, result = timed(landscapes.run, name, repeats)
        each = seconds * usable_cores() / len(result.fits)
        results[name] = result, each
        landscapes.write(result, folder, name)
        wrong = result.confusion.iloc[[1, 4]].itertuples()
        shares = (f"{x.share:.2%} ({x.low:.2%} to {x.high:.2%})" for x in wrong)
        counts = f"{len(result.fits):,}", result.fits.failed.sum()
        row(name, *counts, f"{seconds:.0f}", f"{each * 1e3:.0f}", *shares)
    print(f"\nThe fits and pictures are in {folder}.")

    columns = (
        "fits checked",
        f"gain over 0.1 from {MANY_STARTS} starts",
        "rtdists, s a fit",
        "ratio",
    )
    heading("More starts, and the peer", "landscape", *columns)
    for name, (result, each) in results.items():
        usual, many = (landscapes.run(name, CHECKED, starts=x).fits for x in (4, MANY_STARTS))
        gains = (many.log_likelihood - usual.log_likelihood > 0.1).sum()
        peer = peer_seconds(name, result) if rtdists.version() else np.nan
        row(name, len(usual), gains, f"{peer:.1f}", f"{peer / each:,.0f}x")
