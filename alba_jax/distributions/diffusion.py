"""The diffusion decision model."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from alba_jax.accumulators.finishing_time import inside_time_axis
from alba_jax.distributions.base import DecisionDistribution
from alba_jax.distributions.support import is_option, split_value
from alba_jax.numerics.batch import pad_axes
from alba_jax.numerics.tiles import map_trials
from alba_jax.rules.boundaries import FirstBoundary


class DDM(DecisionDistribution):
    """Noisy evidence drifts between two boundaries. Response 1 is the upper one, and 0 the lower.

    Every argument has one value a trial. A variability that is left at 0 costs nothing.

    Args:
        v: Mean drift towards the upper boundary.
        a: Distance between the boundaries.
        t0: The least non-decision time.
        z: Mean start, as a share of `a` above the lower boundary.
        sv: Between-trial standard deviation of drift.
        sz: Width of the uniform range of starts, as a share of `a`.
        st0: Width of the uniform range of non-decision times, which starts at `t0`.
        s: Standard deviation of the noise in one second.
    """

    pytree_data_fields = ("process",)

    def __init__(
        self,
        v: ArrayLike,
        a: ArrayLike,
        t0: ArrayLike,
        z: ArrayLike = 0.5,
        sv: ArrayLike = 0.0,
        sz: ArrayLike = 0.0,
        st0: ArrayLike = 0.0,
        s: ArrayLike = 1.0,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.process = FirstBoundary(v=v, a=a, z=z, sv=sv, sz=sz, st0=st0, s=s)
        super().__init__(t0, None, validate_args)

    def decision(self) -> FirstBoundary:
        return self.process

    def cdf(self, value: ArrayLike) -> Array:
        rt, response = split_value(value)
        return jnp.exp(_log_between(self.process, 0.0, rt - self.t0, response))

    def choice_probs(self) -> Array:
        process = self.process.with_own_axes(1)
        probs = jnp.exp(_log_between(process, 0.0, jnp.inf, jnp.arange(2)))
        return jnp.broadcast_to(probs, (*self.batch_shape, 2))

    def _log_bin_probs(self, edges: Array, rough: bool) -> Array:
        process = self.process.with_own_axes(2).with_roughness(rough)
        edges = edges - self.t0[..., None, None]
        return _log_between(process, edges[..., :-1], edges[..., 1:], jnp.arange(2)[:, None])


@jax.jit
def _log_between(process: FirstBoundary, start: Array, end: Array, response: Array) -> Array:
    shape = jnp.broadcast_shapes(process.shape, start.shape, end.shape, response.shape)
    process, end = process.with_ndim(len(shape)).aligned_with(end)
    start, response = (pad_axes(x, len(shape)).astype(end.dtype) for x in (start, response))
    start, last = jnp.where(start > 0, start, 0), inside_time_axis(end)
    possible = (end > 0) & (last > start)
    arguments = process, jnp.where(possible, start, 0), jnp.where(possible, last, 1), response
    log_value = map_trials(FirstBoundary.log_between, arguments, shape)
    otherwise = jnp.where(jnp.isnan(end), jnp.nan, -jnp.inf)
    return jnp.where(possible & is_option(response, 2), log_value, otherwise)
