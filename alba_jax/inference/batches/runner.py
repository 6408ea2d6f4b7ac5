"""Run many independent jobs through one compiled program."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from alba_jax.inference.batches.devices import (
    computing_in,
    from_every_host,
    present_precision,
    usable_cores,
)
from alba_jax.inference.batches.loops import in_lanes, one_by_one
from alba_jax.numerics.tiles import on_cpu

# The outermost program is ours here, so it can ask for wide vectors. Jobs already fill the cores,
# and splitting their short loops over threads as well only slows them. The analysis spares copies.
_CPU_OPTIONS = {
    "xla_cpu_copy_insertion_use_region_analysis": True,
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
_CPU_CHUNK = 32
_CALLS_A_THREAD = 8  # at the least, so that the threads end together
_MOST_LANES = 8192
_JOBS_A_LANE = 8
_MOST_BYTES_A_CHUNK = 2**27  # of jobs
_TEMPORARIES = 400  # arrays that a likelihood's gradient may hold at once, with room to spare
_USUAL_MEMORY = 2**33

_BY_DEVICE = PartitionSpec("jobs")


class _Plan(NamedTuple):
    """How each device takes its chunk of jobs: `lanes` at a time, or else one by one."""

    function: Callable[..., Any]
    static: Any
    looping: bool
    lanes: int | None

    def __call__(self, shared: Any, jobs: Any, counts: Any) -> Any:
        function = functools.partial(self.function, self.static, shared)
        if self.lanes is None:
            whole = (lambda job: function(job).run()) if self.looping else function
            return one_by_one(whole, jobs, counts[0])
        if self.looping:
            return in_lanes(function, jobs, counts[0], self.lanes)
        return jax.vmap(function)(jobs)


def _on_every_device(plan: _Plan, mesh: Mesh, *arguments: Any) -> Any:
    splits = PartitionSpec(), _BY_DEVICE, _BY_DEVICE
    on_each = jax.shard_map(mesh=mesh, in_specs=splits, out_specs=_BY_DEVICE, check_vma=False)
    return plan(*arguments) if mesh.size == 1 else on_each(plan.__call__)(*arguments)


_for_cpus = jax.jit(_on_every_device, static_argnums=(0, 1), compiler_options=_CPU_OPTIONS)
_for_accelerators = jax.jit(_on_every_device, static_argnums=(0, 1))


class Runner:
    """Maps `function(static, shared, job)` over jobs, and hands back NumPy.

    The jobs are split among the hosts, and each host's among its devices, or the cores of its one
    CPU device. Every host must make the same calls, and gets every result. It keeps the precision
    under which it is made.

    Args:
        example: A job of the right shapes.
        most: The most jobs that one call will have, or that are worth taking together.
        numbers: In the largest array that a job works on. It sizes an accelerator's chunks.
        looping: Whether `function` returns a `Loop`, to be run for its result.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        static: Any,
        shared: Any,
        example: Any,
        *,
        most: int,
        numbers: int = 1,
        looping: bool = False,
    ) -> None:
        self._mesh, self._precision = Mesh(jax.local_devices(), ("jobs",)), present_precision()
        self._shared = jax.device_put(shared, NamedSharding(self._mesh, PartitionSpec()))
        self._example = jax.tree.map(_as_computed, example)
        job_bytes = sum(x.nbytes for x in jax.tree.leaves(self._example))
        lanes = None if on_cpu() else _lanes(-(-most // jax.device_count()), numbers)
        chunk = _CPU_CHUNK if most > _CPU_CHUNK or looping else 1
        chunk = lanes * (_JOBS_A_LANE if looping else 1) if lanes else chunk
        self._chunk = max(1, min(chunk, _MOST_BYTES_A_CHUNK // job_bytes))
        self._threads = usable_cores() if lanes is None and self._mesh.size == 1 else 1
        plan = _Plan(function, static, looping, lanes and min(lanes, self._chunk))
        program = _for_cpus if jax.default_backend() == "cpu" else _for_accelerators
        none = jax.tree.map(lambda x: x[None][:0], self._example)
        self.traced = program.trace(plan, self._mesh, self._shared, *self._dealt(none))
        self._compiled = self.traced.lower().compile()

    def __call__(self, jobs: Any, on_done: Callable[[int], None] = lambda _: None) -> Any:
        """The stacked results. `on_done` hears of each number of jobs as it is finished."""
        hosts, count = jax.process_count(), len(jax.tree.leaves(jobs)[0])
        own = jax.tree.map(lambda x: x[jax.process_index() :: hosts], jobs)
        results = self._on_this_host(own, -(-count // hosts), lambda done: on_done(done * hosts))
        with computing_in(self._precision):
            results = from_every_host(results)
        return jax.tree.map(
            lambda x: x.swapaxes(0, 1).reshape(hosts * x.shape[1], *x.shape[2:])[:count], results
        )

    def _on_this_host(self, jobs: Any, length: int, on_done: Callable[[int], None]) -> Any:
        """`length` results, of which the last may be padding."""
        size = self._chunk * self._mesh.size
        if self._threads > 1:
            size = min(size, max(1, length // (self._threads * _CALLS_A_THREAD)))

        def run(start: int) -> Any:
            with computing_in(self._precision):
                dealt = self._dealt(jax.tree.map(lambda x: x[start : start + size], jobs))
                results = jax.device_get(self._compiled(self._shared, *dealt))
            places = self._places(min(size, length - start))
            return jax.tree.map(lambda x: x[places], results)

        parts = []
        pool = ThreadPoolExecutor(self._threads)
        try:
            for part in pool.map(run, range(0, max(length, 1), size)):
                parts.append(part)
                on_done(len(jax.tree.leaves(part)[0]))
        finally:
            pool.shutdown(cancel_futures=True)
        return jax.tree.map(lambda *x: np.concatenate(x), *parts)

    def _places(self, count: int) -> Any:
        """Jobs are dealt to the devices in turn."""
        turn, device = np.divmod(np.arange(count), self._mesh.size)
        return device * self._chunk + turn

    def _dealt(self, jobs: Any) -> tuple[Any, Any]:
        """A chunk for each device, and how many of its jobs are real."""
        places = self._places(len(jax.tree.leaves(jobs)[0]))

        def filled(real: Any, example: Any) -> Any:
            rows = np.repeat(example[None], self._chunk * self._mesh.size, 0)
            rows[places] = real
            return rows

        counts = np.bincount(places // self._chunk, minlength=self._mesh.size).astype(np.int32)
        chunks = jax.tree.map(filled, jobs, self._example), counts
        if self._mesh.size == 1:
            return chunks
        return jax.device_put(chunks, NamedSharding(self._mesh, _BY_DEVICE))


def _as_computed(x: Any) -> Any:
    return np.asarray(x, jax.dtypes.canonicalize_dtype(np.asarray(x).dtype))


def _lanes(jobs: int, numbers: int) -> int:
    """As many as half the device's memory holds, and few enough that there is work for all."""
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", _USUAL_MEMORY)
    fitting = memory // 2 // (_TEMPORARIES * 8 * numbers)
    return max(1, min(_MOST_LANES, fitting, 1 << (jobs - 1).bit_length()))
