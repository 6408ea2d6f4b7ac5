"""Draw the manual's picture, from the simulated example data."""

from pathlib import Path

import alba_jax as alba

if __name__ == "__main__":
    fits = alba.fit(alba.Model("alba", "B ~ instruction"), alba.example_trials())
    alba.plot(fits, "cdf").savefig(Path(__file__).parents[1] / "docs/pictures/cdf.png", dpi=130)
