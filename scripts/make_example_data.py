"""Print the simulated example data that ship with the package.

python scripts/make_example_data.py > alba_jax/data/example.csv
"""

import numpy as np
import pandas as pd

import alba_jax as alba

SUBJECTS = 6
GROUP = {"nu": 1.0, "iota": 1.2, "B[accuracy]": 1.0, "B[speed]": 0.55, "A": 0.9, "t0": 0.25}


def true_parameters() -> pd.DataFrame:
    """Each subject's values lie within about 15% of the group's."""
    random = np.random.default_rng(1)
    values = {name: x * random.lognormal(0, 0.15, SUBJECTS) for name, x in GROUP.items()}
    return pd.DataFrame({"subject": np.arange(SUBJECTS) + 1, **values})


if __name__ == "__main__":
    design = alba.make_design(
        480, SUBJECTS, instruction=["speed", "accuracy"], stimulus=["blue", "green", "red"]
    )
    trials = alba.simulate(alba.Model("alba", "B ~ instruction"), true_parameters(), design, seed=1)
    print(trials.round(3).to_csv(index=False), end="")
