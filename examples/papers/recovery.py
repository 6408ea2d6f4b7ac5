"""The ALBA manuscript's recovery study, with its priors, repeated to judge coverage.

    python -m examples.papers.recovery [--quick] [--out FOLDER] [--only lose_all] [--repeats 20]

Each repeat has 4 simulated subjects, with 200 trials at each of the set sizes 2 to 5. If it is
interrupted, the same command resumes it.

The manuscript's priors are centred well above its true values, so its intervals need not cover at
their nominal rates. Each rule has a control, whose priors are the truth. There they must.
"""

import numpy as np
import numpyro.distributions as dist

import alba_jax as alba
from examples.papers import designs
from examples.papers.command import parse

PARTS = [*designs.RULES, *(f"{rule}_control" for rule in designs.RULES)]


def true_values(random, count):
    means = {f"mu_{name}": mean for name, (mean, _) in designs.RECOVERY.items()}
    return designs.recovery_values(random, count) | means


def model(part, settings):
    """The default priors of this group distribution are the manuscript's."""
    rule, priors = part.removesuffix("_control"), {}
    for name, (mean, sd) in designs.RECOVERY.items() if rule != part else ():
        priors[f"mu_{name}"] = dist.TruncatedNormal(mean, sd / 50, low=0)
        priors[f"sd_{name}"] = dist.LogNormal(np.log(sd), 0.02)
    return alba.Model("alba", rule=rule, group="truncated_normal", priors=priors, **settings)


def main(arguments=None):
    chosen, results = parse(__doc__, arguments, PARTS, repeats=20), {}
    design, settings = designs.set_size_design([2, 3, 4, 5], 200, subjects=4)
    for part in chosen.only:
        results[part] = recovery = alba.recover(
            model(part, settings),
            true_values if part in designs.RULES else designs.recovery_values,
            design,
            method="sample",
            repeats=1 if chosen.quick else chosen.repeats,
            seed=PARTS.index(part) % len(designs.RULES),
            checkpoint=chosen.checkpoint(part),
            progress=True,
        )
        print(f"\n{part}\n{recovery.table.round(3).to_string()}\n{recovery.summary()}")
        of_group = recovery.estimates.subject.isna()
        for name, chosen_rows in (("subjects' values", ~of_group), ("group means", of_group)):
            for level in (50, 95) if chosen_rows.any() else ():
                share, error = recovery.coverage(level, recovery.estimates[chosen_rows])
                print(f"{level}% intervals of {name} cover {share:.1%} +- {error:.1%}", flush=True)
        recovery.estimates.to_csv(chosen.out / f"{part}.csv", index=False)
        alba.plot(recovery, out=chosen.out / f"{part}.png")
    return results


if __name__ == "__main__":
    main()
