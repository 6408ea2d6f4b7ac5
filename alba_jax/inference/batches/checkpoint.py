"""A run's state on disk, replaced whole or not at all."""

import time
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from alba_jax.data.files import FilePath, check_writable, replacing
from alba_jax.errors import InputError
from alba_jax.inference.batches.devices import from_every_host

Tree = TypeVar("Tree")

FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 10.0


class Checkpoint:
    """With no path, it keeps nothing. Every host reads it, and the first one writes it.

    Args:
        fingerprint: Stands for all that decides the run.
    """

    def __init__(self, path: FilePath | None, fingerprint: str) -> None:
        self._path, self._fingerprint = path, fingerprint
        self._next_save = time.monotonic() + SECONDS_BETWEEN_SAVES
        self.arrays: dict[str, Any] = {}
        if path is not None:
            check_writable(path)
            self.arrays = self._read(path) if Path(path).exists() else {}
            progress = sum(x.size for x in self.arrays.values())
            if np.ptp(from_every_host(progress)):
                raise InputError(f"The hosts do not all see {path}. Put it in a shared folder.")

    def _read(self, path: FilePath) -> dict[str, Any]:
        try:
            with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
            version, fingerprint = arrays["format_version"], arrays["fingerprint"]
        except (OSError, ValueError, KeyError, zipfile.BadZipFile):
            raise InputError(f"{path} is not a checkpoint. Choose another name.") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{path} comes from a later version of alba_jax. Upgrade to resume.")
        if fingerprint != self._fingerprint:
            raise InputError(
                f"The checkpoint {path} is of a run with other trials, or another model, seed or "
                "setting. Go back to those to resume it; delete it, or choose another name, to "
                "start afresh."
            )
        return arrays

    def restore(self, fresh: Tree) -> Tree:
        """The saved run, which has the structure of a fresh one; or else that one."""
        if not self.arrays:
            return fresh
        return jax.tree.map_with_path(lambda at, _: self.arrays[_name(at)][()], fresh)

    @property
    def due(self) -> bool:
        return self._path is not None and time.monotonic() >= self._next_save

    def save(self, run: Any, **numbers: int) -> None:
        if self._path is None or jax.process_index():
            return
        began = time.monotonic()
        arrays: dict[str, Any] = {_name(at): x for at, x in jax.tree.leaves_with_path(run)}
        arrays.update(numbers, format_version=FORMAT_VERSION, fingerprint=self._fingerprint)
        with replacing(self._path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)
        ended = time.monotonic()
        self._next_save = ended + SECONDS_BETWEEN_SAVES * max(1, 2 * (ended - began))


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
