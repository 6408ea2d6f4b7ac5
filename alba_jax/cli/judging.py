"""`alba summary`, `alba compare` and `alba plot`, which take saved results."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import alba_jax as alba
from alba_jax.cli.arguments import Out, Seed, option
from alba_jax.cli.output import check_out, emit, is_netcdf, reporting_convergence_itself, say
from alba_jax.cli.values import column_names, given
from alba_jax.errors import InputError, listing

Saved = Annotated[Path, typer.Argument(help="A .nc file from fit or sample.")]


def emit_summary(result: Any, out: Path | None) -> None:
    if isinstance(result, alba.Fits):
        table = result.table
        emit(table, out, table[["subject", *result.parameters, "log_likelihood", "converged"]])
        say(result.summary())
        return
    priors = json.loads(result.attrs["priors"])
    say("\n  ".join(["Priors:", *(f"{name} ~ {prior}" for name, prior in priors.items())]))
    table = alba.summary(result)
    brief = table[table.subject.isna() & ~table.parameter.str.startswith("mu_")]
    emit(table, out, brief.drop(columns="subject"))
    say(result.attrs.get("report", "These are draws from the prior."))


def summary(file: Saved, out: Out = None) -> None:
    """Print the table of a saved result."""
    check_out(out, file)
    emit_summary(alba.load(file), out)


def compare(
    files: Annotated[list[Path], typer.Argument(help="Posteriors; or fits, as .nc or CSV.")],
    out: Out = None,
) -> None:
    """Compare models: posteriors by LOO, WAIC and DIC, and fits by AIC and BIC."""
    from alba_jax.data.reading import read_table

    check_out(out, *files)
    if len(set(files)) < len(files):
        raise InputError("A file is named twice. Remove one.")
    columns = ["subject", "trials_id"]
    results = {
        str(file): alba.load(file) if is_netcdf(file) else read_table(file, columns, columns)
        for file in files
    }
    with reporting_convergence_itself():
        table = alba.compare(results, progress=True)
    emit(table, out, table)
    if not table.converged.all():
        failed = listing(table.model[~table.converged])
        say(f"Not converged, so the comparison may mislead: {failed}.")


def plot(
    file: Saved,
    kind: Annotated[
        Literal["cdf", "quantiles", "subjects"], typer.Option(help="Which picture.")
    ] = "cdf",
    by: Annotated[
        str | None,
        option(about="Columns that make conditions. Default: the model's.", metavar="A,B,.."),
    ] = None,
    draws: Annotated[int | None, option(about="Simulated repeats. Default: 100.")] = None,
    seed: Seed = 0,
    out: Annotated[
        Path, option("--out", "-o", about="A .pdf, .png or .svg file.", metavar="FILE")
    ] = ...,  # type: ignore[assignment]
) -> None:
    """Draw a result against its data, or each subject's estimates."""
    check_out(out, file)
    settings = given(by=column_names(by), draws=draws)
    alba.plot(alba.load(file), kind, seed=seed, out=out, progress=True, **settings)
    say(f"Wrote {out}.")
