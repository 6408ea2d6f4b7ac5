"""A stopping rule of your own: choose the first option to have beaten two of its rivals."""

import alba_jax as alba

TRUE = {"nu": 1.0, "iota": 2.0, "B": 1.0, "A": 0.8, "t0": 0.25}


def win_two(contests):
    return alba.FirstToFinish(alba.k_of(2, contests.wins, counts=contests.counts))


# That is all. Its density, gradient and simulator follow, and so does everything built on them.
inputs = {"first": 1.5, "second": 1.0, "third": 0.5, "fourth": 0.0}
model = alba.Model("alba", rule=win_two, inputs=list(inputs))
trials = alba.simulate(model, TRUE, alba.make_design(20_000).assign(**inputs), seed=1)
fits = alba.fit(model, trials)
print(fits)

estimates = fits.table.iloc[0]
