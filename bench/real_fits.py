"""Fits of the ALBA to real data."""

import alba_jax as alba
from bench.report import SHARED, heading, row, timed

RAFIEI = ("B ~ instruction", "nu ~ difficulty")
RATINGS = ["rating_1", "rating_2", "rating_3"]


def run(quick):
    if quick or not (SHARED / "data").is_dir():
        return
    columns = ("rule", "s, with compiling", "converged", "most gained by 50 more starts")
    heading("The ALBA on real data", "data", *columns)
    for name, formulas, inputs in (("krajbich2011", (), RATINGS), ("rafiei2024", RAFIEI, None)):
        trials = alba.read_trials(SHARED / "data" / f"{name}.csv")
        for rule in ("win_all", "lose_all", "lose_one"):
            model = alba.Model("alba", *formulas, rule=rule, inputs=inputs)
            seconds, fits = timed(alba.fit, model, trials)
            more = alba.fit(model, trials, starts=50, seed=1)
            gain = (more.table.log_likelihood - fits.table.log_likelihood).max()
            converged = f"{fits.table.converged.sum()} of {len(fits.table)}"
            row(name, rule, f"{seconds:.1f}", converged, f"{gain:.0e}")
