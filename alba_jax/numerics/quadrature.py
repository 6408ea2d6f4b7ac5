"""Integrals over time, from 0 to infinity, by Gauss-Legendre panels.

Within a panel the nodes are spaced in x / (1 + x), where x = sqrt(t). A density that rises as 1 / x
towards 0, or falls as 1 / x**3 or 1 / x**4, is then smooth and finite.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from alba_jax.numerics.legendre import gauss_rule

PANELS = 40
_ORDER = 12
_ROOTS = 2 * gauss_rule(_ORDER)[0] - 1
# Turn a panel's weighted values into its two highest Legendre coefficients.
_HIGHEST = np.polynomial.legendre.legvander(_ROOTS, _ORDER - 1)[:, -2:] * (2 * _ORDER - 1)


def forever(dtype: DTypeLike) -> float:
    """A time at which every law has reached its limit, and nothing has yet overflowed."""
    return 1e60 if dtype == jnp.float64 else 1e15


def point_in_panel(start: Array, end: Array, share: ArrayLike) -> tuple[Array, Array]:
    """The time at `share` of the way through a panel, and its derivative by `share`."""
    first, last = (jnp.where(t > 0, jnp.sqrt(jnp.where(t > 0, t, 1)), t) for t in (start, end))
    at_start, at_end = 1 / (1 + first), 1 / (1 + last)
    weight_of_start, weight_of_end = at_start * (1 - share), at_end * share
    total = weight_of_start + weight_of_end
    root = (first * weight_of_start + last * weight_of_end) / total
    return root * root, 2 * root * ((last - first) * (at_start / total) * (at_end / total))


def panel_rule(start: Array, end: Array, order: int = _ORDER) -> tuple[Array, Array]:
    """Nodes and weights for the integral from `start` to `end`, along a new last axis."""
    shares, weights = (x.astype(start.dtype) for x in gauss_rule(order))
    nodes, stretch = point_in_panel(start[..., None], end[..., None], shares)
    return nodes, stretch * weights


def panel_error(terms: Array) -> Array:
    """Of the sum of a panel's weighted values, by their two highest Legendre coefficients."""
    roughness = jnp.abs((terms[..., None] * _HIGHEST.astype(terms.dtype)).sum(-2)).sum(-1)
    # The rule is exact to twice the degree of those coefficients.
    root = jnp.sqrt(jnp.minimum(1, roughness / (terms.sum(-1) + jnp.finfo(terms.dtype).tiny)))
    return roughness * root * jnp.sqrt(root)


def adapted_edges(
    densities: Callable[[Array], Array], survivor: Callable[[Array], Array], dtype: DTypeLike
) -> Array:
    """Edges of panels that resolve `densities(t)[k, ...]`, whose sum is the fall of `survivor`.

    The worst panel is halved, again and again. A panel is judged in two ways: against the exact
    fall of the survivor, so that no peak can hide between nodes; and by each density's highest
    Legendre coefficients, relative to its own total, so that rare ones are resolved too.
    """

    def assess(edges: Array) -> tuple[Array, Array, Array]:
        nodes, weights = panel_rule(edges[:-1], edges[1:])
        terms = densities(nodes) * weights
        masses = terms.sum(-1)
        return masses.T, panel_error(terms).T, jnp.abs(masses.sum(0) + jnp.diff(survivor(edges)))

    def halve_worst(count: Array, panels: tuple[Array, ...]) -> tuple[Array, ...]:
        starts, ends, masses, errors, missed = panels
        relative = (errors / (masses.sum(0) + tiny)).max(-1)
        worst = jnp.argmax(jnp.maximum(relative, missed - 20 * jnp.finfo(dtype).eps))
        middle, _ = point_in_panel(starts[worst], ends[worst], 0.5)
        edges = jnp.stack([starts[worst], middle, ends[worst]])
        halves = (edges[:-1], edges[1:], *assess(edges))
        rows = jnp.stack([worst, count])
        return tuple(old.at[rows].set(new) for old, new in zip(panels, halves, strict=True))

    tiny = jnp.finfo(dtype).tiny
    starts = jnp.zeros(PANELS, dtype)
    ends = starts.at[0].set(forever(dtype))
    by_density = jnp.zeros((PANELS, len(densities(jnp.ones((1, 1), dtype)))), dtype)
    panels = lax.fori_loop(1, PANELS, halve_worst, (starts, ends, by_density, by_density, starts))
    return jnp.append(jnp.sort(panels[0]), forever(dtype))
