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

    @property
    def bends(self) -> Array:
        return jnp.isfinite(self.lower) | jnp.isfinite(self.upper)

    def apply(self, value: Any) -> Array:
        below, above = self._room(value)
        return jnp.where(self.bends, jnp.log(below / above), value)

    def slope(self, value: Any) -> Array:
        below, above = self._room(value)
        width = self.upper - self.lower
        return jnp.where(jnp.isinf(width), 1, width) / (below * above)

    def steepening(self, linked: Any) -> Array:
        """The direction, 1 or -1, in which `invert` grows steeper; 0 where it is straight."""
        has_lower, has_upper = jnp.isfinite(self.lower), jnp.isfinite(self.upper)
        return jnp.where(has_lower & has_upper, -jnp.sign(linked), 1 * has_lower - has_upper)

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
    `knee` away. So a bound that the posterior keeps clear of does not bend it.

    `ceiling` can lower the upper bounds of some entries, as a function of the others' values.
    """

    lower: Any
    upper: Any
    centre: Any
    knee: Any
    ceiling: Any = None

    def row(self, index: Any) -> "Box":
        return Box._make([*(x[index] for x in self[:4]), self.ceiling])

    def unclipped(self, position: Any) -> Any:
        return self.centre + self.knee * position

    def _under_ceiling(self, value: Any) -> "Box":
        if self.ceiling is None:
            return self
        return self._replace(upper=jnp.minimum(self.upper, self.ceiling(value)), ceiling=None)

    def _settled(self, position: Any) -> "Box":
        return self._under_ceiling(None if self.ceiling is None else self._value(position))

    def _room(self, unclipped: Any) -> tuple[Array, Array]:
        # Far enough to have no effect, and finite so that derivatives are too.
        below, above = (unclipped - self.lower) / self.knee, (self.upper - unclipped) / self.knee
        return jnp.minimum(below, 1e4), jnp.minimum(above, 1e4)

    def value(self, position: Any) -> Array:
        return self._settled(position)._value(position)

    def _value(self, position: Any) -> Array:
        unclipped = self.unclipped(position)
        below, above = self._room(unclipped)
        rounding = jax.nn.softplus(jnp.where(below < 0, below, -below)) - jax.nn.softplus(
            jnp.where(above < 0, above, -above)
        )
        clipped = jnp.where(below < 0, self.lower, jnp.where(above < 0, self.upper, unclipped))
        return clipped + self.knee * rounding

    def position(self, value: Any) -> Array:
        below, above = self._under_ceiling(value)._room(value)
        return (value - self.centre) / self.knee + jnp.log(jnp.expm1(-below) / jnp.expm1(-above))

    def log_slope(self, position: Any) -> Array:
        box = self._settled(position)
        below, above = box._room(box.unclipped(position))
        unit = -box.knee * jnp.expm1((box.lower - box.upper) / box.knee)
        return jax.nn.log_sigmoid(below) + jax.nn.log_sigmoid(above) + jnp.log(unit)


class _InBox(constraints.Constraint):
    """Values whose links lie in a box."""

    event_dim = 1

    def __init__(self, links: Links, box: Box) -> None:
        self.links, self.box = links, box

    def __call__(self, x: Array) -> Array:
        linked = self.links.apply(x)
        return ((linked >= self.box.lower) & (linked <= self.box.upper)).all(-1)

    def feasible_like(self, prototype: Array) -> Array:
        return biject_to(self)(jnp.zeros_like(prototype))

    def tree_flatten(self) -> tuple[Any, ...]:
        return (self.links, self.box), (("links", "box"), {})


class _IntoBox(Transform):
    domain = constraints.real_vector

    def __init__(self, codomain: _InBox) -> None:
        self._codomain = codomain

    @property
    def codomain(self) -> _InBox:
        return self._codomain

    def __call__(self, x: Array) -> Array:
        return self.codomain.links.invert(self.codomain.box.value(x))

    def _inverse(self, y: Array) -> Array:
        # NumPyro can start from a draw of the prior, which may lie beyond the box.
        box, linked = self.codomain.box, self.codomain.links.apply(y)
        box = box._under_ceiling(linked)
        return jnp.where(linked < box.upper, box.position(jnp.minimum(linked, box.upper)), 0)

    def log_abs_det_jacobian(self, x: Array, y: Array, intermediates: Any = None) -> Array:
        return (self.codomain.box.log_slope(x) - jnp.log(self.codomain.links.slope(y))).sum(-1)

    def tree_flatten(self) -> tuple[Any, ...]:
        return (self._codomain,), (("_codomain",), {})


biject_to.register(_InBox, _IntoBox)


class Linked(Distribution):
    """Vectors whose linked values follow `base`.

    `box` tells inference where to look for the linked values. It may end early where the
    likelihood is 0 beyond it; the density is not renormalised for that, and draws ignore it.
    """

    pytree_data_fields = ("base", "links", "box")

    def __init__(self, base: Distribution, links: Links, box: Box) -> None:
        self.base, self.links, self.box = base, links, box
        super().__init__(base.batch_shape, base.event_shape, validate_args=False)

    @property
    def support(self) -> _InBox:
        return _InBox(self.links, self.box)

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        return self.links.invert(self.base.sample(key, sample_shape))

    def log_prob(self, value: Array) -> Array:
        log_slope = jnp.log(self.links.slope(value)).sum(-1)
        return self.base.log_prob(self.links.apply(value)) + log_slope
