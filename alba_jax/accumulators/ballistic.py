"""The linear ballistic accumulator."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from alba_jax.accumulators.ballistic_logs import ballistic_logs
from alba_jax.accumulators.drift_laws import POSITIVE_LAWS, DriftLaw
from alba_jax.accumulators.finishing_time import FinishingTime, Logs, threshold_requirements
from alba_jax.numerics.batch import Shape, float_type
from alba_jax.numerics.normal import excess_over_cut

DRIFTS = ("truncated_normal", "normal", *POSITIVE_LAWS)


def check_drift(drift: str) -> None:
    if drift not in DRIFTS:
        raise ValueError(f"Unknown drift {drift!r}. Choose from: {', '.join(DRIFTS)}.")


class Ballistic(FinishingTime):
    """The time at which evidence that rises in a straight line reaches its threshold.

    It starts uniformly in [0, A], and the threshold is at A + B.

    Args:
        v: Mean of the drift rate, before any truncation.
        B: Gap between the top of the start-point range and the threshold, at least 0.
        A: Width of the start-point range, at least 0. `A + B` must be positive.
        sv: Between-trial standard deviation of the drift rate.
        drift: "truncated_normal" keeps drifts above 0. Under "normal", an accumulator with a
            negative drift never finishes. "lognormal", "gamma" and "frechet" need `v` above 0; the
            last has shape `1 + v / sv`, in place of that standard deviation.
    """

    static = ("drift",)
    v: Array
    B: Array
    A: Array
    sv: Array

    def __init__(
        self,
        v: ArrayLike,
        B: ArrayLike,
        A: ArrayLike,
        sv: ArrayLike = 1.0,
        drift: str = "truncated_normal",
    ) -> None:
        check_drift(drift)
        self.drift = drift
        self.set_parameters(v=v, B=B, A=A, sv=sv)

    @property
    def may_never_finish(self) -> bool:
        return self.drift == "normal"

    def requirements(self) -> dict[str, Array]:
        needs = {
            "v must be finite": jnp.isfinite(self.v),
            **threshold_requirements(self.B, self.A),
            "sv must be positive": self.sv > 0,
        }
        if law := POSITIVE_LAWS.get(self.drift):
            needs[f"v must be positive under {self.drift} drifts"] = self.v > 0
            needs[f"sv must be at least {law.least_variation:g} v under {self.drift} drifts"] = (
                self.sv >= law.least_variation * self.v
            )
        return needs

    def _checked_sv(self) -> Array:
        """Traced parameters cannot raise, so impossible ones give NaN, not a plausible number."""
        return jnp.where((self.B >= 0) & (self.A >= 0) & (self.sv > 0), self.sv, jnp.nan)

    def _positive_law(self) -> DriftLaw:
        law, variation = POSITIVE_LAWS[self.drift], self._checked_sv() / self.v
        return law(jnp.where(variation >= law.least_variation, variation, jnp.nan))

    def logs(self, t: Array) -> Logs:
        per_sv, per_time = 1 / self._checked_sv(), 1 / t
        if self.drift in POSITIVE_LAWS:
            gap, width = jnp.broadcast_arrays(
                *(x / self.v * per_time for x in (self.B, self.A)), per_sv
            )[:2]
            return self._positive_law().logs(gap, width, per_time)
        gap, width = self.B * per_sv * per_time, self.A * per_sv * per_time
        return ballistic_logs(self.drift != "normal", -self.v / self.sv, gap, width, per_time)

    def draw(self, key: Array, shape: Shape) -> Array:
        dtype, sv = float_type(self), self._checked_sv()
        start_key, drift_key = jax.random.split(key)
        distance = self.B + self.A * (1 - jax.random.uniform(start_key, shape, dtype))
        if self.drift in POSITIVE_LAWS:
            return distance / (self.v * self._positive_law().draw(drift_key, shape))
        if self.drift == "normal":
            rate = self.v + sv * jax.random.normal(drift_key, shape, dtype)
            return jnp.where(rate <= 0, jnp.inf, distance / rate)
        share = jax.random.uniform(drift_key, shape, dtype, minval=jnp.finfo(dtype).eps / 2)
        return distance / (sv * excess_over_cut((-self.v / sv).astype(dtype), share))
