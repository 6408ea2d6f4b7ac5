"""Vectors whose entries each have their own bounds, which may be infinite."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.distributions import Distribution, constraints
from numpyro.distributions.transforms import Transform, biject_to

from alba_jax.numerics.batch import Shape


class Links(NamedTuple):
    """From bounds to the real line: a log for one bound, a logit for two, and else no change."""

    lower: Any
    upper: Any

    def _room(self, value: Any) -> tuple[Array, Array]:
        return (
            jnp.where(jnp.isinf(self.lower), 1, value - self.lower),
            jnp.where(jnp.isinf(self.upper), 1, self.upper - value),
        )

    def apply(self, value: Any) -> Array:
        below, above = self._room(value)
        unbounded = jnp.isinf(self.lower) & jnp.isinf(self.upper)
        return jnp.where(unbounded, value, jnp.log(below / above))

    def slope(self, value: Any) -> Array:
        below, above = self._room(value)
        width = self.upper - self.lower
        return jnp.where(jnp.isinf(width), 1, width) / (below * above)

    def invert(self, linked: Any) -> Array:
        has_lower, has_upper = jnp.isfinite(self.lower), jnp.isfinite(self.upper)
        lower, upper = jnp.where(has_lower, self.lower, 0), jnp.where(has_upper, self.upper, 0)
        distance = jnp.exp(jnp.where(has_lower == has_upper, 0, (has_lower * 2 - 1) * linked))
        return jnp.select(
            [has_lower & has_upper, has_lower, has_upper],
            [lower + (upper - lower) * jax.nn.sigmoid(linked), lower + distance, upper - distance],
            linked,
        )


class Box(NamedTuple):
    """Coordinates for values within bounds.

    A value is `centre + knee * x` far from its bounds, and nears one exponentially from about a
    `knee` away. The LBA's parameters trade off along straight lines, which a log would bend.
    """

    lower: Any
    upper: Any
    centre: Any
    knee: Any

    def _room(self, unclipped: Any) -> tuple[Array, Array]:
        # Far enough to have no effect, and finite so that derivatives are too.
        below, above = (unclipped - self.lower) / self.knee, (self.upper - unclipped) / self.knee
        return jnp.minimum(below, 1e4), jnp.minimum(above, 1e4)

    def value(self, position: Any) -> Array:
        unclipped = self.centre + self.knee * position
        below, above = self._room(unclipped)
        rounding = jax.nn.softplus(jnp.where(below < 0, below, -below)) - jax.nn.softplus(
            jnp.where(above < 0, above, -above)
        )
        clipped = jnp.where(below < 0, self.lower, jnp.where(above < 0, self.upper, unclipped))
        return clipped + self.knee * rounding

    def position(self, value: Any) -> Array:
        below, above = self._room(value)
        return (value - self.centre) / self.knee + jnp.log(jnp.expm1(-below) / jnp.expm1(-above))

    def log_slope(self, position: Any) -> Array:
        below, above = self._room(self.centre + self.knee * position)
        unit = -self.knee * jnp.expm1((self.lower - self.upper) / self.knee)
        return jax.nn.log_sigmoid(below) + jax.nn.log_sigmoid(above) + jnp.log(unit)


class _InBox(constraints.Constraint):
    event_dim = 1

    def __init__(self, box: Box) -> None:
        self.box = box

    def __call__(self, x: Array) -> Array:
        return ((x >= self.box.lower) & (x <= self.box.upper)).all(-1)

    def feasible_like(self, prototype: Array) -> Array:
        return self.box.value(jnp.zeros_like(prototype))

    def tree_flatten(self) -> tuple[Any, ...]:
        return (self.box,), (("box",), {})


class _IntoBox(Transform):
    domain = constraints.real_vector

    def __init__(self, box: Box) -> None:
        self.box = box

    @property
    def codomain(self) -> _InBox:
        return _InBox(self.box)

    def __call__(self, x: Array) -> Array:
        return self.box.value(x)

    def _inverse(self, y: Array) -> Array:
        return self.box.position(y)

    def log_abs_det_jacobian(self, x: Array, y: Array, intermediates: Any = None) -> Array:
        return self.box.log_slope(x).sum(-1)

    tree_flatten = _InBox.tree_flatten


biject_to.register(_InBox, lambda constraint: _IntoBox(constraint.box))


class Linked(Distribution):
    """Vectors whose linked values follow `base`.

    `box` tells inference where to look. It may be narrower than the links' bounds where the
    likelihood is 0 beyond it; the density is not renormalised for that, and draws ignore it.
    """

    pytree_data_fields = ("base", "links", "box")

    def __init__(self, base: Distribution, links: Links, box: Box) -> None:
        self.base, self.links, self.box = base, links, box
        super().__init__(base.batch_shape, base.event_shape, validate_args=False)

    @property
    def support(self) -> _InBox:
        return _InBox(self.box)

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        return self.links.invert(self.base.sample(key, sample_shape))

    def log_prob(self, value: Array) -> Array:
        log_slope = jnp.log(self.links.slope(value)).sum(-1)
        return self.base.log_prob(self.links.apply(value)) + log_slope
