"""Whether `compare` finds the rule behind data simulated from the manuscript's Table 3."""

import alba_jax as alba
from bench.report import heading, row
from examples.papers import designs


def run(quick):
    models, trials = designs.table_3(seed=1)
    cap = 50 if quick else None
    table = alba.compare(
        {rule: alba.sample(x, trials, max_draws=cap) for rule, x in models.items()}
    )
    fitted = alba.compare({rule: alba.fit(x, trials) for rule, x in models.items()})
    table = table.merge(fitted[["model", "aic", "bic"]])
    columns = ["elpd_diff", "elpd_diff_se", "p_loo", "waic", "dic", "p_dic", "aic", "bic"]
    heading("Rules compared, on data simulated under Lose-All", "rule", *columns, "converged")
    for _, result in table.iterrows():
        row(result.model, *(f"{result[name]:.1f}" for name in columns), result.converged)
