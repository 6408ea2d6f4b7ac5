"""Hick's law under each rule, and nine models of data simulated from the manuscript's Table 3.

python -m examples.papers.hicks_law [--quick] [--only means likelihood posterior]
"""

import numpy as np
import pandas as pd

import alba_jax as alba
from examples.papers import comparing, designs
from examples.papers.command import parse

SIZES = np.array([2, 3, 4, 5, 7, 9])
VARIANTS = {"1b1A": "", "4b1A": "B", "4b4A": "BA"}  # which parameters follow the set size
GENERATOR = "lose_all 4b4A"


def mean_rts():
    """At the recovery study's group means. The distractors are alike, so they go in as a count."""
    v, counts = alba.drifts.contrast([1, 0], nu=1.5, iota=2), np.stack([SIZES**0, SIZES - 1], -1)
    tables = {
        rule: comparing.accuracy_and_mean_rts(
            alba.ALBA(v, B=1, A=1, t0=0.5, rule=rule, available=counts), t0=0.5
        ).set_axis(pd.Index(SIZES, name="set_size"))
        for rule in designs.RULES
    }
    return pd.concat(tables, names=["rule"])


def main(arguments=None):
    chosen = parse(__doc__, arguments, comparing.PARTS, repeats=20)
    design, settings = designs.set_size_design([3, 5, 7, 9], 144, subjects=5)
    models = {
        f"{rule} {variant}": alba.Model(
            "alba", *(f"{name} ~ C(set_size)" for name in names), rule=rule, **settings
        )
        for rule in designs.RULES
        for variant, names in VARIANTS.items()
    }
    if chosen.quick:
        models = {name: models[name] for name in ("lose_all 1b1A", GENERATOR)}
    study = models, GENERATOR, designs.TABLE_3, design
    return comparing.report(chosen, "hicks_law", mean_rts, *study)


if __name__ == "__main__":
    main()
