"""The result of a landscape: how often, and by how much, one model passes for another."""

import dataclasses
import functools
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from alba_jax.inference.results.draws import INTERVAL
from alba_jax.numerics.batch import Floats

Criterion = Literal["log_likelihood", "aic", "bic"]

CRITERIA = get_args(Criterion)
FAILED, TIED = "(a fit failed)", "(tied)"
_TIE = 1e-3
_QUANTILES = {"median" if x == 0.5 else f"{100 * x:g}%": x for x in INTERVAL}


@dataclasses.dataclass(frozen=True, eq=False)
class Landscape:
    """docs/studies.md describes the columns.

    Attributes:
        fits: A row for each model's fit to each data set of each generator.
        truths: For each generator, its true values, with a row a data set.
    """

    fits: pd.DataFrame
    truths: dict[str, pd.DataFrame]
    criterion: Criterion

    @property
    def names(self) -> list[str]:
        return list(self.truths)

    @functools.cached_property
    def _merits(self) -> Floats:
        """[generator, data set, model]: higher for a better fit, and NaN for one that failed."""
        sign, kinds = 1 if self.criterion == "log_likelihood" else -1, len(self.names)
        merits = sign * self.fits[self.criterion].where(~self.fits.failed)
        return merits.to_numpy().reshape(kinds, -1, kinds)

    def advantages(self, generator: str, rival: str) -> Floats:
        """For each data set, how much better its own generator fits; NaN if either fit failed."""
        own, other = self.names.index(generator), self.names.index(rival)
        return self._merits[own, :, own] - self._merits[own, :, other]

    @functools.cached_property
    def differences(self) -> pd.DataFrame:
        """The distribution of the advantages, with a row for each generator and rival."""
        rows = []
        for generator in self.names:
            for rival in (name for name in self.names if name != generator):
                values = pd.Series(self.advantages(generator, rival))
                row = {"generator": generator, "rival": rival, "n": len(values)}
                row |= {"failed": values.isna().sum(), "mean": values.mean()}
                row["mean_se"] = values.sem()
                rows.append(row | {name: values.quantile(x) for name, x in _QUANTILES.items()})
        return pd.DataFrame(rows)

    @functools.cached_property
    def confusion(self) -> pd.DataFrame:
        """How often each model fits best, with a 95% interval (Clopper and Pearson's)."""
        merits, outcomes = self._merits, [*self.names, TIED, FAILED]
        ranked = np.sort(merits)
        best = np.where(
            ranked[..., -1] - ranked[..., -2] < _TIE, len(self.names), merits.argmax(-1)
        )
        best[np.isnan(merits).any(-1)] = len(self.names) + 1
        count = np.concatenate([np.bincount(row, minlength=len(outcomes)) for row in best])
        index = pd.MultiIndex.from_product([self.names, outcomes], names=["generator", "best"])
        total = best.shape[1]
        return index.to_frame(index=False).assign(
            count=count,
            share=count / total,
            low=np.where(count > 0, betaincinv(np.maximum(count, 1), total - count + 1, 0.025), 0),
            high=np.where(
                count < total, betaincinv(count + 1, np.maximum(total - count, 1), 0.975), 1
            ),
        )

    def summary(self) -> str:
        """What was fitted, and how many fits failed."""
        failed = self.fits[self.fits.failed].groupby(["generator", "model"], observed=True).size()
        lines = [f"{len(self.fits):,} fits, judged by {self.criterion}. Failed: {failed.sum():,}."]
        pairs = zip(failed.index, failed, strict=True)
        lines += [f"  {n:,} of {model} to data from {source}" for (source, model), n in pairs]
        return "\n".join(lines)

    def __repr__(self) -> str:
        tables = self.confusion.round(4), self.differences.round(2)
        return "\n".join([*(x.to_string(index=False) for x in tables), self.summary()])
