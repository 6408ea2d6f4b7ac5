"""A run's state on disk, replaced whole or not at all."""

import time
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from alba_jax.data.files import FilePath, check_writable, replacing
from alba_jax.errors import InputError

Tree = TypeVar("Tree")

FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 10.0


class Checkpoint:
    """With no path, it keeps nothing. `fingerprint` stands for all that decides the run."""

    def __init__(self, path: FilePath | None, fingerprint: str) -> None:
        self._path, self._fingerprint, self._saved_at = path, fingerprint, time.monotonic()
        self._arrays: dict[str, Any] = {}
        if path is not None:
            check_writable(path)
            self._arrays = self._read(path) if Path(path).exists() else {}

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
                f"The checkpoint {path} is of a run with other trials, or another model, method, "
                "seed or --chains. Go back to those to resume it; delete it, or choose another "
                "name, to start afresh."
            )
        return arrays

    @property
    def chains(self) -> int | None:
        """How many the saved run has, if there is one."""
        return int(self._arrays["chains"]) if self._arrays else None

    def restore(self, fresh: Tree) -> Tree:
        """The saved run, which has the structure of a fresh one; or else that one."""
        if not self._arrays:
            return fresh
        return jax.tree.map_with_path(lambda at, _: self._arrays[_name(at)][()], fresh)

    def save(self, run: Any, chains: int, *, now: bool = False) -> None:
        due = now or time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES
        if self._path is None or not due:
            return
        arrays: dict[str, Any] = {_name(at): x for at, x in jax.tree.leaves_with_path(run)}
        arrays.update(format_version=FORMAT_VERSION, fingerprint=self._fingerprint, chains=chains)
        with replacing(self._path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)
        self._saved_at = time.monotonic()


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
