"""The `alba` command, a thin shell over the Python API."""

import contextlib
import secrets
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import alba_jax as alba
from alba_jax.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(
    help="Fit and simulate models of choice and response time.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _option(*names: str, about: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=about, metavar=metavar, show_default=False)


Texts = list[str] | None
Family = Annotated[str, _option("--model", "-m", about="The family of models.", metavar="lba|alba")]
Formulas = Annotated[
    Texts,
    _option("--formula", "-f", about="Such as 'B ~ instruction'. Repeatable.", metavar="TEXT"),
]
RuleName = Annotated[
    str | None, _option(about="ALBA: win_all (the default), lose_all or lose_one.", metavar="NAME")
]
Inputs = Annotated[
    str | None, _option(about="ALBA: one input column for each option, in order.", metavar="A,B,..")
]
DriftRule = Annotated[
    str | None, _option(about="ALBA: contrast (the default) or difference_sum.", metavar="NAME")
]
Drift = Annotated[str, _option(about="truncated_normal (the default) or normal.", metavar="NAME")]
Fixed = Annotated[Texts, _option(about="Such as A=0. Repeatable.", metavar="NAME=VALUE")]
Options = Annotated[
    str | None, _option(about="The responses, in order. Default: sorted.", metavar="A,B,..")
]
Column = Annotated[str | None, _option(about="That column's name in the file.", metavar="COLUMN")]
Out = Annotated[
    Path | None,
    _option("--out", "-o", about="Write CSV here, not to standard output.", metavar="FILE"),
]


@app.command()
def fit(
    file: Annotated[Path | None, typer.Argument(help="CSV with one row a trial.")] = None,
    model: Family = ...,  # type: ignore[assignment]
    formula: Formulas = None,
    rule: RuleName = None,
    inputs: Inputs = None,
    drift_rule: DriftRule = None,
    drift: Drift = "truncated_normal",
    fix: Fixed = None,
    bound: Annotated[
        Texts, _option(about="Such as t0=0.1: or A=0:2. Repeatable.", metavar="NAME=LOW:HIGH")
    ] = None,
    options: Options = None,
    rt: Column = None,
    response: Column = None,
    subject: Column = None,
    stimulus: Column = None,
    rt_unit: Annotated[Literal["s", "ms"], typer.Option(help="Unit of the file's rt.")] = "s",
    starts: Annotated[int | None, _option(about="Random starts a subject. Default: 4.")] = None,
    seed: Annotated[int, typer.Option(help="Seed of the starts.")] = 0,
    example: Annotated[
        bool, _option("--example", about="Fit the simulated example data in place of a file.")
    ] = False,
    out: Out = None,
) -> None:
    """Fit every subject by maximum likelihood."""
    if example == (file is not None):
        raise InputError("Give a CSV file of trials or --example, but not both.")
    _check_out(out, file)
    bounds = {name: _interval(name, text) for name, text in _pairs("--bound", bound).items()}
    chosen = _model(model, formula, rule, inputs, drift_rule, drift, fix, options, bounds)
    if file is None:
        trials = alba.example_trials()
    else:
        trials = alba.read_trials(
            file,
            rt=rt or "rt",
            response=response or "response",
            subject=subject,
            stimulus=stimulus,
            rt_unit=rt_unit,
        )
    _say(f"Read {len(trials):,} trials. Fitting {chosen}.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", alba.ConvergenceWarning)
        fits = alba.fit(chosen, trials, seed=seed, progress=True, **_given(starts=starts))
    _emit(fits.table, out, shown=["subject", *fits.parameters, "log_likelihood", "converged"])
    _say(fits.summary())


@app.command()
def simulate(
    design: Annotated[
        Path | None, typer.Argument(help="CSV with one row for each trial to simulate.")
    ] = None,
    model: Family = ...,  # type: ignore[assignment]
    formula: Formulas = None,
    rule: RuleName = None,
    inputs: Inputs = None,
    drift_rule: DriftRule = None,
    drift: Drift = "truncated_normal",
    fix: Fixed = None,
    options: Options = None,
    value: Annotated[
        Texts,
        _option("--set", "-p", about="Such as 'B[speed]=0.5'. Repeatable.", metavar="NAME=VALUE"),
    ] = None,
    parameters: Annotated[
        Path | None, _option(about="CSV with one row a subject, as from fit.", metavar="FILE")
    ] = None,
    trials: Annotated[int | None, _option(about="With no design file: trials a subject.")] = None,
    subjects: Annotated[int | None, _option(about="With no design file: subjects.")] = None,
    factor: Annotated[
        Texts, _option(about="With no design file: a column to cross.", metavar="NAME=A,B,..")
    ] = None,
    seed: Annotated[int | None, _option(about="Default: a new one, which is printed.")] = None,
    out: Out = None,
) -> None:
    """Simulate trials from a model."""
    from alba_jax.data.files import read_table
    from alba_jax.data.trials import ROLES

    if (design is None) == (trials is None) or (design and (subjects or factor)):
        raise InputError("Give either a design file, or --trials with any --subjects and --factor.")
    if (parameters is None) == (value is None):
        raise InputError("Give the parameters' values either with --set or with --parameters.")
    _check_out(out, design, parameters)
    chosen = _model(model, formula, rule, inputs, drift_rule, drift, fix, options, {})
    if design is not None:
        rows = read_table(design, [*ROLES, *chosen.columns], ROLES[1:])
    else:
        factors = {name: _levels(text) for name, text in _pairs("--factor", factor).items()}
        if {"trials", "subjects"} & factors.keys():
            raise InputError("A factor cannot be named trials or subjects. Rename it.")
        rows = alba.make_design(trials or 0, 1 if subjects is None else subjects, **factors)
        if parameters is not None and subjects is None:
            rows = rows.drop(columns="subject")
    values = (
        read_table(parameters, ["subject", "t0"], ["subject"])
        if parameters
        else _numbers("--set", value)
    )
    seed = secrets.randbits(31) if seed is None else seed
    simulated = alba.simulate(chosen, values, rows, seed=seed, progress=True)
    _emit(simulated, out)
    _say(f"Simulated {len(simulated):,} trials with seed {seed}.")


def _model(
    family: str,
    formulas: Texts,
    rule: str | None,
    inputs: str | None,
    drift_rule: str | None,
    drift: Any,
    fixed: Texts,
    options: str | None,
    bounds: dict[str, tuple[float | None, float | None]],
) -> "alba.Model":
    return alba.Model(
        family,
        *(formulas or ()),
        rule=rule and rule.lower().replace("-", "_"),
        inputs=None if inputs is None else inputs.split(","),
        drift_rule=drift_rule,
        drift=drift,
        fixed=_numbers("--fix", fixed),
        bounds=bounds,
        options=None if options is None else options.split(","),
    )


def _given(**settings: Any) -> dict[str, Any]:
    """The settings that the user chose; the others keep the Python API's defaults."""
    return {name: value for name, value in settings.items() if value is not None}


def _pairs(flag: str, texts: Texts) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or not value:
            raise InputError(f"{flag} takes NAME=VALUE, not {text!r}.")
        if name in pairs:
            raise InputError(f"{flag} names {name} twice. Remove one.")
        pairs[name] = value
    return pairs


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name} needs a number, such as 0.5, not {text!r}.") from None


