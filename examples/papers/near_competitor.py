"""A near competitor under each rule, and six models of data simulated from Table 5.

    python -m examples.papers.near_competitor [--quick] [--only means likelihood posterior]

As in the experiment behind that table, a response is recorded only as correct or error.
"""

import numpy as np
import pandas as pd

import alba_jax as alba
from examples.papers import comparing, designs
from examples.papers.command import parse

PATCHES = ["patch_1", "patch_2", "patch_3", "patch_4"]
# Which parameters differ between the easy and the hard displays.
VARIANTS = {"2nu2iota": ["nu", "iota"], "2nu1iota": ["nu"], "1nu2iota": ["iota"], "1nu1iota": []}
GENERATOR = "lose_all 2nu2iota"


def mean_rts():
    """Both displays at each subject's easy parameters, so that only the display differs."""
    rows = designs.TABLE_5.merge(pd.Series(list(designs.BRIGHTNESS), name="display"), how="cross")
    inputs = np.array([designs.BRIGHTNESS[display] for display in rows.display])
    v = alba.drifts.contrast(inputs, rows["nu[easy]"].values, rows["iota[easy]"].values)
    B, A, t0 = rows.B.values[:, None, None], rows.A.values[:, None, None], rows.t0.values
    tables = {
        rule: comparing.accuracy_and_mean_rts(alba.ALBA(v, B, A, t0, rule=rule), t0).set_axis(
            pd.MultiIndex.from_frame(rows[["subject", "display"]])
        )
        for rule in designs.RULES
    }
    return pd.concat(tables, names=["rule"]).unstack()


def model(rule, variant):
    formulas = (f"{name} ~ display" for name in VARIANTS[variant])
    return alba.Model("alba", *formulas, rule=rule, inputs=PATCHES, accuracy_only=True)


def main(arguments=None):
    chosen = parse(__doc__, arguments, comparing.PARTS, repeats=10)
    design = alba.make_design(1100, 8, display=list(designs.BRIGHTNESS))
    design[PATCHES] = [designs.BRIGHTNESS[display] for display in design.display]
    names = [("lose_all", variant) for variant in VARIANTS]
    names += [("win_all", "2nu2iota"), ("lose_one", "2nu2iota")]
    models = {" ".join(name): model(*name) for name in names[: 2 if chosen.quick else None]}
    study = models, GENERATOR, designs.TABLE_5, design
    return comparing.report(chosen, "near_competitor", mean_rts, *study)


if __name__ == "__main__":
    main()
