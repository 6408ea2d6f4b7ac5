"""A long batch in rounds, after each of which it can be resumed."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from alba_jax.inference.batches.checkpoint import Checkpoint
from alba_jax.inference.batches.devices import from_every_host, usable_cores
from alba_jax.numerics.tiles import on_cpu
from alba_jax.progress import reporting

Columns = dict[str, NDArray[Any]]
Advance = Callable[[float], None]

_PREFIX = "rows."
_TRIALS_A_ROUND = 200_000  # for each core, which is a few seconds' work
_CORES_IN_AN_ACCELERATOR = 25


def round_size(trials_each: float) -> int:
    """How many data sets keep every core or device busy, and take little memory."""
    cores = usable_cores() if on_cpu() else _CORES_IN_AN_ACCELERATOR * jax.local_device_count()
    cores = int(from_every_host(cores).sum())
    return max(min(cores, 64), int(_TRIALS_A_ROUND * min(cores, 50) / trials_each))


def in_rounds(
    work: Callable[[range, Advance], Columns],
    total: int,
    size: int,
    checkpoint: Checkpoint,
    description: str,
    progress: bool,
) -> Columns:
    """The rows that `work(items, advance)` gives for each `size` items, one round after another.

    `work` may report items as done before it returns. A resumed run gives the same rows if they
    do not depend on `size`, or if `size` does not depend on the machine.
    """
    saved = checkpoint.arrays
    rows = {name.removeprefix(_PREFIX): x for name, x in saved.items() if name.startswith(_PREFIX)}
    parts, done = [rows] * bool(rows), int(saved.get("done", 0))
    with reporting(description, total, progress, done) as advance:
        for start in range(done, total, size):
            items, reported = range(start, min(start + size, total)), 0.0

            def report(amount: float, items: range = items) -> None:
                nonlocal reported
                amount = min(amount, len(items) - reported)
                reported += amount
                advance(amount)

            parts.append(work(items, report))
            report(len(items))
            if checkpoint.due or items.stop == total:
                parts = [_joined(parts)]
                checkpoint.save({"rows": parts[0]}, done=items.stop)
    return parts[0]


def _joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
