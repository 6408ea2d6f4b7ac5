"""What the two studies of simulated experiments share: mean rts, and comparing models."""

import numpy as np
import pandas as pd

import alba_jax as alba

PARTS = ("means", "likelihood", "posterior")
_NODES = 4000


def accuracy_and_mean_rts(distribution, t0):
    """Of a batch of shape [condition], whose right response is 0. By integration, not draws."""
    t = np.geomspace(1e-4, 1e7, _NODES)[:, None, None]
    value = np.stack(np.broadcast_arrays(t + t0, np.arange(distribution.n_options)[:, None]), -1)
    masses = np.exp(distribution.log_prob(value)) * t * np.log(t[1] / t[0])
    accuracy, weighted = masses[:, 0].sum(0), masses * (t + t0)
    means = {"mean_rt": weighted.sum((0, 1)), "mean_correct_rt": weighted[:, 0].sum(0) / accuracy}
    return pd.DataFrame({"accuracy": accuracy, **means})


def by_likelihood(models, generator, values, design, repeats):
    """Each model's deviance and BIC above the generator's, summed over an experiment's subjects."""
    experiments = [
        alba.simulate(models[generator], values, design, seed=seed).assign(repeat=seed)
        for seed in range(repeats)
    ]
    trials = pd.concat(experiments, ignore_index=True)
    trials["subject"] += 100 * trials.repeat
    tables = {name: alba.fit(model, trials).table for name, model in models.items()}

    def above_generator(column):
        totals = {k: x[column].groupby(x.subject // 100).sum() for k, x in tables.items()}
        return pd.DataFrame(totals).sub(totals[generator], axis=0)

    deviance, bic = -2 * above_generator("log_likelihood"), above_generator("bic")
    return pd.DataFrame(
        {
            "deviance": deviance.mean(),
            "deviance_se": deviance.sem(),
            "bic": bic.mean(),
            "bic_se": bic.sem(),
            "times_best": bic.eq(bic.min(axis=1), axis=0).sum(),
            "not_converged": {name: (~table.converged).sum() for name, table in tables.items()},
        }
    )


def by_posterior(models, generator, values, design, checkpoint):
    """DIC and LOO, for one simulated experiment."""
    trials = alba.simulate(models[generator], values, design, seed=0)
    posteriors = {
        name: alba.sample(model, trials, checkpoint=checkpoint(name), progress=True)
        for name, model in models.items()
    }
    table = alba.compare(posteriors).set_index("model")
    return table[["dic", "p_dic", "elpd_diff", "elpd_diff_se", "converged"]]


def report(chosen, prefix, means, *study):
    """`study` is the models, the generator's name, its values and the design."""
    parts = {
        "means": means,
        "likelihood": lambda: by_likelihood(*study, 2 if chosen.quick else chosen.repeats),
        "posterior": lambda: by_posterior(*study, chosen.checkpoint),
    }
    results = {}
    for name in chosen.only:
        results[name] = table = parts[name]()
        print(f"\n{name}\n{table.round(3).to_string()}", flush=True)
        table.to_csv(chosen.out / f"{prefix}_{name}.csv")
    return results
