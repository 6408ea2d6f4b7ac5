"""`sample` on its defaults, for three seeds, judged by ArviZ's diagnostics."""

import time

import alba_jax as alba
from bench.fits import MODEL
from bench.real_fits import RAFIEI, RATINGS
from bench.report import SHARED, heading, row
from examples.papers import designs


def real(name, model):
    return lambda _: (model, alba.read_trials(SHARED / "data" / f"{name}.csv"))


SIMULATED = {
    f"recovery design, {rule}": lambda seed, rule=rule: designs.recovery(rule, seed)
    for rule in designs.RULES
}
REAL = {
    "forstmann2008, LBA": real("forstmann2008", MODEL),
    **{
        f"krajbich2011, {rule}": real("krajbich2011", alba.Model("alba", rule=rule, inputs=RATINGS))
        for rule in designs.RULES
    },
    "rafiei2024, win_all": real("rafiei2024", alba.Model("alba", *RAFIEI)),
}


def measure(model, trials, seed):
    import arviz_stats

    start = time.process_time()
    posterior = alba.sample(model, trials, seed=seed)
    seconds = time.process_time() - start
    r_hat = max(float(x.max()) for x in arviz_stats.rhat(posterior).data_vars.values())
    ess = min(float(x.min()) for x in arviz_stats.ess(posterior).data_vars.values())
    diverging = posterior.sample_stats.diverging
    return f"{seconds:.0f}", diverging.size, f"{r_hat:.4f}", f"{ess:.0f}", int(diverging.sum())


def report(name, case):
    results = [measure(*case(seed), seed) for seed in (1, 2, 3)]
    row(name, *(", ".join(map(str, figures)) for figures in zip(*results, strict=True)))


def run(quick):
    columns = ("CPU s", "draws", "largest R-hat", "least ESS", "divergences")
    heading("Convergence on defaults, for seeds 1, 2 and 3", "data", *columns)
    cases = SIMULATED | (REAL if (SHARED / "data").is_dir() else {})
    for name in list(cases)[: 1 if quick else None]:
        report(name, cases[name])
