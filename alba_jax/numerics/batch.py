"""Trees of arrays that share their leading axes."""

import abc
from typing import Any, ClassVar, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Shape = tuple[int, ...]
Tree = TypeVar("Tree")


class Batch(metaclass=abc.ABCMeta):  # noqa: B024 (its subclasses have abstract methods)
    """A pytree whose arrays all lead with the same batch axes.

    Each array has every batch axis, of length 1 where its value is shared, and may have axes of
    its own after them (a group's members). So one `jax.tree.map` moves or slices a batch axis of
    a whole tree. Attributes are never changed after `__init__`; those named in `static` are not
    arrays.
    """

    static: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node_class(cls)

    def tree_flatten(self) -> tuple[list[Any], tuple[Any, ...]]:
        fixed = {name: getattr(self, name) for name in self.static}
        names = sorted(vars(self).keys() - fixed.keys())
        return [getattr(self, name) for name in names], (tuple(names), tuple(fixed.items()))

    @classmethod
    def tree_unflatten(cls, structure: tuple[Any, ...], children: list[Any]) -> Self:
        names, fixed = structure
        batch = object.__new__(cls)
        vars(batch).update(fixed, **dict(zip(names, children, strict=True)))
        return batch

    @property
    def ndim(self) -> int:
        """Number of batch axes."""
        return jax.tree.leaves(self)[0].ndim

    @property
    def shape(self) -> Shape:
        """Lengths of the batch axes."""
        return jnp.broadcast_shapes(*(x.shape[: self.ndim] for x in jax.tree.leaves(self)))

    def requirements(self) -> dict[str, Array]:
        """What the parameters must satisfy, in words, and where they do."""
        return {}

    def set_parameters(self, **parameters: ArrayLike) -> None:
        """Store parameters as floating-point arrays of one rank."""
        arrays = {name: as_float(x) for name, x in parameters.items()}
        try:
            ndim = len(jnp.broadcast_shapes(*(x.shape for x in arrays.values())))
        except ValueError:
            shapes = ", ".join(f"{name} {x.shape}" for name, x in arrays.items())
            raise ValueError(f"The parameters' shapes do not broadcast: {shapes}.") from None
        for name, x in arrays.items():
            setattr(self, name, pad_axes(x, ndim))

    def with_ndim(self, ndim: int) -> Self:
        """The same batch with leading axes of length 1 added, up to `ndim`."""
        padding = (1,) * (ndim - self.ndim)
        return jax.tree.map(lambda x: x.reshape(padding + x.shape), self)

    def with_own_axes(self, count: int) -> Self:
        """The same batch with that many axes of length 1 added after its last."""
        axes = tuple(range(self.ndim, self.ndim + count))
        return jax.tree.map(lambda x: jnp.expand_dims(x, axes), self)

    def aligned_with(self, t: ArrayLike) -> tuple[Self, Array]:
        """This batch and `t`, brought to one rank and one floating-point type."""
        t = jnp.asarray(t)
        ndim, dtype = max(self.ndim, t.ndim), float_type((self, t))
        return cast_floats(self.with_ndim(ndim), dtype), pad_axes(t, ndim).astype(dtype)


def is_float(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.floating)


def as_float(x: ArrayLike) -> Array:
    """An array of floats. Whole numbers, like Python's floats, take the type of their company."""
    array = jnp.asarray(x)
    return array if is_float(array) else array * 1.0


def float_type(tree: Any) -> DTypeLike:
    """The floating-point type in which to compute with the arrays of a tree."""
    return jnp.promote_types(jnp.result_type(float, *jax.tree.leaves(tree)), jnp.float32)


def cast_floats(tree: Tree, dtype: DTypeLike) -> Tree:
    return jax.tree.map(lambda x: x.astype(dtype) if is_float(x) else x, tree)


def zeros_like_shapes(tree: Any, *leading: int) -> Any:
    """For what `jax.eval_shape` returns, with these axes in front."""
    return jax.tree.map(lambda x: jnp.zeros((*leading, *x.shape), x.dtype), tree)


def pad_axes(x: Array, ndim: int) -> Array:
    """`x` with leading axes of length 1 added, up to `ndim`."""
    return x.reshape((1,) * (ndim - x.ndim) + x.shape)


def reverse_axes(tree: Tree) -> Tree:
    """Members first and trials last, the layout in which a processor vectorises over trials."""
    return jax.tree.map(jnp.transpose, tree)
