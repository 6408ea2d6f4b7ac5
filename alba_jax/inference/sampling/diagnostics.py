"""Convergence, by the rank-normalised R-hat and bulk ESS of Vehtari et al. (2021)."""

from typing import Any, NamedTuple

import numpy as np
from numpyro import diagnostics
from scipy.special import ndtri
from scipy.stats import rankdata

from alba_jax.numerics.batch import Floats

_NUMBERS_AT_ONCE = 2**20
# Estimators of the ESS differ a little, and ArviZ's should meet the target too.
_ESS_MARGIN = 1.05


class Draws(NamedTuple):
    """Everything leads with [chain, draw]. `values` has the layout of `target.flat_draw`."""

    values: Any
    stats: dict[str, Any]

    @property
    def divergences(self) -> int:
        return int(np.sum(self.stats.get("diverging", 0)))


class Targets(NamedTuple):
    r_hat: float
    ess: float
    divergent: float = 0.001  # share of the draws


class Verdict(NamedTuple):
    """The worst R-hat and ESS, each with its parameter's position."""

    r_hat: float
    r_hat_at: int
    ess: float
    ess_at: int
    divergent: float

    def missed(self, targets: Targets, ess_margin: float = 1.0) -> list[str]:
        met = {
            "R-hat": self.r_hat < targets.r_hat,
            "ESS": self.ess > targets.ess * ess_margin,
            "divergences": self.divergent < targets.divergent,
        }
        return [name for name, holds in met.items() if not holds]

    def enough(self, targets: Targets) -> bool:
        return not self.missed(targets, _ESS_MARGIN)


def judge(draws: Draws) -> Verdict:
    r_hat, ess = r_hat_and_ess(draws.values)
    r_hat, ess = np.nan_to_num(r_hat, nan=np.inf, posinf=np.inf), np.nan_to_num(ess)
    divergent = draws.divergences / draws.values[..., 0].size
    return Verdict(r_hat.max(), int(r_hat.argmax()), ess.min(), int(ess.argmin()), divergent)


def r_hat_and_ess(values: Floats) -> tuple[Floats, Floats]:
    """For each parameter of [chain, draw, parameter]."""
    half, width = values.shape[1] // 2, max(1, _NUMBERS_AT_ONCE // values[..., 0].size)
    r_hat, ess = [], []
    for start in range(0, values.shape[-1], width):
        some = values[..., start : start + width]
        halves = np.concatenate([some[:, :half], some[:, -half:]])
        bulk = _normal_scores(halves)
        tails = _normal_scores(np.abs(halves - np.median(halves, (0, 1))))
        with np.errstate(all="ignore"):
            r_hat.append(np.maximum(*map(diagnostics.gelman_rubin, (bulk, tails))))
            size = bulk[..., 0].size
            # Chains that alternate can have any ESS at all, even a negative one.
            per_draw = 1 / diagnostics.effective_sample_size(bulk)
            ess.append(1 / np.maximum(per_draw, 1 / (size * np.log10(size))))
    return np.concatenate(r_hat), np.concatenate(ess)


def _normal_scores(values: Floats) -> Floats:
    ranks = rankdata(values.reshape(-1, values.shape[-1]).T, axis=1).T
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(values.shape)