def _numbers(flag: str, texts: Texts) -> dict[str, float]:
    return {name: _number(name, text) for name, text in _pairs(flag, texts).items()}


def _interval(name: str, text: str) -> tuple[float | None, float | None]:
    lower, colon, upper = text.partition(":")
    if not colon:
        raise InputError(f"--bound takes NAME=LOW:HIGH, with either left blank, not {name}={text}.")
    return _number(name, lower) if lower else None, _number(name, upper) if upper else None


def _levels(text: str) -> list[Any]:
    """Numbers, if that changes no level's spelling."""
    levels = [level.strip() for level in text.split(",")]
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if all(level in (str(kind(level)), f"{kind(level):g}") for level in levels):
                return [kind(level) for level in levels]
    return levels


def _check_out(out: Path | None, *sources: Path | None) -> None:
    from alba_jax.data.files import check_writable

    if out is None:
        return
    check_writable(out)
    if out.exists() and any(s is not None and s.exists() and out.samefile(s) for s in sources):
        raise InputError(f"--out would overwrite the input file {out}. Choose another name.")


def _emit(table: "pd.DataFrame", out: Path | None, shown: list[str] | None = None) -> None:
    """CSV to a file or a pipe; on a terminal, the `shown` columns aligned for reading."""
    from alba_jax.data.files import csv_text, write_table

    if out is not None:
        write_table(table, out)
        _say(f"Wrote {out}.")
    elif shown and sys.stdout.isatty():
        typer.echo(table[shown].to_string(index=False, float_format="{:.3f}".format))
        _say("For standard errors, AIC and BIC too, add --out fits.csv.")
    else:
        typer.echo(csv_text(table), nl=False)


def _say(message: str) -> None:
    typer.echo(message, err=True)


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
    try:
        app()
    except InputError as error:
        _say(f"Error: {error}")
        sys.exit(2)
