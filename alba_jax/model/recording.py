"""How an experiment recorded its trials: deadlines, trimming, no-go and scored responses."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import is_blank, label_text, numbers, require_column, where
from alba_jax.data.markers import IMPLAUSIBLE_RT
from alba_jax.errors import InputError
from alba_jax.numerics.batch import Floats

_NO_DEADLINE = "deadline", math.inf
# The labels of a correct response and of an error.
SCORES = (("1", "0"), ("true", "false"), *(("correct", x) for x in ("wrong", "incorrect", "error")))
_RIGHT, _WRONG = zip(*SCORES, strict=True)
_OPPOSITES = dict(SCORES) | {wrong: right for right, wrong in SCORES}


def _seconds(name: str, value: Any, above: float, most: float) -> float:
    if not isinstance(value, Real) or not (
        0 <= float(value) < most or (name, value) == _NO_DEADLINE
    ):
        raise InputError(f"{name} is {value!r}, but it must be a time in seconds, below {most:g}.")
    if float(value) <= above:
        raise InputError(f"{name} is {value:g}, but it must be above {above:g}.")
    return float(value)


def _rts(trials: pd.DataFrame) -> Floats:
    return numbers(trials, "rt", allow_blank=True, allow_inf=True)


class Recording(NamedTuple):
    """The arguments of `Model` that have these names."""

    deadline: float | str | None = None
    min_rt: float | None = None
    max_rt: float | None = None
    no_go: str | None = None
    accuracy_only: bool = False
    set_size: str | None = None
    lapse_rts: tuple[float, float] | None = None

    @classmethod
    def checked(cls, **given: Any) -> "Recording":
        no_go, lapse_rts = given["no_go"], given["lapse_rts"]
        if not isinstance(given["set_size"], str | None):
            raise InputError(
                "set_size must be a column's name. For a fixed size, list the options."
            )
        if lapse_rts is not None:
            if np.shape(lapse_rts) != (2,):
                raise InputError(f"lapse_rts must be a least and a greatest rt, not {lapse_rts}.")
            first = _seconds("lapse_rts", lapse_rts[0], -math.inf, IMPLAUSIBLE_RT)
            given["lapse_rts"] = first, _seconds("lapse_rts", lapse_rts[1], first, IMPLAUSIBLE_RT)
        if given["min_rt"] is not None:
            given["min_rt"] = _seconds("min_rt", given["min_rt"], -math.inf, IMPLAUSIBLE_RT / 10)
        for name, most in (("max_rt", 10 * IMPLAUSIBLE_RT), ("deadline", IMPLAUSIBLE_RT)):
            is_column = name == "deadline" and isinstance(given[name], str)
            if given[name] is not None and not is_column:
                given[name] = _seconds(name, given[name], given["min_rt"] or 0, most)
        self = cls(**given)._replace(
            no_go=None if no_go is None else label_text(no_go),
            accuracy_only=bool(given["accuracy_only"] or given["set_size"]),
        )
        if self.no_go and self.accuracy_only:
            raise InputError("A no-go option needs each trial's response, not only its accuracy.")
        return self

    def settings(self) -> dict[str, Any]:
        return {name: x for name, x in self._asdict().items() if x is not None and x is not False}

    @property
    def omits(self) -> bool:
        return self.deadline is not None or self.no_go is not None

    @property
    def trims(self) -> bool:
        return self.min_rt is not None or self.max_rt is not None

    @property
    def columns(self) -> list[str]:
        return [x for x in (self.deadline, self.set_size) if isinstance(x, str)]

    def deadlines(self, trials: pd.DataFrame) -> Floats | None:
        """A blank in a column of deadlines means that the trial had none."""
        if not isinstance(self.deadline, str):
            return None if self.deadline is None else np.full(len(trials), float(self.deadline))
        column = require_column(trials, self.deadline, "It is named as the deadline.")
        seconds = numbers(trials, column, allow_blank=True, allow_inf=True)
        wrong = (seconds <= (self.min_rt or 0)) | ((seconds > IMPLAUSIBLE_RT) & (seconds < np.inf))
        if wrong.any():
            raise InputError(
                f"{column} is {seconds[wrong][0]:g} at {where(trials, wrong)}, but a deadline must "
                f"be in seconds, and above {self.min_rt or 0:g}. Correct it, or leave it blank."
            )
        return np.where(np.isnan(seconds), np.inf, seconds)

    def late(self, trials: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether a trial has no rt, or one at or after its deadline."""
        rt, deadlines = _rts(trials), self.deadlines(trials)
        return ~(rt < (np.inf if deadlines is None else deadlines))

    def uninformative(self, trials: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether a trial's response says nothing of the options: it may only mean too late."""
        timed = "rt" in trials and self.deadline is not None
        return self.silent(trials) | (
            self.late(trials) & trials["rt"].notna().to_numpy() if timed else False
        )

    def silent(self, trials: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether a trial has no response, and nothing that says that it should have one."""
        return is_blank(trials["response"]) & (self.late(trials) if "rt" in trials else True)

    def omitted(self, trials: pd.DataFrame) -> NDArray[np.bool_]:
        timeless = ~np.isfinite(_rts(trials))
        withheld = np.zeros(len(trials), bool)
        if self.no_go is not None:
            withheld = (trials["response"].map(label_text) == self.no_go).to_numpy()
        silent, deadlines = self.silent(trials), self.deadlines(trials)
        if (unexplained := timeless & ~silent & ~withheld).any():
            raise InputError(
                f"rt is missing at {where(trials, unexplained)}, which has a response. Fill it in, "
                "or blank the response. If that response is to withhold, name it with --no-go."
            )
        endless = deadlines is None or (isinstance(self.deadline, str) and np.isinf(deadlines))
        if self.no_go is None and (unexpected := silent & endless).any():
            raise InputError(
                f"rt is missing at {where(trials, unexpected)}, and so is the response. If the "
                "time ran out, give it with --deadline, or Model(deadline=). If the row is no "
                "trial, remove it, or choose the trials with --where."
            )
        return self.late(trials) | withheld

    def trim(self, trials: pd.DataFrame) -> tuple[NDArray[np.bool_], dict[str, int]]:
        """Which trials to use, and how many were left out for each reason."""
        if not self.trims:
            return np.ones(len(trials), bool), {}
        rt = _rts(trials)
        # A trial with no response is not trimmed, whatever its rt, and so is found out later.
        seen = ~self.omitted(trials) & ~is_blank(trials["response"])
        least, most = self.min_rt or 0, self.max_rt or np.inf
        reasons = {
            f"faster than {least:g} s": seen & (rt < least),
            f"slower than {most:g} s": seen & (rt > most),
        }
        kept = ~np.any(list(reasons.values()), 0)
        if not (kept & seen).any():
            raise InputError(
                f"No response lies between {least:g} and {most:g} s. Widen that range."
            )
        return kept, {reason: int(x.sum()) for reason, x in reasons.items() if x.any()}

    def scores(self, given: pd.Series) -> list[str]:
        """The labels of a correct response and of an error, among the responses `given`."""
        found = set(given.map(label_text).unique())
        right, wrong = ([x for x in found if x.casefold() in kind] for kind in (_RIGHT, _WRONG))
        if len(right) > 1 or len(wrong) > 1 or len(right) + len(wrong) < len(found):
            raise InputError(
                "With only accuracy recorded, the responses must be correct and error, 1 and 0, or "
                f"true and false, not: {', '.join(sorted(found)[:6])}. Name that column with "
                "--response."
            )
        right = right or [_OPPOSITES[wrong[0].casefold()] if wrong else "correct"]
        return [*right, *(wrong or [_OPPOSITES[right[0].casefold()]])]

    def guessing_rts(self, trials: pd.DataFrame, deadlines: Any) -> tuple[float, float]:
        """By default, from 0 to the last moment at which a response could count or did come."""
        if self.lapse_rts:
            return self.lapse_rts
        last = min(self.max_rt or np.inf, np.inf if deadlines is None else deadlines.max())
        if last == np.inf and "rt" in trials:
            rt = _rts(trials)
            last = rt[np.isfinite(rt)].max(initial=0) or np.inf
        if last == np.inf:
            raise InputError("Say when lapses can come: --lapse-rts 0:2, or lapse_rts=(0, 2).")
        return 0.0, float(last)
