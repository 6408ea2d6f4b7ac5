"""Tables go to standard output or a file, and messages to standard error."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from alba_jax.errors import ConvergenceWarning, InputError

if TYPE_CHECKING:
    import pandas as pd


def check_out(out: Path | None, *sources: Path | None) -> None:
    from alba_jax.data.files import check_writable

    if out is None:
        return
    check_writable(out)
    if out.exists() and any(s is not None and s.exists() and out.samefile(s) for s in sources):
        raise InputError(f"--out would overwrite the input file {out}. Choose another name.")


def is_netcdf(path: Path) -> bool:
    return path.suffix.lower() == ".nc"


def emit(table: "pd.DataFrame", out: Path | None, brief: "pd.DataFrame | None" = None) -> None:
    """CSV to a file or a pipe; on a terminal, the `brief` table, aligned for reading."""
    from alba_jax.data.files import csv_text, write_table

    if out is not None:
        write_table(table, out)
        say(f"Wrote {out}.")
    elif brief is not None and sys.stdout.isatty():
        typer.echo(brief.to_string(index=False, float_format="{:.3f}".format))
        if brief.size < table.size:
            say("For the whole table, send the output to a file, as in > table.csv.")
    else:
        typer.echo(csv_text(table), nl=False)


def say(message: str) -> None:
    typer.echo(message, err=True)


@contextlib.contextmanager
def reporting_convergence_itself() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
