"""The ALBA manuscript's recovery study, with its priors, repeated to judge coverage.

    python -m examples.papers.recovery [--quick] [--out FOLDER] [--only lose_all] [--repeats 20]

Each repeat has 4 simulated subjects, with 200 trials at each of the set sizes 2 to 5. If it is
interrupted, the same command resumes it.
"""

import alba_jax as alba
from examples.papers import designs
from examples.papers.command import parse


def true_values(random, count):
    means = {f"mu_{name}": mean for name, (mean, _) in designs.RECOVERY.items()}
    return designs.recovery_values(random, count) | means


def main(arguments=None):
    chosen, results = parse(__doc__, arguments, designs.RULES, repeats=20), {}
    design, settings = designs.set_size_design([2, 3, 4, 5], 200, subjects=4)
    for rule in chosen.only:
        # The default priors of this group distribution are the manuscript's.
        model = alba.Model("alba", rule=rule, group="truncated_normal", **settings)
        results[rule] = recovery = alba.recover(
            model,
            true_values,
            design,
            method="sample",
            repeats=1 if chosen.quick else chosen.repeats,
            seed=designs.RULES.index(rule),
            checkpoint=chosen.checkpoint(rule),
            progress=True,
        )
        print(f"\n{rule}\n{recovery.table.round(3).to_string()}\n{recovery.summary()}")
        of_group = recovery.estimates.subject.isna()
        for name, chosen_rows in (("subjects' values", ~of_group), ("group means", of_group)):
            for level in (50, 95):
                share, error = recovery.coverage(level, recovery.estimates[chosen_rows])
                print(f"{level}% intervals of {name} cover {share:.1%} +- {error:.1%}", flush=True)
        recovery.estimates.to_csv(chosen.out / f"{rule}.csv", index=False)
        alba.plot(recovery, out=chosen.out / f"{rule}.png")
    return results


if __name__ == "__main__":
    main()
