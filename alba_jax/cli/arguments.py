"""The options that commands share, and their values as the Python API takes them."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import alba_jax as alba
from alba_jax.cli.output import is_netcdf, say
from alba_jax.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def option(*names: str, about: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=about, metavar=metavar, show_default=False)


Texts = list[str] | None
Family = Annotated[
    str, option("--model", "-m", about="lba, alba, ddm, rdm or lnr.", metavar="FAMILY")
]
Formulas = Annotated[
    Texts,
    option(
        "--formula",
        "-f",
        about="Such as 'B ~ instruction' or 'A = B / 2'. Repeatable.",
        metavar="TEXT",
    ),
]
RuleName = Annotated[
    str | None,
    option(about="ALBA, RDM: win_all (the default), lose_all or lose_one.", metavar="NAME"),
]
Inputs = Annotated[
    str | None,
    option(about="ALBA, RDM: one input column for each option, in order.", metavar="A,B,.."),
]
DriftRule = Annotated[
    str | None,
    option(
        about="ALBA, RDM: contrast (default), difference_sum, ratio, exponential.", metavar="NAME"
    ),
]
Drift = Annotated[
    str,
    option(
        about="LBA, ALBA: truncated_normal (the default), normal, lognormal, gamma or frechet.",
        metavar="NAME",
    ),
]
Upper = Annotated[
    str | None,
    option(
        about="DDM: the response at the upper boundary. Default: the stimulus.", metavar="LABEL"
    ),
]
Fixed = Annotated[Texts, option(about="Such as A=0. Repeatable.", metavar="NAME=VALUE")]
Options = Annotated[
    str | None, option(about="The responses, in order. Default: sorted.", metavar="A,B,..")
]
Column = Annotated[str | None, option(about="That column's name in the file.", metavar="COLUMN")]
Out = Annotated[
    Path | None,
    option("--out", "-o", about="Write CSV here, not to standard output.", metavar="FILE"),
]
TrialsFiles = Annotated[
    list[Path] | None, typer.Argument(help="CSV, TSV, xlsx or parquet, with one row a trial.")
]
Transform = Annotated[
    str | None, option(about="Of the inputs: power, log or sigmoid.", metavar="NAME")
]
SvRule = Annotated[str | None, option(about="linear: sv grows with the drift.", metavar="NAME")]
Deadline = Annotated[
    str | None, option(about="Later trials are omissions.", metavar="SECONDS|COLUMN")
]
RtLimit = Annotated[float | None, option(about="Trim here, and allow for that.", metavar="SECONDS")]
NoGo = Annotated[
    str | None, option(about="The option that is chosen by not responding.", metavar="LABEL")
]
AccuracyOnly = Annotated[
    bool, option("--accuracy-only", about="The responses say only correct or error.")
]
SetSize = Annotated[
    str | None, option(about="The number of options; implies --accuracy-only.", metavar="COLUMN")
]
Lapse = Annotated[
    str | None, option(about="The share of guesses, or 'estimate'.", metavar="SHARE|estimate")
]
LapseRts = Annotated[
    str | None, option(about="When guesses come. Default: 0 to the last rt.", metavar="LOW:HIGH")
]
Missing = Annotated[
    Texts, option(about="Marks a missing rt or response. Repeatable.", metavar="[COLUMN=]VALUE")
]
Where = Annotated[Texts, option(about="Keep only such rows. Repeatable.", metavar="COLUMN=VALUE")]
Sheet = Annotated[str | None, option(about="Of a workbook with several.", metavar="NAME")]
Bounds = Annotated[
    Texts, option(about="Such as t0=0.1: or A=0:2. Repeatable.", metavar="NAME=LOW:HIGH")
]
RtUnit = Annotated[Literal["s", "ms"], typer.Option(help="Unit of the file's rt.")]
Example = Annotated[
    bool, option("--example", about="Use the simulated example data in place of a file.")
]
Seed = Annotated[int, typer.Option(help="Seed of the random numbers.")]
Objective = Annotated[
    Literal["likelihood", "qmp"], typer.Option(help="qmp is quantile maximum probability.")
]
By = Annotated[
    str | None, option(about="qmp: further columns that make conditions.", metavar="A,B,..")
]
Starts = Annotated[int | None, option(about="Random starts a subject. Default: 4.")]
Group = Annotated[
    str, option(about="independent (the default), correlated or truncated_normal.", metavar="NAME")
]
Priors = Annotated[
    Texts, option(about="Such as 'mu_B=Normal(0, 0.5)'. Repeatable.", metavar="NAME=PRIOR")
]


_AS_GIVEN = ("upper", "transform", "sv", "min_rt", "max_rt", "no_go", "accuracy_only", "set_size")


def make_model(chosen: dict[str, Any]) -> "alba.Model":
    """From a command's arguments, by name."""
    rule, inputs, options = chosen["rule"], chosen["inputs"], chosen["options"]
    bounds = pairs("--bound", chosen.get("bound"))
    return alba.Model(
        chosen["model"],
        *(chosen["formula"] or ()),
        rule=rule and _as_name(rule),
        inputs=None if inputs is None else inputs.split(","),
        drift_rule=chosen["drift_rule"],
        drift=_as_name(chosen["drift"]),
        deadline=_number_or_text(chosen["deadline"]),
        lapse=_number_or_text(chosen["lapse"]),
        lapse_rts=chosen["lapse_rts"] and _range("--lapse-rts", chosen["lapse_rts"]),
        **{name: chosen[name] for name in _AS_GIVEN},
        fixed=numbers("--fix", chosen["fix"]),
        bounds={name: _interval(name, text) for name, text in bounds.items()},
        options=None if options is None else options.split(","),
        group=_as_name(chosen.get("group", "independent")),
        priors=pairs("--prior", chosen.get("prior")),
    )


