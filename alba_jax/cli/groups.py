"""Groups of options that several commands take. Typer reads them from a signature."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from alba_jax.cli import arguments as args
from alba_jax.cli.arguments import option
from alba_jax.cli.running import join_hosts

Shared = dict[str, Any]
Command = Callable[..., None]


def sharing(*groups: Command) -> Callable[[Command], Command]:
    """Put these groups' options in the place of a command's argument `shared`, which gets them."""
    added = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for group in groups
        for parameter in inspect.signature(group).parameters.values()
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_groups(**given: Any) -> None:
            command(shared={x.name: given.pop(x.name) for x in added}, **given)

        own = inspect.signature(command).parameters.values()
        parameters = [new for x in own for new in (added if x.name == "shared" else [x])]
        vars(with_groups)["__signature__"] = inspect.Signature(parameters)
        with_groups.__annotations__ = {x.name: x.annotation for x in parameters}
        return with_groups

    return decorate


def model_options(
    model: args.Family,
    formula: args.Formulas = None,
    rule: args.RuleName = None,
    inputs: args.Inputs = None,
    drift_rule: args.DriftRule = None,
    drift: args.Drift = "truncated_normal",
    upper: args.Upper = None,
    transform: args.Transform = None,
    sv: args.SvRule = None,
    deadline: args.Deadline = None,
    min_rt: args.RtLimit = None,
    max_rt: args.RtLimit = None,
    no_go: args.NoGo = None,
    accuracy_only: args.AccuracyOnly = False,
    set_size: args.SetSize = None,
    lapse: args.Lapse = None,
    lapse_rts: args.LapseRts = None,
    fix: args.Fixed = None,
    options: args.Options = None,
) -> None:
    """For `make_model`."""


def reading_options(
    rt: args.Column = None,
    response: args.Column = None,
    subject: args.Column = None,
    stimulus: args.Column = None,
    rt_unit: args.RtUnit = "s",
    missing: args.Missing = None,
    where: args.Where = None,
    sheet: args.Sheet = None,
    example: args.Example = False,
) -> None:
    """For `read_chosen_trials`."""


def design_options(
    trials: Annotated[int | None, option(about="With no design file: trials a subject.")] = None,
    subjects: Annotated[int | None, option(about="With no design file: subjects.")] = None,
    factor: Annotated[
        args.Texts, option(about="With no design file: a column to cross.", metavar="NAME=A,B,..")
    ] = None,
) -> None:
    """For `read_design`."""


def computing_options(
    precision: Annotated[
        Literal["float32", "float64"] | None, option(about="Default: float64, except on a TPU.")
    ] = None,
    distributed: Annotated[
        bool,
        typer.Option(
            "--distributed",
            help="Share the work among a Slurm or MPI job's tasks.",
            callback=join_hosts,
        ),
    ] = False,
) -> None:
    """For `computing`."""
