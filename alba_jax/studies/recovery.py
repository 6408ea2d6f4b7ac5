"""The result of a recovery study."""

import dataclasses
import functools

import numpy as np
import pandas as pd

from alba_jax.model.model import Model


@dataclasses.dataclass(frozen=True, eq=False)
class Recovery:
    """docs/studies.md describes the columns.

    Attributes:
        estimates: A row for each parameter of each data set, with its true value.
    """

    model: Model
    method: str
    estimates: pd.DataFrame

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """A row a parameter: its bias, error, correlation and coverage."""
        groups = self.estimates.groupby("parameter", observed=True)
        return pd.DataFrame([{"parameter": name, **self._row(rows)} for name, rows in groups])

    def coverage(self, level: int, rows: pd.DataFrame | None = None) -> tuple[float, float]:
        """The share of these estimates whose 50% or 95% interval holds the truth, and its error.

        An estimate with no interval counts as a miss.
        """
        rows = self.estimates if rows is None else rows
        covered = (rows[f"low_{level}"] <= rows.true) & (rows.true <= rows[f"high_{level}"])
        return self._mean(covered, rows)

    def _mean(self, values: pd.Series, rows: pd.DataFrame) -> tuple[float, float]:
        """With its Monte Carlo error. Estimates from one fit, or one posterior, err together."""
        together = [rows.repeat, rows.subject] if self.method == "fit" else rows.repeat
        sums = (values - values.mean()).groupby(together).sum().to_numpy(float)
        if len(sums) < 2:
            return values.mean(), np.nan
        return values.mean(), np.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / len(values)

    def _row(self, rows: pd.DataFrame) -> dict[str, float]:
        good = rows[rows.converged]
        error = good.estimate - good.true
        varies = min(good.true.nunique(), good.estimate.nunique()) > 1
        row = {"n": len(rows), "not_converged": len(rows) - len(good)}
        row["no_interval"] = int(rows.low_95.isna().sum())
        return {
            **row,
            **dict(zip(("bias", "bias_se"), self._mean(error, good), strict=True)),
            "rmse": np.sqrt((error**2).mean()),
            "median_error": error.abs().median() if len(good) else np.nan,
            "correlation": good.true.corr(good.estimate) if varies else np.nan,
            **dict(zip(("coverage_50", "coverage_50_se"), self.coverage(50, rows), strict=True)),
            **dict(zip(("coverage_95", "coverage_95_se"), self.coverage(95, rows), strict=True)),
        }

    def summary(self) -> str:
        """A few lines on what was done, and on whatever needs a second look."""
        by_fit = self.method == "fit"
        fits = self.estimates.groupby(["repeat", "subject"] if by_fit else "repeat").converged.all()
        lines = [
            f"Converged: {fits.sum():,} of {len(fits):,} {'fits' if by_fit else 'posteriors'}."
        ]
        if not fits.all():
            lines.append("Bias, error and correlation are of those. Coverage is of all.")
        if missing := self.table.no_interval.sum():
            lines.append(
                f"{missing:,} estimates have no interval, being on a bound or not converged. They "
                "count as misses."
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        shown = ["parameter", "bias", "rmse", "correlation", "coverage_50", "coverage_95"]
        table = self.table[shown].round(3).to_string(index=False)
        return f"{self.model!r}\n{table}\n{self.summary()}"