def _number_or_text(text: str | None) -> Any:
    with contextlib.suppress(ValueError):
        return text and float(text)
    return text


def _range(flag: str, text: str) -> tuple[float, float]:
    low, _, high = text.partition(":")
    return _number(flag, low), _number(flag, high)


def _as_name(text: str) -> str:
    return text.lower().replace("-", "_")


def column_names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def read_chosen_trials(chosen: dict[str, Any]) -> "pd.DataFrame":
    if chosen["example"] == bool(chosen["files"]):
        raise InputError("Give a CSV file of trials or --example, but not both.")
    names = ("rt", "response", "subject", "stimulus", "rt_unit", "missing", "sheet")
    settings = given(
        **{name: chosen[name] for name in names}, where=pairs("--where", chosen["where"])
    )
    trials = (
        alba.example_trials()
        if chosen["example"]
        else alba.read_trials(chosen["files"], **settings)
    )
    others = trials.attrs["rows"] - len(trials)
    say(
        f"Read {len(trials):,} trials" + (f"; --where left out {others:,} rows." if others else ".")
    )
    return trials


def read_design(
    file: Path | None, chosen: dict[str, Any], models: "Iterable[alba.Model]"
) -> "pd.DataFrame":
    from alba_jax.data.reading import read_table
    from alba_jax.data.trials import ROLES

    trials, subjects = chosen["trials"], chosen["subjects"]
    if (file is None) == (trials is None) or (file and (subjects or chosen["factor"])):
        raise InputError("Give either a design file, or --trials with any --subjects and --factor.")
    if file is not None:
        columns = [x for model in models for x in (*model.columns, *model.recording.columns)]
        return read_table(file, [*ROLES, *columns], ROLES[1:])
    factors = {name: levels(text) for name, text in pairs("--factor", chosen["factor"]).items()}
    if {"trials", "subjects"} & factors.keys():
        raise InputError("A factor cannot be named trials or subjects. Rename it.")
    return alba.make_design(trials, 1 if subjects is None else subjects, **factors)


def read_parameters(file: Path) -> Any:
    from alba_jax.data.reading import read_table

    return alba.load(file) if is_netcdf(file) else read_table(file, ["subject", "t0"], ["subject"])


def true_value(name: str, text: str) -> Any:
    """A number, a range, or else the text of a distribution."""
    return _range(name, text) if ":" in text else _number_or_text(text)


def given(**settings: Any) -> dict[str, Any]:
    """The settings that the user chose; the others keep the Python API's defaults."""
    return {name: value for name, value in settings.items() if value is not None}


def pairs(flag: str, texts: Texts) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        # A name can hold = within its brackets, and a prior within its parentheses.
        split = re.fullmatch(r"((?:[^=[]|\[.*\])*)=(.*)", text)
        name, value = (part.strip() for part in split.groups()) if split else ("", "")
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


def numbers(flag: str, texts: Texts) -> dict[str, float]:
    return {name: _number(name, text) for name, text in pairs(flag, texts).items()}


def _interval(name: str, text: str) -> tuple[float | None, float | None]:
    lower, colon, upper = text.partition(":")
    if not colon:
        raise InputError(f"--bound takes NAME=LOW:HIGH, with either left blank, not {name}={text}.")
    return _number(name, lower) if lower else None, _number(name, upper) if upper else None


def levels(text: str) -> list[Any]:
    """Numbers, if that changes no level's spelling."""
    levels = [level.strip() for level in text.split(",")]
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if all(level in (str(kind(level)), f"{kind(level):g}") for level in levels):
                return [kind(level) for level in levels]
    return levels
