"""From the text of options to the values that the Python API takes."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import alba_jax as alba
from alba_jax.cli.arguments import Texts
from alba_jax.cli.output import is_netcdf, say
from alba_jax.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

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


def column_names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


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


def numbers(flag: str, texts: Texts) -> dict[str, float]:
    return {name: _number(name, text) for name, text in pairs(flag, texts).items()}


def levels(text: str) -> list[Any]:
    """Numbers, if that changes no level's spelling."""
    levels = [level.strip() for level in text.split(",")]
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if all(level in (str(kind(level)), f"{kind(level):g}") for level in levels):
                return [kind(level) for level in levels]
    return levels


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name} needs a number, such as 0.5, not {text!r}.") from None


def _number_or_text(text: str | None) -> Any:
    with contextlib.suppress(ValueError):
        return text and float(text)
    return text


def _range(flag: str, text: str) -> tuple[float, float]:
    low, _, high = text.partition(":")
    return _number(flag, low), _number(flag, high)


def _interval(name: str, text: str) -> tuple[float | None, float | None]:
    lower, colon, upper = text.partition(":")
    if not colon:
        raise InputError(f"--bound takes NAME=LOW:HIGH, with either left blank, not {name}={text}.")
    return _number(name, lower) if lower else None, _number(name, upper) if upper else None


def _as_name(text: str) -> str:
    return text.lower().replace("-", "_")
