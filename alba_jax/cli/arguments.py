"""The options that commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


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
