"""Scalar objectives for `jax.grad` and Optax."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpyro.distributions import Distribution

from alba_jax.distributions.base import QUANTILES, DecisionDistribution
from alba_jax.distributions.observed import Observed
from alba_jax.distributions.support import NO_RESPONSE, split_value
from alba_jax.numerics.batch import as_float


def nll(distribution: Distribution, value: ArrayLike, *, where: ArrayLike | None = None) -> Array:
    """Negative log likelihood, summed over the trials `value[..., 2]` = (rt, response).

    It is inf if any trial is impossible, as when `t0` is not below its rt. Trials where `where` is
    False are left out, so data sets of unequal length can be padded with anything.
    """
    log_prob = distribution.log_prob(value)
    return -jnp.sum(log_prob if where is None else jnp.where(where, log_prob, 0))


class Bins(NamedTuple):
    """Trials as counts between quantiles. Each array leads with [..., 1], in place of the trials.

    Attributes:
        edges: [..., 1, response, quantile], with inf for a quantile that is not used.
        counts: [..., 1, response, bin].
        withheld: Trials with no response. None, if there are none, saves their probability.
    """

    edges: Array
    counts: Array
    withheld: Array | None


def quantile_bins(
    value: ArrayLike,
    n_options: int,
    probs: Sequence[float] = QUANTILES,
    *,
    where: ArrayLike | None = None,
) -> Bins:
    """Summarise `value[..., trials, 2]` for `qmp`, once and for all.

    A response gets all the quantiles if it has enough trials to expect one in every bin, which is
    10 by default. With fewer, it gets the median; and with only one trial, just its count. A trial
    that lies on an edge counts half on each side.
    """
    shares = np.diff([0, *probs, 1])
    if len(shares) < 2 or (shares <= 0).any():
        raise ValueError(f"probs must rise from above 0 to below 1, not {probs}.")
    rt, response = split_value(value)
    if not rt.ndim:
        raise ValueError("A value for qmp must have shape [..., trials, 2].")
    real = jnp.broadcast_to(True if where is None else where, rt.shape)
    return _bins(as_float(rt), response, real, n_options, tuple(probs), round(1 / shares.min(), 6))


@jax.jit(static_argnums=(3, 4, 5))
def _bins(
    rt: Array, response: Array, real: Array, options: int, probs: tuple[float, ...], enough: float
) -> Bins:
    answered = real & (rt != jnp.inf)
    given = answered[..., None, :] & (response[..., None, :] == jnp.arange(options)[:, None])
    rts = jnp.sort(jnp.where(given, rt[..., None, :], jnp.inf))
    total = given.sum(-1, keepdims=True).astype(rt.dtype)
    levels = jnp.where(total >= enough, np.array(probs, rt.dtype), 0.5)
    # Rounded, so that a quantile that should be one trial's rt is exactly that.
    place = jnp.round((total * levels - 0.5) * 1000) / 1000
    low, high = (jnp.take_along_axis(rts, f(place).astype(int), -1) for f in (jnp.floor, jnp.ceil))
    used = (total >= enough) | ((total >= 2) & (jnp.arange(len(probs)) == 0))
    edges = jnp.where(used, low + (place % 1) * (high - low), jnp.inf)

    rts, limits = rts[..., None, :], edges[..., None]
    below = ((rts < limits).sum(-1) + (rts <= limits).sum(-1)).astype(rt.dtype) / 2
    counts = jnp.diff(jnp.where(used, below, total), prepend=0 * total, append=total)
    # A trial that is in no bin must not vanish.
    lost = (answered & ~(given.any(-2) & (rt >= 0))).any(-1, keepdims=True)
    withheld = jnp.where(lost, jnp.nan, (real & ~answered).sum(-1, keepdims=True).astype(rt.dtype))
    return Bins(edges[..., None, :, :], counts[..., None, :, :], withheld)


def qmp(
    distribution: DecisionDistribution | Observed,
    value: ArrayLike | Bins,
    probs: Sequence[float] = QUANTILES,
    *,
    where: ArrayLike | None = None,
    rough: bool = False,
) -> Array:
    """Quantile maximum probability (Heathcote, Brown and Mewhort, 2002), as a loss.

    It is minus the sum, over the bins between each response's quantiles, of the number of trials
    there times the log of the bin's probability. See `quantile_bins` for responses with few trials.

    Args:
        distribution: With the same parameters for all trials along axis -2 of `value`.
        value: The trials of each condition, as [..., trials, 2]; or their `quantile_bins`.
        probs: Which quantiles.
        where: As in `nll`.
        rough: As in the distribution's `log_bin_probs`.
    """
    if distribution.batch_shape[-1:] not in ((), (1,)):
        raise ValueError(
            f"qmp pools trials that share their parameters, but the batch has shape "
            f"{distribution.batch_shape}. For values [conditions, trials, 2], give it the shape "
            "[conditions, 1]."
        )
    if not isinstance(value, Bins):
        value = quantile_bins(value, distribution.n_options, probs, where=where)
    log_probs = distribution.log_bin_probs(value.edges, rough=rough)
    terms = [(value.counts, log_probs)]
    if value.withheld is not None:
        never = np.array([np.inf, NO_RESPONSE], log_probs.dtype)
        terms.append((value.withheld, distribution.log_prob(never)))
    return -jnp.stack([jnp.sum(n * jnp.where(n > 0, logs, 0)) for n, logs in terms]).sum()
