"""`alba recover` and `alba landscape`."""

import inspect
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import alba_jax as alba
from alba_jax.cli import arguments as args
from alba_jax.cli import values
from alba_jax.cli.arguments import option
from alba_jax.cli.groups import Shared, computing_options, design_options, model_options, sharing
from alba_jax.cli.output import check_out, emit, is_netcdf, say
from alba_jax.cli.running import computing, resumable
from alba_jax.errors import InputError, listing, suggestion


def study_options(
    repeats: Annotated[
        int | None, option(about="Of the whole design. Default: enough for 500 subjects.")
    ] = None,
    objective: args.Objective = "likelihood",
    by: args.By = None,
    starts: args.Starts = None,
    seed: args.Seed = 0,
    out: args.Out = None,
    details: Annotated[
        Path | None, option(about="Write every estimate or fit here, as CSV.", metavar="FILE")
    ] = None,
    plot: Annotated[Path | None, option(about="A .pdf, .png or .svg file.", metavar="FILE")] = None,
) -> None:
    """For `_settings` and `_write`."""


@sharing(model_options, design_options, study_options, computing_options)
def recover(
    design: Annotated[
        Path | None, typer.Argument(help="The trials to simulate. Your own data will do.")
    ] = None,
    *,
    ranges: Annotated[
        args.Texts,
        option(
            "--range",
            "-p",
            about="True values: A=0.3:1.2, t0=0.2 or 'v=Normal(2, 1)'. Repeatable.",
            metavar="NAME=LOW:HIGH",
        ),
    ] = None,
    parameters: Annotated[
        Path | None, option(about="Or take them from fits or a posterior.", metavar="FILE")
    ] = None,
    from_prior: Annotated[bool, option("--from-prior", about="Or from the priors.")] = False,
    shared: Shared,
    method: Annotated[
        Literal["fit", "sample"], typer.Option(help="sample is hierarchical; 100 subjects in all.")
    ] = "fit",
    bound: args.Bounds = None,
    group: args.Group = "independent",
    prior: args.Priors = None,
) -> None:
    """Simulate from known parameters, fit again, and report bias, error and coverage.

    With --out, the same command resumes it if it is interrupted.
    """
    model = values.make_model(locals() | shared)
    if bool(ranges) + bool(parameters) + from_prior != 1:
        raise InputError("Give the true values by one of --range, --parameters and --from-prior.")
    settings = _settings(shared, design, parameters)
    source: Any = {k: values.true_value(k, x) for k, x in values.pairs("--range", ranges).items()}
    source = values.read_parameters(parameters) if parameters else source or "prior"
    trials = values.read_design(design, shared, [model])
    with resumable(shared["out"]) as checkpoint:
        with computing(shared) as how:
            settings |= {"method": method, "checkpoint": checkpoint}
            recovery = alba.recover(model, source, trials, **settings, **how)
        _write(shared, recovery, recovery.table, recovery.estimates)


@sharing(design_options, study_options, computing_options)
def landscape(
    files: Annotated[
        list[Path], typer.Argument(help="A .toml file for each model; or saved .nc results.")
    ],
    *,
    design: Annotated[
        Path | None, option(about="For .toml files: the trials to simulate.", metavar="FILE")
    ] = None,
    shared: Shared,
    criterion: Annotated[
        Literal["log_likelihood", "aic", "bic"], typer.Option(help="What judges a fit.")
    ] = "log_likelihood",
) -> None:
    """Simulate from each model, fit them all, and report how often they are confused.

    With --out, the same command resumes it if it is interrupted.
    """
    settings: dict[str, Any] = _settings(shared, design, *files) | {"criterion": criterion}
    named = {file.stem: file for file in files}
    if len(named) < len(files):
        raise InputError("Models are named after their files, so those need different names.")
    if any(map(is_netcdf, files)):
        if design or any(shared[name] for name in ("trials", "subjects", "factor")):
            raise InputError("Saved results bring their own trials. Remove the design.")
        study: Any = [{name: alba.load(file) for name, file in named.items()}]
    else:
        models, ranges = zip(*map(_read_model, files), strict=True)
        study = [dict(zip(named, x, strict=True)) for x in (models, ranges)]
        study.append(values.read_design(design, shared, models))
    with resumable(shared["out"]) as checkpoint:
        with computing(shared) as how:
            settings |= {"checkpoint": checkpoint, **how}
            result = alba.landscape(*study, **settings)
        say(result.differences.to_string(index=False, float_format="{:.2f}".format))
        _write(shared, result, result.confusion, result.fits)


def _read_model(file: Path) -> tuple["alba.Model", dict[str, Any]]:
    try:
        given = tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file} as a TOML file in UTF-8: {error}.") from None
    known = [*inspect.signature(alba.Model).parameters, "ranges"]
    for name in given.keys() - known:
        raise InputError(
            f"{file} sets {name}.{suggestion(name, known)} It can set: {listing(known, 30)}."
        )
    family, ranges = given.pop("family", None), given.pop("ranges", None)
    formulas = given.pop("formulas", [])
    if not (isinstance(family, str) and isinstance(formulas, list) and isinstance(ranges, dict)):
        raise InputError(
            f'{file} needs family = "lba" or the like, any formulas as a list, and a table '
            "[ranges] with lines such as A = [0.3, 1.2]."
        )
    try:
        return alba.Model(family, *formulas, **given), ranges
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{file}: {error}") from None


def _settings(shared: Shared, *inputs: Path | None) -> dict[str, Any]:
    """The outputs are checked now, and not after the work."""
    outputs = [shared[name] for name in ("out", "details", "plot") if shared[name]]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("--out, --details and --plot need different files.")
    for path in outputs:
        check_out(path, *inputs)
    if shared["plot"]:
        from alba_jax.plots.plot import picture_format

        picture_format(shared["plot"])
    chosen = {name: shared[name] for name in ("repeats", "objective", "starts", "seed")}
    return values.given(**chosen, by=values.column_names(shared["by"]))


def _write(shared: Shared, result: Any, table: Any, details: Any) -> None:
    emit(table, shared["out"], table)
    if shared["details"]:
        emit(details, shared["details"])
    if shared["plot"]:
        alba.plot(result, out=shared["plot"])
        say(f"Wrote {shared['plot']}.")
    say(result.summary())
