"""Whether the posterior is right: simulation-based calibration, and the two samplers together."""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import chisquare

import alba_jax as alba
from alba_jax.inference.results.draws import named_draws
from bench.report import heading, row

GROUPS = ("independent", "correlated", "truncated_normal")
RANKS = 20
# Narrower than the defaults, which allow response times that no experiment would wait for.
LINKED = {"mu_B": "Normal(-0.3, 0.3)", "mu_A": "Normal(-0.5, 0.3)", "mu_t0": "Normal(-1.4, 0.2)"}
NATURAL = {
    "mu_B": "TruncatedNormal(0.8, 0.2, low=0.3)",
    "mu_A": "TruncatedNormal(0.5, 0.3, low=0)",
    "mu_t0": "Gamma(25, 100)",
    "sd_t0": "Gamma(4, 60)",
}


def small_model(group):
    priors = {"mu_v[match]": "Normal(2.5, 0.4)", "mu_v[mismatch]": "Normal(1.2, 0.4)"}
    priors |= {f"sd_{name}": "Gamma(4, 16)" for name in ("v", "B", "A", "t0")}
    priors |= NATURAL if group == "truncated_normal" else LINKED
    return alba.Model("lba", "v ~ match", group=group, priors=priors, options=["left", "right"])


def small_design():
    return alba.make_design(32, subjects=3, stimulus=["left", "right"])


def ranks(group, replicates):
    """Where each true value stands among 19 draws of its posterior; a row a replicate."""
    model, rows = small_model(group), []
    prior = alba.sample_prior(model, small_design(), draws=replicates, seed=0)
    truths, data = named_draws(prior.prior.dataset), alba.predict(prior, draws=replicates)
    for replicate in range(replicates):
        with warnings.catch_warnings(action="ignore", category=alba.ConvergenceWarning):
            posterior = alba.sample(
                model, data.loc[replicate], seed=replicate, chains=2, max_draws=50
            )
        rows.append({})
        for name, draws in named_draws(posterior.posterior.dataset).items():
            # The first subject stands for all, since their ranks are not independent.
            thinned = draws.values.reshape(100, -1)[5::5, 0]
            if not name.startswith("group_"):
                rows[-1][name] = (thinned < truths[name].values[0, replicate].flat[0]).sum()
    return pd.DataFrame(rows)


def disagreement(first, second):
    """Differences of two posteriors' means and sds, in units of their Monte Carlo error."""
    import arviz_stats

    scores = []
    for statistic, function in (("mean", "mean"), ("sd", "std")):
        a, b = (getattr(x.posterior.dataset, function)(["chain", "draw"]) for x in (first, second))
        errors = (arviz_stats.mcse(x, method=statistic).dataset for x in (first, second))
        z = (a - b) / sum(error**2 for error in errors) ** 0.5
        scores += [x.values.ravel() for name, x in z.items() if not name.startswith("group_")]
    return np.concatenate(scores)


def run(quick):
    replicates = 10 if quick else 100
    columns = ("parameters", "p of uniform ranks: least", "median", "in 50% interval", "in 90%")
    heading(f"Calibration: {replicates} simulated data sets of 3 subjects", "group", *columns)
    for group in GROUPS[: 1 if quick else None]:
        table = ranks(group, replicates)
        p = table.apply(lambda x: chisquare(np.bincount(x // 2, minlength=RANKS // 2)).pvalue)
        cover = (f"{table.isin(range(n, RANKS - n)).mean(axis=None):.1%}" for n in (5, 1))
        row(group, table.shape[1], f"{p.min():.3f}", f"{p.median():.2f}", *cover)

    columns = ("means and sds", "root mean square z", "largest", "DE converged")
    heading("NUTS beside differential evolution, on the first of those", "group", *columns)
    for group in GROUPS[: 1 if quick else None]:
        model = small_model(group)
        trials = alba.predict(alba.sample_prior(model, small_design(), draws=replicates)).loc[0]
        nuts, evolution = (alba.sample(model, trials, method=method) for method in ("nuts", "de"))
        z = disagreement(nuts, evolution)
        sizes = f"{np.sqrt((z**2).mean()):.2f}", f"{np.abs(z).max():.1f}"
        row(group, len(z), *sizes, "yes" if evolution.attrs["converged"] else "no")
