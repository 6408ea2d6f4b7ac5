"""Run many independent jobs through one compiled program."""

import contextlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from alba_jax.numerics.tiles import map_on_device, on_cpu

# The outermost program is ours here, so it can ask for wide vectors. Jobs already fill the cores,
# and splitting their short loops over threads as well only slows them.
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
_CPU_CHUNK = 8
_ACCELERATOR_CHUNK = 1024


def best_precision() -> contextlib.AbstractContextManager[Any]:
    """Float64 where the device has it, for this thread and this block only."""
    return jax.enable_x64(jax.default_backend() in ("cpu", "gpu", "cuda", "rocm"))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run_chunk(function: Callable[..., Any], static: Any, shared: Any, jobs: Any) -> Any:
    return map_on_device(lambda job: function(static, shared, job), jobs)


_on_cpu = jax.jit(_run_chunk, static_argnums=(0, 1), compiler_options=_CPU_OPTIONS)
_on_accelerator = jax.jit(_run_chunk, static_argnums=(0, 1))


class Runner:
    """Maps `function(static, shared, job)` over jobs, and hands back NumPy.

    A CPU core takes one job after another, so that none waits for a slow one; an accelerator takes
    a chunk together. Make and use it under `best_precision`.

    Args:
        filler: A job that ends at once, to fill the last chunk.
        chunk: Jobs in one call of the program, if they are too long for the default.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        static: Any,
        shared: Any,
        filler: Any,
        chunk: int | None = None,
    ) -> None:
        self._shared, self._filler = jax.device_put(shared), filler
        cpu = on_cpu()
        self._chunk = chunk or (_CPU_CHUNK if cpu else _ACCELERATOR_CHUNK)
        self._threads = usable_cores() if cpu else 1
        jobs = jax.tree.map(lambda x: np.repeat(np.asarray(x)[None], self._chunk, 0), filler)
        program = _on_cpu if cpu else _on_accelerator
        self._compiled = program.lower(function, static, self._shared, jobs).compile()

    def __call__(self, jobs: Any, on_done: Callable[[int], None] = lambda _: None) -> Any:
        """The stacked results. `on_done` hears of each number of jobs as it is finished."""
        count = len(jax.tree.leaves(jobs)[0])
        padded = jax.tree.map(
            lambda x, filler: np.concatenate(
                [x, np.repeat(np.asarray(filler)[None], self._chunk, 0)]
            ),
            jobs,
            self._filler,
        )

        def run(start: int) -> Any:
            chunk = jax.tree.map(lambda x: x[start : start + self._chunk], padded)
            with best_precision():
                return jax.device_get(self._compiled(self._shared, chunk))

        results = []
        starts = range(0, count, self._chunk)
        with ThreadPoolExecutor(self._threads) as pool:
            for start, result in zip(starts, pool.map(run, starts), strict=True):
                results.append(result)
                on_done(min(self._chunk, count - start))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)
