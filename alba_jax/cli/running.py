"""What surrounds a long computation: other hosts, compiled programs and a checkpoint."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs
import typer

from alba_jax.cli.output import reporting_convergence_itself, say
from alba_jax.errors import InputError

_MOST_CACHED_BYTES = 2**29


def cache_programs() -> None:
    """Through JAX's own settings, which it reads when it is loaded. The user's come first."""
    folder = platformdirs.user_cache_dir("alba_jax", appauthor=False)
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", folder)
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MOST_CACHED_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


def join_hosts(wanted: bool) -> bool:
    """It must come before JAX computes anything, so it is the callback of its option."""
    if wanted:
        import jax

        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise InputError(
                f"--distributed found no cluster ({error}) Start the command with srun or mpirun."
            ) from None
    return wanted


@contextlib.contextmanager
def computing(shared: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields settings for the Python API. Only the first host goes on, to write the results."""
    import jax

    with reporting_convergence_itself():
        yield {"precision": shared["precision"], "progress": True}
    if jax.process_index():
        raise typer.Exit


@contextlib.contextmanager
def resumable(out: Path | None) -> Iterator[Path | None]:
    """Yields a checkpoint beside `out`, which is removed if the block ends well."""
    if out is None or (out.exists() and not out.is_file()) or not os.access(out.parent, os.W_OK):
        yield None
        return
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    if checkpoint.exists():
        say(f"Resuming from {checkpoint}.")
    yield checkpoint
    checkpoint.unlink(missing_ok=True)
