"""The diffusion model's decision: whichever of two boundaries the evidence reaches first."""

import copy
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from alba_jax.diffusion.draws import draw_passages
from alba_jax.diffusion.means import log_mean_density
from alba_jax.diffusion.passage import Passage
from alba_jax.numerics.batch import Shape, float_type
from alba_jax.numerics.fusion import stored
from alba_jax.numerics.logspace import log, log_sum_exp
from alba_jax.numerics.quadrature import forever
from alba_jax.rules.decisions import Decision

VARIABILITIES = ("sv", "sz", "st0")


class FirstBoundary(Decision):
    """Its time includes the varying part of the non-decision time. See `DDM` for the arguments.

    A variability that is the plain number 0 is left out of the computation.
    """

    static = ("rough",)
    size = 2
    may_never_finish = False
    rough = False  # whether means are taken with a few nodes only
    v: Array
    a: Array
    z: Array
    s: Array
    sv: Array | None = None
    sz: Array | None = None
    st0: Array | None = None

    def __init__(self, **parameters: ArrayLike) -> None:
        absent = [x for x in VARIABILITIES if isinstance(parameters[x], int | float)]
        self.set_parameters(**{k: x for k, x in parameters.items() if k not in absent or x != 0})

    def with_roughness(self, rough: bool) -> Self:
        process = copy.copy(self)
        process.rough = rough
        return process

    def requirements(self) -> dict[str, Array]:
        needs = {
            "v must be finite": jnp.isfinite(self.v),
            "a must be positive": self.a > 0,
            "z (a share of a) must be between 0 and 1": (self.z > 0) & (self.z < 1),
            "s must be positive": self.s > 0,
        }
        for name in VARIABILITIES:
            if (variability := getattr(self, name)) is not None:
                needs[f"{name} must be at least 0"] = variability >= 0
        if self.sz is not None:
            rounding = 4 * jnp.finfo(self.sz.dtype).eps
            fits = self.sz <= widest_sz(self.z) + rounding
            needs["sz (a share of a) must be at most 2 z and 2 (1 - z)"] = fits
        return needs

    def _units(self) -> tuple[Array, Array]:
        """What drifts and times are multiplied by. Traced impossible parameters give NaN."""
        a = self.a
        for holds in self.requirements().values():
            a = jnp.where(holds, a, jnp.nan)
        return a / self.s**2, (self.s / a) ** 2

    def _passage(self, response: Array, t: Array) -> Passage:
        (drift_unit, time_unit), upper = self._units(), response == 1
        drift, distance = self.v * drift_unit, jnp.where(upper, 1 - self.z, self.z)
        if self.sz is not None:
            distance -= self.sz / 2
            distance -= lax.stop_gradient(jnp.minimum(distance, 0))  # which is only rounding
        return Passage(
            drift=stored(jnp.where(upper, drift, -drift)),
            variance=None if self.sv is None else (self.sv * drift_unit) ** 2,
            distance=stored(distance),
            width=self.sz,
            time=stored(t * time_unit),
        )

    def _log_mean(
        self, response: Array, t: Array, duration: Array, weights: tuple[Array, Array] | None = None
    ) -> Array:
        time_unit = self._units()[1]
        passage = self._passage(response, t)._replace(
            duration=duration * time_unit, weights=weights
        )
        return log_mean_density(passage, self.rough) + log(time_unit)

    def log_density(self, t: Array, response: Array) -> Array:
        if self.st0 is None:
            return log_mean_density(self._passage(response, t), self.rough) + log(self._units()[1])
        whole = t > self.st0
        duration = jnp.where(whole, self.st0, t)
        log_share = log(jnp.where(whole, 1, t) / jnp.where(whole, 1, self.st0))
        return self._log_mean(response, t - duration, duration) + log_share

    def log_between(self, start: Array, end: Array, response: Array) -> Array:
        """Log probability of that response between two finite times, with 0 <= start < end."""
        length = end - start
        if self.st0 is None:
            return self._log_mean(response, start, length) + log(length)
        # The chance that the delay carries a passage into the range rises, levels off and falls.
        short = length < self.st0
        ramp = jnp.where(short, length, self.st0)
        top = jnp.where(short, length, 1) / jnp.where(short, self.st0, 1)
        level_from = jnp.where(short, end - self.st0, start)
        level_for = jnp.where(short, self.st0 - length, length - self.st0)
        pieces = [
            (start - self.st0, ramp, 0 * top, top),
            (level_from, level_for, top, top),
            (end - ramp, ramp, top, 0 * top),
        ]
        stacked = [jnp.stack(jnp.broadcast_arrays(*x, top)[:3]) for x in zip(*pieces, strict=True)]
        if self.rough:
            logs, lengths = self._piece(response, *stacked)
        else:  # each gets only as many nodes as it needs
            logs, lengths = lax.map(lambda piece: self._piece(response, *piece), stacked)
        # Summed outside the logs, so that a piece of length 0 keeps its derivative.
        shift = lax.stop_gradient((logs + log(lengths)).max(0))
        return shift + log((lengths * jnp.exp(logs - shift)).sum(0))

    def _piece(
        self, response: Array, start: Array, length: Array, first: Array, last: Array
    ) -> tuple[Array, Array]:
        """The log mean over the part of a weighted range that lies after 0, and its length."""
        empty, clipped = start + length <= 0, start < 0
        hidden = jnp.where(clipped & ~empty, -start, 0)
        first += (last - first) * hidden / jnp.where(hidden > 0, length, 1)
        start, length = jnp.where(empty, 1, start + hidden), jnp.where(empty, 0, length - hidden)
        log_mean = self._log_mean(response, start, length, (first, last))
        return jnp.where(empty, -jnp.inf, log_mean), length

    def log_sf(self, t: Array) -> Array:
        """From the chance of a response so far while that is small, and else of one to come."""
        drift_unit, time_unit = self._units()
        ahead = jnp.where(self.v > 0, 1 - self.z, self.z)
        rate = jnp.maximum(1 / (self.z * (1 - self.z)), jnp.abs(self.v) * drift_unit / ahead)
        early = t * time_unit * rate < 0.5
        start, end = jnp.where(early, 0, t), jnp.where(early, t, t + forever(t.dtype))
        responses = jnp.arange(2).reshape((2,) + (1,) * early.ndim)
        logs = self.log_between(start[None], end[None], responses)
        total = log_sum_exp(logs)
        return jnp.where(early, jnp.log1p(-jnp.exp(jnp.where(early, total, -1))), total)

    def draw(self, key: Array, shape: Shape) -> tuple[Array, Array]:
        dtype, (drift_unit, time_unit) = float_type(self), self._units()
        drift_key, start_key, delay_key, passage_key = jax.random.split(key, 4)
        drift, start = self.v, self.z
        if self.sv is not None:
            drift += self.sv * jax.random.normal(drift_key, shape, dtype)
        if self.sz is not None:
            start += self.sz * (jax.random.uniform(start_key, shape, dtype) - 0.5)
            # Rounding can put a start on a boundary.
            start = jnp.clip(start, jnp.finfo(dtype).eps, 1 - jnp.finfo(dtype).eps)
        drift, start = (jnp.broadcast_to(x, shape) for x in (drift * drift_unit, start))
        time, upper = draw_passages(passage_key, *lax.stop_gradient((drift, start)))
        time /= time_unit
        if self.st0 is not None:
            time += self.st0 * jax.random.uniform(delay_key, shape, dtype)
        return time, upper.astype(int)


def widest_sz(z: Any, xp: Any = jnp) -> Any:
    """The range of starts must lie between the boundaries."""
    return 2 * xp.minimum(z, 1 - z)
