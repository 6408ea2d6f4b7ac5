"""The designs and estimates of the ALBA manuscript (van Ravenzwaaij, Brown, Marley, Heathcote).

Its tables' b is the gap between the start points and the threshold, which is our B.
"""

import numpy as np
import pandas as pd
from scipy.stats import truncnorm

import alba_jax as alba

RULES = ("win_all", "lose_all", "lose_one")
# The recovery study's group means and sds.
RECOVERY = {"nu": (1.5, 0.5), "iota": (2, 0.5), "B": (1, 0.5), "A": (1, 0.5), "t0": (0.5, 0.1)}
# Table 3: five subjects' estimates under Lose-All, by set size.
TABLE_3 = pd.DataFrame(
    [
        [1, 1.40, 1.47, 0.27, 0.07, 0.08, 0.23, 1.73, 1.58, 1.32, 0.12, 1.43],
        [2, 1.25, 1.53, 0.23, 0.06, 0.08, 0.55, 1.73, 1.55, 1.26, 0.13, 1.93],
        [3, 1.67, 1.51, 0.15, 0.05, 0.12, 0.31, 1.84, 1.55, 1.25, 0.08, 1.26],
        [4, 1.30, 1.52, 0.18, 0.06, 0.10, 0.34, 1.79, 1.56, 1.32, 0.09, 2.16],
        [5, 1.85, 1.44, 0.27, 0.09, 0.09, 0.25, 1.78, 1.64, 1.52, 0.26, 2.40],
    ],
    columns=["subject", "nu", *(f"{x}[{n}]" for x in "BA" for n in (3, 5, 7, 9)), "t0", "iota"],
)
# Table 5: eight subjects' estimates under Lose-All, for patches of these brightnesses.
TABLE_5 = pd.DataFrame(
    [
        [1, 0.77, 1.17, 0.26, 0.84, 0.60, 0.71, 1.31],
        [2, 0.89, 1.37, 0.26, 1.16, 0.63, 0.16, 0.87],
        [3, 0.87, 0.75, 0.01, 0.72, 0.62, 0.55, 1.67],
        [4, 1.06, 1.29, 0.05, 4.39, 0.47, 0.31, 1.31],
        [5, 1.00, 1.94, 0.37, 1.18, 0.58, 0.22, 0.66],
        [6, 1.02, 1.77, 0.51, 1.85, 0.63, 0.71, 1.30],
        [7, 1.11, 1.43, 0.56, 2.32, 0.55, 0.16, 1.44],
        [8, 0.80, 1.23, 0.14, 0.97, 0.58, 0.10, 0.78],
    ],
    columns=["subject", "nu[easy]", "nu[hard]", "B", "A", "t0", "iota[easy]", "iota[hard]"],
)
BRIGHTNESS = {"easy": [8, 5, 3, 3], "hard": [8, 7, 2, 2]}


def set_size_design(sizes, trials, subjects):
    """Option 1 is the target. Returns the design, and the arguments that a model needs for it."""
    design = alba.make_design(trials * len(sizes), subjects, set_size=sizes)
    options = list(range(1, max(sizes) + 1))
    inputs = {f"s{n}": np.where(n <= design.set_size, float(n == 1), np.nan) for n in options}
    return design.assign(stimulus=1, **inputs), {"inputs": list(inputs), "options": options}


def recovery_values(random, count):
    return {
        name: truncnorm.rvs(-mean / sd, np.inf, mean, sd, count, random_state=random)
        for name, (mean, sd) in RECOVERY.items()
    }


def recovery(rule, seed, **settings):
    """A model, and 800 trials for each of 4 subjects."""
    design, arguments = set_size_design([2, 3, 4, 5], 200, subjects=4)
    values = recovery_values(np.random.default_rng(seed), 4)
    model = alba.Model("alba", rule=rule, **arguments, **settings)
    parameters = pd.DataFrame({"subject": range(1, 5), **values})
    return model, alba.simulate(model, parameters, design, seed=seed)


def table_3(seed):
    """A model for each rule, and trials simulated from Table 3."""
    design, arguments = set_size_design([3, 5, 7, 9], 144, subjects=5)
    formulas = "B ~ C(set_size)", "A ~ C(set_size)"
    models = {rule: alba.Model("alba", *formulas, rule=rule, **arguments) for rule in RULES}
    return models, alba.simulate(models["lose_all"], TABLE_3, design, seed=seed)
