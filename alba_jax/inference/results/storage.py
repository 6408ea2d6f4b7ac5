"""Results as netCDF files."""

import json
from pathlib import Path
from typing import Any

import xarray as xr

from alba_jax.data.files import FilePath, replacing
from alba_jax.errors import InputError
from alba_jax.inference.fitting.fits import Fits
from alba_jax.inference.results.draws import draws_of
from alba_jax.inference.results.records import FORMAT_VERSION, attach_code, make_tree, record_of
from alba_jax.inference.results.tables import dataset_to_table, table_to_dataset
from alba_jax.rules.stopping import Rule

Result = Fits | xr.DataTree


def save(result: Result, path: FilePath) -> None:
    """Write fits or draws, with their model and trials, whole or not at all."""
    if isinstance(result, Fits):
        about = {"parameters": json.dumps(result.parameters)}
        result = make_tree("fits", result.record, {"fits": table_to_dataset(result.table)}, about)
    else:
        draws_of(result)
    # The design is mostly zeros; draws would hardly shrink.
    encoding = {
        f"/{group}": {name: {"zlib": True} for name in result.children[group].data_vars}
        for group in ("design", "trials")
    }
    with replacing(path) as partial:
        result.to_netcdf(partial, engine="h5netcdf", encoding=encoding)


def load(
    path: FilePath,
    *,
    rule: Rule | None = None,
    drift_rule: Any = None,
    transform: Any = None,
    sv: Any = None,
) -> Result:
    """Read what `save` wrote. A file holds no code, so pass again any functions of your own."""
    if not Path(path).is_file():
        raise InputError(f"Cannot read {path}: there is no such file.")
    foreign = InputError(
        f"{path} is not a saved result, or is damaged. To make one, give `alba fit` or "
        "`alba sample` an --out that ends in .nc, or use alba.save."
    )
    try:
        tree = xr.load_datatree(Path(path), engine="h5netcdf")
    except (OSError, ValueError):
        raise foreign from None
    if tree.attrs.get("format") != "alba_jax":
        raise foreign
    if tree.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved by alba_jax {tree.attrs['alba_jax_version']}, in a later format. "
            "Upgrade to open it."
        )
    attach_code(tree, rule=rule, drift_rule=drift_rule, transform=transform, sv=sv)
    return _fits(tree) if tree.attrs["kind"] == "fits" else tree


def _fits(tree: xr.DataTree) -> Fits:
    table = dataset_to_table(tree.children["fits"].to_dataset())
    return Fits(table, json.loads(tree.attrs["parameters"]), record_of(tree))
