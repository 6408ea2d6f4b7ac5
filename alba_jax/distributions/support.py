"""The values that a trial can take."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from numpyro.distributions import Distribution
from numpyro.distributions.constraints import Constraint

NO_RESPONSE = -1


def is_option(response: Array, options: int) -> Array:
    return (response >= 0) & (response < options) & (response == jnp.floor(response))


def as_value(value: ArrayLike) -> Array:
    value = jnp.asarray(value)
    if value.shape[-1:] != (2,):
        raise ValueError(
            f"A value must have shape [..., 2], holding (rt, response), not {value.shape}. "
            "Build it with jnp.stack([rt, response], axis=-1)."
        )
    return value


def split_value(value: ArrayLike) -> tuple[Array, Array]:
    value = as_value(value)
    return value[..., 0], value[..., 1]


class TrialSupport(Constraint):
    """(rt, response) with rt >= 0 and a response from 0 to `options - 1`; or (inf, -1)."""

    event_dim = 1

    def __init__(self, options: int) -> None:
        self.options = options

    def __call__(self, x: ArrayLike) -> Array:
        rt, response = split_value(x)
        withheld = (rt == jnp.inf) & (response == NO_RESPONSE)
        return ((rt >= 0) & is_option(response, self.options)) | withheld

    def __repr__(self) -> str:
        return f"TrialSupport(options={self.options})"

    def feasible_like(self, prototype: ArrayLike) -> Array:
        return jnp.zeros_like(prototype).at[..., 0].set(1)

    def eq(self, other: object, static: bool = False) -> bool:
        return isinstance(other, TrialSupport) and other.options == self.options

    def tree_flatten(self) -> tuple[Any, ...]:
        return (), ((), {"options": self.options})


class TrialDistribution(Distribution):
    """Any distribution over those values. Its draws have no gradients."""

    pytree_aux_fields: tuple[str, ...] = ("n_options",)
    n_options: int

    @property
    def support(self) -> TrialSupport:
        return TrialSupport(self.n_options)

    @property
    def has_rsample(self) -> bool:
        return False
