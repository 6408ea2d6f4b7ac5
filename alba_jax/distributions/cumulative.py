"""Defective CDFs, choice probabilities and quantiles, which have no closed form.

Each set of parameters gets one table of integrals over adapted panels. A CDF or quantile then
needs only a part of one panel, so many trials with the same parameters cost little.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from alba_jax.accumulators.finishing_time import inside_time_axis
from alba_jax.distributions.density import log_density
from alba_jax.distributions.support import is_option
from alba_jax.numerics.batch import cast_floats, float_type, pad_axes, reverse_axes
from alba_jax.numerics.quadrature import PANELS, adapted_edges, panel_rule, point_in_panel
from alba_jax.numerics.roots import root_in_unit_interval
from alba_jax.rules.decisions import Decision, Ending

_TABLES_AT_ONCE = 16


class _Table(NamedTuple):
    edges: Array  # [*batch, edge]
    cdf: Array  # [*batch, option, edge]
    jump: Array  # [*batch, option]: zeros, which carry a derivative; see `_jump_at_onset`

    def jump_for(self, probability: Array, pick: Callable[[Array], Array]) -> Array:
        """For a probability of a time from 0. One that ends far before the jump has none of it."""
        return jnp.where(probability > 1e-3 * pick(self.cdf[..., 1]), pick(self.jump), 0)


@jax.custom_jvp
def _jump_at_onset(decision: Decision, end: Array, responses: Array) -> Array:
    """With B at or near 0, the density starts with a jump, which moves with B. No node sees that
    in the derivative, so it is found as what the first panel misses of a known integral."""
    return 0 * end * responses[:, 0]


@_jump_at_onset.defjvp
def _jump_derivative(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    decision, end, responses = primals
    zeros = _jump_at_onset(*primals)
    if not isinstance(decision, Ending):
        return zeros, zeros
    nodes, weights = panel_rule(0 * end, end)

    def missed(decision: Ending) -> Array:
        log_cdf, log_pdf = decision.log_onset(jnp.append(nodes, end)[None], responses)
        return jnp.exp(log_cdf[:, -1]) - (jnp.exp(log_pdf[:, :-1]) * weights).sum(-1)

    return zeros, jax.jvp(missed, (decision,), tangents[:1])[1]


def _one_table(decision: Decision) -> _Table:
    dtype = float_type(decision)
    responses = jnp.arange(decision.size, dtype=dtype)[:, None]
    decision = reverse_axes(decision.with_ndim(2))
    fixed = lax.stop_gradient(decision)

    def densities(decision: Decision, t: Array) -> Array:
        return jnp.exp(decision.log_density(t.reshape(1, -1), responses)).reshape(-1, *t.shape)

    def survivor(t: Array) -> Array:
        return jnp.where(t > 0, jnp.exp(fixed.log_sf(inside_time_axis(t)[None])[0]), 1)

    edges = adapted_edges(lambda t: densities(fixed, t), survivor, dtype)
    nodes, weights = panel_rule(edges[:-1], edges[1:])
    masses = (densities(decision, nodes) * weights).sum(-1)
    return _Table(
        edges,
        jnp.pad(masses.cumsum(-1), ((0, 0), (1, 0))),
        _jump_at_onset(decision, edges[1], responses),
    )


def _table(decision: Decision) -> _Table:
    shape = decision.shape
    rows = jax.tree.map(
        lambda x: jnp.broadcast_to(x, shape + x.shape[len(shape) :]).reshape(
            -1, *x.shape[len(shape) :]
        ),
        cast_floats(decision, float_type(decision)),
    )
    count = len(jax.tree.leaves(rows)[0])
    # Whole batches only, since a remainder would be compiled a second time.
    at_once = min(count, _TABLES_AT_ONCE)
    rows = jax.tree.map(lambda x: jnp.concatenate([x, x[: -count % at_once]]), rows)
    tables = lax.map(jax.checkpoint(_one_table), rows, batch_size=at_once)
    return jax.tree.map(lambda x: x[:count].reshape(shape + x.shape[1:]), tables)


def _integral(decision: Decision, start: Array, end: Array, response: Array) -> Array:
    """Probability of `response` between two times within one panel."""

    def add_node(total: Array, node: tuple[Array, ...]) -> tuple[Array, None]:
        t, weight = node
        return total + weight * jnp.exp(log_density(decision, t, response)), None

    rule = [jnp.moveaxis(x, -1, 0) for x in panel_rule(start, end)]
    return lax.scan(add_node, jnp.zeros_like(rule[0][0]), tuple(rule))[0]


def _pick(x: Array, index: Array) -> Array:
    return jnp.take_along_axis(x, index[..., None], -1)[..., 0]


@jax.jit
def choice_probs(decision: Decision) -> Array:
    table = _table(decision)
    return table.cdf[..., -1] + table.jump


@jax.jit
def defective_cdf(decision: Decision, t: ArrayLike, response: Array) -> Array:
    shape = jnp.broadcast_shapes(decision.shape, jnp.shape(t), response.shape)
    decision, t = decision.aligned_with(jnp.broadcast_to(t, shape))
    response = pad_axes(response, len(shape))
    valid = is_option(response, decision.size)
    table = _table(decision)
    end = jnp.minimum(inside_time_axis(t), table.edges[..., -1])
    panel = (table.edges[..., 1:-1] <= end[..., None]).sum(-1)
    option = jnp.where(valid, response, 0).astype(panel.dtype)
    before = _pick(table.cdf.reshape(*decision.shape, -1), option * (PANELS + 1) + panel)
    total = before + _integral(decision, _pick(table.edges, panel), end, response)
    total += table.jump_for(total, lambda x: _pick(x, option))
    return jnp.where((t > 0) & valid, total, jnp.where(jnp.isnan(t), jnp.nan, 0))


@jax.jit
def quantiles(decision: Decision, probs: Array) -> Array:
    """Decision times [*batch, option, prob], each conditional on its response."""
    decision = cast_floats(decision, float_type(decision))
    table = _table(decision)
    decision = decision.with_own_axes(2)
    edges, cdf = table.edges[..., None, None, :], table.cdf[..., None, :]
    response = jnp.arange(decision.size)[:, None]

    interior = (probs > 0) & (probs < 1)
    levels = jnp.where(interior, probs, 0.5).astype(cdf.dtype)
    target = cdf[..., -1] * levels - table.jump[..., None] * (1 - levels)
    panel = (cdf[..., 1:-1] < target[..., None]).sum(-1)
    start, end = _pick(edges, panel), _pick(edges, panel + 1)
    wanted = target - _pick(cdf, panel)
    fixed, fixed_wanted = lax.stop_gradient((decision, wanted))

    def excess_and_slope(share: Array) -> tuple[Array, Array]:
        t, stretch = point_in_panel(start, end, share)
        excess = _integral(fixed, start, t, response) - fixed_wanted
        return excess, jnp.exp(log_density(fixed, t, response)) * stretch

    share = root_in_unit_interval(excess_and_slope, jnp.full_like(start, 0.5))
    t, _ = point_in_panel(start, end, share)
    # One more Newton step, from the root, carries the root's first derivatives.
    occurs = cdf[..., -1] > 0
    density = jnp.where(occurs, jnp.exp(log_density(fixed, t, response)), 1)
    t -= (_integral(decision, start, t, response) - wanted) / density
    ends = jnp.where(probs == 0, 0, jnp.where(probs == 1, jnp.inf, jnp.nan))
    return jnp.where(occurs, jnp.where(interior, t, ends.astype(t.dtype)), jnp.nan)
