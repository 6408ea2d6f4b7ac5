"""What there is to compute on, and in which precision."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, Literal

import jax
import numpy as np

from alba_jax.errors import InputError

Precision = Literal["float32", "float64"] | None


@contextlib.contextmanager
def computing_in(precision: Precision = None) -> Iterator[None]:
    """By default, float64 where the device has it. It holds for this thread and this block only."""
    has_float64 = jax.default_backend() in ("cpu", "gpu", "cuda", "rocm")
    if precision not in (None, "float32", "float64"):
        raise InputError(f"Unknown precision {precision!r}. Choose from: float32, float64.")
    if precision == "float64" and not has_float64:
        raise InputError(f"A {jax.default_backend().upper()} has no float64. Use float32.")
    # Accelerators would otherwise multiply matrices with about three digits.
    with (
        jax.enable_x64(has_float64 and precision != "float32"),
        jax.default_matmul_precision("highest"),
    ):
        yield


def present_precision() -> Precision:
    return "float64" if jax.dtypes.canonicalize_dtype(float) == np.float64 else "float32"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def from_every_host(tree: Any) -> Any:
    """Each host's arrays, along a new first axis. Every host must call it."""
    if jax.process_count() == 1:
        return jax.tree.map(lambda x: np.asarray(x)[None], tree)
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(jax.tree.map(np.asarray, tree))


def on_first_host(value: Any) -> Any:
    """A number that all hosts must agree on."""
    return from_every_host(value)[0].item()
