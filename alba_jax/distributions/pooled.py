"""Responses of which only a class is recorded, such as correct or error."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from alba_jax.distributions.base import DecisionDistribution
from alba_jax.distributions.support import split_value
from alba_jax.numerics.batch import Shape, pad_axes
from alba_jax.numerics.logspace import log_sum_exp
from alba_jax.rules.decisions import Decision


class _Classes(Decision):
    static = ("count",)

    def __init__(self, model: Decision, classes: Array, count: int) -> None:
        ndim = max(model.ndim, classes.ndim - 1)
        self.model, self.classes = model.with_ndim(ndim), pad_axes(classes, ndim + 1)
        self.count = count

    @property
    def ndim(self) -> int:
        return self.classes.ndim - 1

    @property
    def size(self) -> int:
        return self.count

    @property
    def may_never_finish(self) -> bool:
        return self.model.may_never_finish

    def requirements(self) -> dict[str, Array]:
        known = (self.classes >= 0) & (self.classes < self.count)
        return self.model.requirements() | {f"classes must be from 0 to {self.count - 1}": known}

    def log_density(self, t: Array, response: Array) -> Array:
        """An axis for the responses goes before the trials, so they share their accumulators."""
        model = jax.tree.map(lambda x: jnp.expand_dims(x, x.ndim - self.ndim), self.model)
        each = jnp.arange(len(self.classes), dtype=t.dtype).reshape((-1,) + (1,) * self.ndim)
        return log_sum_exp(model.log_density(t[None], each), self.classes == response)

    def log_sf(self, t: Array) -> Array:
        return self.model.log_sf(t)

    def draw(self, key: Array, shape: Shape) -> tuple[Array, Array]:
        t, option = self.model.draw(key, shape)
        chosen = option[..., None] == jnp.arange(self.classes.shape[-1])
        return t, jnp.where(chosen, self.classes, 0).sum(-1)


class Pooled(DecisionDistribution):
    """The response is the class of the option chosen, and its density is the sum of theirs.

    Args:
        base: The distribution of the options.
        classes: Each option's class, of shape [..., N]: 0 for correct and 1 for errors, say.
        n_classes: How many there are.
    """

    pytree_data_fields = ("base", "classes")
    pytree_aux_fields = ("n_classes",)

    def __init__(
        self,
        base: DecisionDistribution,
        classes: ArrayLike,
        n_classes: int = 2,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.base, self.classes, self.n_classes = base, jnp.asarray(classes, jnp.int32), n_classes
        if self.classes.shape[-1:] != (base.n_options,):
            raise ValueError(
                f"classes must have shape [..., {base.n_options}], not {self.classes.shape}."
            )
        super().__init__(base.t0, None, validate_args)

    def decision(self) -> Decision:
        return _Classes(self.base.decision(), self.classes, self.n_classes)

    def _members(self) -> Array:
        """[..., class, option]."""
        return self.classes[..., None, :] == jnp.arange(self.n_classes)[:, None]

    def cdf(self, value: ArrayLike) -> Array:
        rt, response = split_value(value)
        ndim = max(rt.ndim, len(self.batch_shape))
        each = jnp.arange(self.base.n_options, dtype=rt.dtype).reshape((-1,) + (1,) * ndim)
        by_option = self.base.cdf(jnp.stack(jnp.broadcast_arrays(rt, each), -1))
        chosen = self.classes == response[..., None]
        return jnp.where(chosen, jnp.moveaxis(by_option, 0, -1), 0).sum(-1)

    def choice_probs(self) -> Array:
        return jnp.where(self._members(), self.base.choice_probs()[..., None, :], 0).sum(-1)

    def _log_bin_probs(self, edges: Array, rough: bool) -> Array:
        classes = pad_axes(self.classes[..., None], edges.ndim)
        inner = jnp.take_along_axis(edges, classes, -2)
        logs, members = jnp.broadcast_arrays(
            self.base._log_bin_probs(inner, rough)[..., None, :, :], self._members()[..., None]
        )
        return log_sum_exp(jnp.moveaxis(logs, -2, 0), jnp.moveaxis(members, -2, 0))
