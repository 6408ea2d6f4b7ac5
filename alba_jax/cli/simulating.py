"""`alba simulate`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

import alba_jax as alba
from alba_jax.cli import arguments as args
from alba_jax.cli import values
from alba_jax.cli.arguments import option
from alba_jax.cli.groups import Shared, computing_options, design_options, model_options, sharing
from alba_jax.cli.output import check_out, emit, say
from alba_jax.cli.running import computing
from alba_jax.errors import InputError


@sharing(model_options, design_options, computing_options)
def simulate(
    design: Annotated[
        Path | None, typer.Argument(help="CSV with one row for each trial to simulate.")
    ] = None,
    *,
    shared: Shared,
    value: Annotated[
        args.Texts,
        option("--set", "-p", about="Such as 'B[speed]=0.5'. Repeatable.", metavar="NAME=VALUE"),
    ] = None,
    parameters: Annotated[
        Path | None, option(about="CSV with one row a subject, as from fit.", metavar="FILE")
    ] = None,
    seed: Annotated[int | None, option(about="Default: a new one, which is printed.")] = None,
    out: args.Out = None,
) -> None:
    """Simulate trials from a model."""
    from alba_jax.inference.batches.devices import on_first_host

    model = values.make_model(shared)
    if (parameters is None) == (value is None):
        raise InputError("Give the parameters' values either with --set or with --parameters.")
    check_out(out, design, parameters)
    rows = values.read_design(design, shared, [model])
    if parameters is not None and design is None and shared["subjects"] is None:
        rows = rows.drop(columns="subject")
    true = (
        values.numbers("--set", value) if parameters is None else values.read_parameters(parameters)
    )
    seed = on_first_host(secrets.randbits(31)) if seed is None else seed
    with computing(shared) as how:
        simulated = alba.simulate(model, true, rows, seed=seed, **how)
    emit(simulated, out)
    say(f"{simulated.attrs['options']}\nSimulated {len(simulated):,} trials with seed {seed}.")
