"""The `alba` command, a thin shell over the Python API."""

import sys
from typing import Annotated

import typer

import alba_jax as alba
from alba_jax.cli.estimating import fit, sample
from alba_jax.cli.judging import compare, plot, summary
from alba_jax.cli.output import say
from alba_jax.cli.running import cache_programs
from alba_jax.cli.simulating import simulate
from alba_jax.cli.studying import landscape, recover
from alba_jax.errors import InputError

app = typer.Typer(
    help="Fit, compare and simulate models of choice and response time.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (fit, sample, summary, compare, plot, simulate, recover, landscape):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(alba.__version__)
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    cache_programs()
    try:
        app()
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(2)
