"""How well the LBA and the diffusion model mimic each other (Donkin, Shiffrin, Brown, Heathcote).

    python -m examples.papers.landscapes [--quick] [--out FOLDER] [--only figure_2 ...]

Four landscapes of 3,200 simulated data sets a model, and the variant with 20 trials a condition.
If it is interrupted, the same command resumes it.
"""

import functools
import time
from typing import NamedTuple

import numpy as np
import pandas as pd

import alba_jax as alba
from examples.papers.command import parse

DIFFICULTIES = ("hard", "medium", "easy")
EMPHASES = ("speed", "accuracy")
# An LBA whose drifts are all below 0 never responds. Such a trial is run again, like one that
# takes longer than this, and both models' likelihoods allow for that.
RECORDING = {"max_rt": 20, "options": ["right", "wrong"]}

# On some of the LBA's data the diffusion has no best fit: its boundaries and drifts grow without
# end, towards a ballistic model. So a stays below four times the top of the paper's range.
BOUNDS = {"a": (None, 10)}


class Setting(NamedTuple):
    caution: bool  # whether it is manipulated, beside difficulty
    st0: bool  # whether the diffusion's non-decision time varies
    trials: int  # in each condition
    paper: str  # how often the rival fitted better: on the diffusion's data, and on the LBA's


SETTINGS = {
    "figure_2": Setting(False, False, 200, "3.2%, 0.8%"),
    "figure_3": Setting(True, False, 100, "0%, 0.4%"),
    "figure_4": Setting(False, True, 200, "6%, 10%"),
    "figure_5": Setting(True, True, 200, "0%, 0.8%"),
    "few_trials": Setting(True, False, 20, "almost 10%, under 0.5%"),
}


def models(setting):
    ties = [f"v[mismatch,{level}] = 1 - v[match,{level}]" for level in DIFFICULTIES]
    lba = ["v ~ match * difficulty", *ties, "sv ~ 1", *["B ~ emphasis"] * setting.caution]
    ddm = ["v ~ difficulty", "sv ~ 1", "sz ~ emphasis" if setting.caution else "sz ~ 1"]
    if setting.caution:  # Our sz is a share of a. The paper's is absolute, and stays the same.
        ddm += ["a ~ emphasis", "sz[accuracy] = sz[speed] * a[speed] / a[accuracy]"]
    return {
        "diffusion": alba.Model(
            "ddm", *ddm, *["st0 ~ 1"] * setting.st0, bounds=BOUNDS, **RECORDING
        ),
        "LBA": alba.Model("lba", *lba, drift="normal", **RECORDING),
    }


def design(setting):
    factors = {"difficulty": DIFFICULTIES, "emphasis": EMPHASES[: 1 + setting.caution]}
    conditions = len(DIFFICULTIES) * len(factors["emphasis"])
    return alba.make_design(setting.trials * conditions, stimulus=["right"], **factors)


def by_level(pattern, levels, low, high):
    """Table 1's range, shared out evenly among the levels."""
    ends = np.linspace(low, high, len(levels) + 1)
    return {pattern.format(level): (ends[i], ends[i + 1]) for i, level in enumerate(levels)}


def lba_ranges(setting):
    thresholds = by_level("B[{}]", EMPHASES, 0, 0.5) if setting.caution else {"B": (0, 0.5)}
    others = {"A": (0.15, 0.45), "t0": (0.1, 0.4), "sv": (0.15, 0.35)}
    return by_level("v[match,{}]", DIFFICULTIES, 0.5, 1) | thresholds | others


def diffusion_values(setting, random, count):
    """Table 1 is on the scale s = 0.1, with an absolute sz and the centre of the range of t0."""
    boundaries = by_level("a[{}]", EMPHASES, 0.06, 0.25) if setting.caution else {"a": (0.06, 0.25)}
    ranges = by_level("v[{}]", DIFFICULTIES, 0.01, 0.5) | boundaries
    ranges |= {"sv": (0.01, 0.25), "sz": (0.01, 0.08), "t0": (0.3, 0.6), "st0": (0.01, 0.3)}
    drawn = pd.DataFrame({name: random.uniform(*x, 2 * count + 20) for name, x in ranges.items()})
    # A range of starts that is wider than the boundaries is no model, so those are drawn again.
    values = drawn[drawn.sz < drawn[list(boundaries)].min(axis=1)].head(count).copy()
    if setting.st0:
        values["t0"] -= values.st0 / 2
    else:
        del values["st0"]
    values["sz[speed]" if setting.caution else "sz"] = (
        values.pop("sz") / values[min(boundaries, key=boundaries.get)]
    )
    values[[x for x in values if x.startswith(("v", "a", "sv"))]] *= 10
    return values


def run(name, repeats, **options):
    setting = SETTINGS[name]
    parameters = {
        "diffusion": functools.partial(diffusion_values, setting),
        "LBA": lba_ranges(setting),
    }
    options = {"objective": "qmp", "seed": list(SETTINGS).index(name)} | options
    return alba.landscape(models(setting), parameters, design(setting), repeats=repeats, **options)


def write(result, folder, name):
    result.fits.to_csv(folder / f"{name}.csv", index=False)
    alba.plot(result, out=folder / f"{name}.png")


def main(arguments=None):
    chosen, results = parse(__doc__, arguments, SETTINGS), {}
    for name in chosen.only:
        began, kept = time.monotonic(), {"checkpoint": chosen.checkpoint(name)}
        results[name] = result = run(name, 10 if chosen.quick else 3200, progress=True, **kept)
        print(f"\n{name}, in {time.monotonic() - began:.0f} s. Paper: {SETTINGS[name].paper}")
        print(result, flush=True)
        write(result, chosen.out, name)
    return results


if __name__ == "__main__":
    main()
