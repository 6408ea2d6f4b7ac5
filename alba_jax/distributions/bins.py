"""The probability of a response between two times, to a set relative error however small it is.

Each bin is cut into a few pieces, and all pieces are integrated side by side. Each goes from its
start to its end in panels, which shrink until they pass their checks; as a rule, one panel does.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from alba_jax.accumulators.finishing_time import inside_time_axis
from alba_jax.numerics.batch import cast_floats, float_type
from alba_jax.numerics.fusion import kept_apart, stored
from alba_jax.numerics.logspace import exp, log, log_sum_exp
from alba_jax.numerics.quadrature import forever, panel_error, panel_rule, point_in_panel
from alba_jax.numerics.tiles import trials_last
from alba_jax.rules.decisions import Decision, Ending

# Further cuts lie beyond the first and last edge, by these powers of the ratio of the two.
_EARLY_CUTS, _LATE_CUTS = (-0.8, -0.35), (0.5, 1.4)
_ENDS = ((1, 0), -jnp.inf), ((0, 1), jnp.inf)
_ROUGH_ORDER = 4
_USUAL_TIME = 0.5  # s, in place of an edge where there is none
_TOLERANCE = {"float64": 1e-9, "float32": 1e-4}
_MOST_PANELS = 200
_SHRINKAGE = 0.4


@jax.jit(static_argnames="rough")
def log_bin_probs(decision: Decision, edges: Array, rough: bool) -> Array:
    """Between successive `edges[*batch, option, edge]`. If `rough`, one short panel must do."""
    dtype, rows = float_type((decision, edges)), edges.shape[:-1]
    edges = jnp.where(edges <= 0, 0, jnp.where(edges == jnp.inf, forever(dtype), edges))
    edges = edges.astype(dtype).reshape(-1, edges.shape[-1]).T
    knots = _merged(edges, _cuts(edges))
    start, end = knots[:-1], knots[1:]
    inside = (start[:, None] >= edges[:-1]) & (start[:, None] < edges[1:])

    def for_each_piece(x: Array) -> Array:
        """With axes for the nodes and the responses."""
        own = x.shape[len(rows) :]
        if set(x.shape[: len(rows)]) == {1}:
            return x.reshape(1, 1, 1, *own)
        return jnp.broadcast_to(x, (len(start), *rows, *own)).reshape(-1, 1, 1, *own)

    decision = cast_floats(decision.with_ndim(len(rows) - 1).with_own_axes(1), dtype)
    options = jnp.arange(rows[-1], dtype=dtype)
    response = jnp.broadcast_to(options, (len(start), *rows)).ravel()
    decision = trials_last(jax.tree.map(for_each_piece, decision))
    pieces = _Pieces(start.ravel(), end.ravel(), response, inside)
    if rough:
        nodes, weights = (trials_last(x) for x in panel_rule(*pieces[:2], _ROUGH_ORDER))
        logs = decision.log_density(inside_time_axis(nodes)[None], response[None, None])
        logs = log_sum_exp(kept_apart(logs[0]), weights)
    else:
        leaves, structure = jax.tree.flatten(decision)
        logs = _log_integrals((structure, rows[-1]), pieces, leaves)
    logs = log_sum_exp(logs.reshape(len(start), 1, -1), inside)
    return jnp.where(jnp.isnan(edges).any(0), jnp.nan, logs).T.reshape(*rows, -1)


def _merged(first: Array, second: Array) -> Array:
    """`first`, which rises along axis 0, with `second` put in place. A sort is far slower."""
    for new in second:
        below, above = (jnp.pad(first, [ends, (0, 0)], constant_values=x) for ends, x in _ENDS)
        first = stored(jnp.where(new < below, below, jnp.where(new > above, above, new)))
    return first


def _cuts(edges: Array) -> Array:
    inner = (edges > edges[0]) & (edges < edges[-1])
    first = jnp.where(inner, edges, jnp.inf).min(0)
    first = jnp.where(first < jnp.inf, first, jnp.minimum(edges[-1], edges[0] + _USUAL_TIME))
    last = jnp.where(inner, edges, first).max(0)
    ratio = jnp.where(last > first, jnp.clip(last / first, 1.3, 10), 3)
    cuts = [first * ratio**x for x in _EARLY_CUTS] + [last * ratio**x for x in _LATE_CUTS]
    return jnp.clip(jnp.stack(cuts), edges[0], edges[-1])


class _Pieces(NamedTuple):
    start: Array
    end: Array
    response: Array
    inside: Array  # [piece, bin, row]; the others have pieces and rows on one axis

    def largest_in_bin(self, x: Array) -> Array:
        by_bin = jnp.where(self.inside, x.reshape(len(self.inside), 1, -1), -jnp.inf).max(0)
        return jnp.where(self.inside, by_bin, -jnp.inf).max(1).ravel()


class _Panel(NamedTuple):
    log_mass: Array
    error: Array  # relative to the mass
    unseen: Array  # how far the densities' sum misses the survivor's fall, beyond rounding
    log_ends: Array  # the density there


def _panel(decision: Decision, options: int, low: Array, high: Array, response: Array) -> _Panel:
    nodes, weights = (stored(x.T) for x in panel_rule(low, high))
    t = stored(inside_time_axis(jnp.concatenate([nodes, low[None], high[None]])))
    each = jnp.arange(options, dtype=t.dtype)[:, None, None]
    every_log = kept_apart(decision.log_density(t[None], each))
    logs = stored(jnp.where(each == response, every_log, 0).sum(0))

    shift = lax.stop_gradient(logs[:-2].max(0))
    shift = jnp.where(shift == -jnp.inf, 0, shift)
    terms = exp(logs[:-2] - shift) * weights
    mass = terms.sum(0)
    some = jnp.where(mass == 0, 1, mass)
    log_mass = jnp.where(mass == 0, -jnp.inf, shift + log(some))
    error = panel_error(lax.stop_gradient(terms / some).T)

    if isinstance(decision, Ending):
        # With B at or near 0, the density starts with a jump, which moves with B. No node sees
        # that in the derivative, so it is found as what the panel misses of a known integral.
        unit = lax.stop_gradient(shift + log(some))
        onset = (x[0] for x in decision.log_onset(t[None], response[None, None]))
        cdf, pdf = (exp(jnp.minimum(x - unit, 40)) for x in onset)
        missed = jnp.where(low == 0, cdf[-1] - (pdf[:-2] * weights).sum(0), 0)
        log_mass += jnp.clip(missed, -1, 1)
        error += jnp.abs(missed)

    before, after = exp(lax.stop_gradient(decision).log_sf(t[None])[0, -2:])
    fall = jnp.where(low > 0, before, 1) - after
    total = (exp(lax.stop_gradient(every_log[:, :-2])) * weights).sum((0, 1))
    unseen = jnp.abs(total - fall) - 10 * _TOLERANCE[t.dtype.name] * fall
    return _Panel(log_mass, error, unseen - 1000 * jnp.finfo(t.dtype).eps, logs[-2:])


class _March(NamedTuple):
    low: Array  # the start of the next panel
    share: Array  # its length, as a share of what is left
    log_total: Array
    log_scale: Array  # about that of the whole bin
    log_ends: Array
    slopes: dict[int, Array]  # of `log_total`, by each leaf that moves
    panels: Array


def _march(static: Any, pieces: _Pieces, leaves: list[Array], moving: list[int]) -> _March:
    (structure, options), (start, end, response, _) = static, pieces
    tolerance, eps = _TOLERANCE[start.dtype.name], jnp.finfo(start.dtype).eps
    moved = {i: jnp.broadcast_to(leaves[i], (*leaves[i].shape[:-1], len(start))) for i in moving}

    def step(state: _March) -> _March:
        low, share, going = state.low, state.share, state.low < end
        last = state.panels == _MOST_PANELS
        high = jnp.where((share >= 1) | last, end, point_in_panel(low, end, share)[0])

        def evaluate(moved: dict[int, Array]) -> tuple[Array, _Panel]:
            decision = structure.unflatten([moved.get(i, x) for i, x in enumerate(leaves)])
            panel = _panel(decision, options, low, high, response)
            return panel.log_mass, panel

        log_mass, pull_back, panel = jax.vjp(evaluate, moved, has_aux=True)
        log_mass = jnp.where(going, log_mass, -jnp.inf)
        scale = pieces.largest_in_bin(jnp.maximum(state.log_scale, log_mass))
        allowed = tolerance * jnp.maximum(1, -scale)
        error = panel.error * exp(log_mass - scale)
        failed = (error > allowed) | (panel.unseen > 0)
        taken = going & (~failed | last | (high - low < 100 * eps * high))

        # The last panel takes all that is left. If that loses half the digits, the bin is NaN.
        lost = last & (jnp.fmax(error, panel.unseen) > jnp.sqrt(allowed))
        log_mass = jnp.where(taken, jnp.where(lost, jnp.nan, log_mass), -jnp.inf)
        log_total = log_sum_exp(jnp.stack([state.log_total, log_mass]))
        unit = jnp.where(log_total == -jnp.inf, 0, log_total)
        kept, added = exp(state.log_total - unit), exp(log_mass - unit)
        (new,) = pull_back(added)
        reached = jnp.stack([low == start, taken & (high == end)]) & going
        return _March(
            low=jnp.where(taken, high, low),
            share=jnp.where(taken, 2 * share / (1 - share), _SHRINKAGE * share).clip(0, 1),
            log_total=log_total,
            log_scale=scale,
            log_ends=jnp.where(reached, panel.log_ends, state.log_ends),
            slopes={i: kept * x + jnp.where(added > 0, new[i], 0) for i, x in state.slopes.items()},
            panels=state.panels + 1,
        )

    none = jnp.full_like(start, -jnp.inf)
    slopes = jax.tree.map(jnp.zeros_like, moved)
    first = _March(
        start, jnp.ones_like(start), none, none, jnp.stack([none, none]), slopes, jnp.array(1)
    )
    return lax.while_loop(lambda state: (state.low < end).any(), step, first)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _log_integrals(static: Any, pieces: _Pieces, leaves: list[Array]) -> Array:
    return _march(static, pieces, leaves, []).log_total


def _derivative(static: Any, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """Each panel's derivatives are summed as it is taken, so the loop is never run backwards."""
    (pieces, leaves), (by_pieces, by_leaves) = primals, tangents
    moving = [i for i, x in enumerate(by_leaves) if not isinstance(x, SymbolicZero)]
    end = _march(static, pieces, leaves, moving)
    change, some = jnp.zeros_like(end.log_total), end.log_total > -jnp.inf
    for i, slopes in end.slopes.items():
        change += (slopes * by_leaves[i]).reshape(-1, len(change)).sum(0)
    rates = exp(jnp.where(some, end.log_ends - end.log_total, -jnp.inf))
    for sign, rate, tangent in zip((-1, 1), rates, by_pieces, strict=False):
        if not isinstance(tangent, SymbolicZero):
            change += sign * rate * tangent
    return end.log_total, change


_log_integrals.defjvp(_derivative, symbolic_zeros=True)
