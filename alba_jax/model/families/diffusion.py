"""The diffusion model's family."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from alba_jax.distributions.diffusion import DDM
from alba_jax.model.families.family import DURATION, POSITIVE, SCALE, Family, Hints, Parameter
from alba_jax.numerics.batch import Floats
from alba_jax.rules.boundaries import VARIABILITIES

_SHARE = POSITIVE._replace(highest=1, in_evidence_units=False)
_PARAMETERS = {
    "v": Parameter(typical=0.0, spread=2.0),
    "a": POSITIVE._replace(open=True, typical=1.5, spread=1.5),
    "z": _SHARE._replace(open=True, default=0.5, typical=0.5, spread=0.125),
    "t0": DURATION,
    "sv": POSITIVE._replace(default=0.0, typical=0.7, spread=0.7),
    "sz": _SHARE._replace(default=0.0, typical=0.2, spread=0.16),
    "st0": DURATION._replace(default=0.0, typical=0.12, spread=0.12),
    "s": SCALE,
}
# Ranges of the share of the fastest response that is decision time; and of the sizes of sv, sz, st0
# and the evidence, beside their usual ones.
_REGIONS = (
    [(0.1, 0.4), (0.7, 1.3), (0.7, 1.3), (0.7, 1.3), (1, 1)],  # typical
    [(0.1, 0.4), (1, 2), (4, 4.9), (0.5, 2), (3, 5)],  # nearly ballistic: the noise hardly counts
    [(0.1, 0.5), (0.2, 0.6), (0.2, 0.6), (1.5, 3), (1, 1)],  # t0 spreads the times
    [(0.4, 0.9), (0.2, 3), (0.2, 3.5), (0.2, 3), (1, 1)],  # a slow onset
)


@dataclasses.dataclass(frozen=True)
class DiffusionFamily(Family):
    """A cell's inputs are 1 for the response at the upper boundary, and 0 for the other."""

    upper: str | None
    absent: frozenset[str] = frozenset()
    scale = "s"
    two_boundaries = True

    @property
    def own_parameters(self) -> dict[str, Parameter]:
        return {name: x._replace(per_option=False) for name, x in _PARAMETERS.items()}

    def settings(self) -> dict[str, Any]:
        return {} if self.upper is None else {"upper": self.upper}

    def without(self, zeros: frozenset[str]) -> Family:
        return dataclasses.replace(self, absent=zeros & set(VARIABILITIES))

    def distribution(
        self, values: dict[str, Array], options: int, inputs: Any, available: Any
    ) -> DDM:
        given: dict[str, Any] = {k: values[k][..., 0] for k in _PARAMETERS if k not in self.absent}
        upright, v, z = inputs[..., 1] > 0, given["v"], given["z"]
        given |= {"v": jnp.where(upright, v, -v), "z": jnp.where(upright, z, 1 - z)}
        return DDM(**given, validate_args=False)

    def guess(self, hints: Hints) -> dict[str, Floats]:
        deciding_share, sv, sz, st0, size = hints.within(_REGIONS)
        t0 = hints.fastest * (1 - deciding_share)
        # Without drift, the median decision takes 0.19 a**2.
        a = np.sqrt(6 * (hints.median - t0))
        ones = np.ones_like(a)
        evidence = {"v": size * 1.5 / a, "a": size * a, "sv": size * sv / a, "s": ones}
        return evidence | {
            "z": ones / 2,
            "sz": 0.2 * sz,
            "t0": t0,
            "st0": 0.3 * hints.fastest * st0,
        }
