"""A model together with its trials: all that is needed to predict them or to judge a result."""

import dataclasses
import functools
import hashlib
import json
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import label_text, where
from alba_jax.data.markers import check_not_endless, check_times
from alba_jax.data.reading import check_rows
from alba_jax.data.trials import response_times, subjects, with_standard_names
from alba_jax.distributions.support import NO_RESPONSE
from alba_jax.errors import InputError, listing
from alba_jax.model.binding import bind
from alba_jax.model.design import Design
from alba_jax.model.layout import pack
from alba_jax.model.likelihood import Packed
from alba_jax.model.merging import merge_options
from alba_jax.model.model import Model
from alba_jax.model.options import option_index
from alba_jax.model.rows import sorted_rows, with_sketches
from alba_jax.model.tallies import pack_tallies
from alba_jax.numerics.batch import Floats

_USES_OF_SKETCH = 8  # by a fit, for each use of the trials themselves


class Merged(NamedTuple):
    """The trials as the likelihood takes them.

    Attributes:
        log_copies: What merging options has added to each trial's log likelihood.
        sketch_of: For each subject, the one in `packed` that is its sketch, or else itself.
    """

    design: Design
    packed: Packed
    log_copies: Floats
    sketch_of: NDArray[np.intp]


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """`trials` has standard column names, and `design` is the model bound to it.

    `left_out` counts the trials that were trimmed, by reason; `lost` are the subjects who had no
    others.
    """

    model: Model
    design: Design
    trials: pd.DataFrame
    left_out: dict[str, int] = dataclasses.field(default_factory=dict)
    lost: tuple[Any, ...] = ()

    @classmethod
    def of(cls, model: Model, table: pd.DataFrame) -> "Record":
        """From all the trials that there are, once they have passed their checks."""
        table = with_standard_names(table, {"rt": "rt", "response": "response"})
        check_rows(len(table))
        rt, recording = response_times(table), model.recording
        if recording.max_rt is None and recording.deadline is None:
            check_not_endless(table, rt)
        kept, left_out = recording.trim(table)
        check_times(table, rt, kept & ~recording.omitted(table))
        trials = table[kept] if left_out else table
        lost: tuple[Any, ...] = ()
        if left_out:
            everyone, left = subjects(table)[1], subjects(trials)[1].map(label_text)
            lost = tuple(everyone[~everyone.map(label_text).isin(left)])
        return cls(model, bind(model, trials), trials, left_out, lost)

    def with_outcomes(
        self, subject: NDArray[np.intp], rt: Floats, response: NDArray[np.intp]
    ) -> "Record":
        """The same, for trials that were simulated. Its subjects are numbered."""
        record, numbers = dataclasses.replace(self), pd.Series(np.arange(subject.max() + 1))
        vars(record).update(_subjects=(subject, numbers), rt=rt, response=response)
        return record

    def describe_use(self) -> str:
        used, omitted = len(self.trials), self.response < 0
        text = f"Used all {used:,} trials."
        if self.left_out:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
            total = used + sum(self.left_out.values())
            text = f"Used {used:,} of {total:,} trials. Left out: {reasons}."
        if self.lost:
            text += f" None is left of subject {listing(self.lost)}."
        if omitted.any():
            late = (omitted & np.isfinite(response_times(self.trials))).sum()
            text += f" Omissions: {omitted.sum():,}"
            text += f", of which {late:,} have an rt that does not count." if late else "."
        return f"{text} {self.design.describe_options()}"

    @functools.cached_property
    def _subjects(self) -> tuple[NDArray[np.intp], pd.Series]:
        return subjects(self.trials)

    @property
    def subject(self) -> NDArray[np.intp]:
        """Each trial's position among `subjects`."""
        return self._subjects[0]

    @property
    def subjects(self) -> pd.Series:
        return self._subjects[1]

    @functools.cached_property
    def rt(self) -> Floats:
        """inf for an omission."""
        return np.where(
            self.model.recording.omitted(self.trials), np.inf, response_times(self.trials)
        )

    @functools.cached_property
    def response(self) -> NDArray[np.intp]:
        """Each trial's position among `design.responses`, or -1 for an omission."""
        design, trials, answered = self.design, self.trials, np.isfinite(self.rt)
        response = np.full(len(trials), NO_RESPONSE)
        response[answered] = option_index(trials[answered], "response", design.responses)
        if design.cells.wrong is not None:
            can_err = design.cells.wrong * (
                True if design.cells.available is None else design.cells.available
            )
            if (faultless := (response == 1) & ~can_err.any(-1)[design.cell_of_trial]).any():
                raise InputError(
                    f"response is an error at {where(trials, faultless)}, but every option "
                    "there has the highest input. Give a stimulus column that says which was right."
                )
        elif design.cells.available is not None:
            absent = ~design.cells.available[design.cell_of_trial, response] & answered
            if absent.any():
                raise InputError(
                    f"response is {design.options[response[absent][0]]!r} at "
                    f"{where(trials, absent)}, but that option's input is blank, so it was not on "
                    "offer. Correct the row, or put the inputs in the order of the options: "
                    f"{', '.join(design.options)}."
                )
        return response

    @property
    def response_labels(self) -> NDArray[np.str_]:
        """Blank for an omission."""
        return np.array([*self.design.responses, ""])[self.response]

    def unused(self) -> NDArray[np.bool_]:
        """[subject, coefficient]: none of the subject's trials depends on it."""
        cell = self.design.cell_of_trial
        counts = [np.bincount(self.subject, enters[cell]) for enters in self.design.dependence().T]
        return np.stack(counts, -1) == 0

    def merged(self, sketched: bool = False) -> Merged:
        design, response = merge_options(self.design, self.response)
        counts = design.cells.available
        copies = np.ones(len(response))
        if counts is not None and design.cells.wrong is None:
            copies = np.where(response < 0, copies, counts[design.cell_of_trial, response])
        rows = sorted_rows(self.subject, design.cell_of_trial, response, self.rt)
        sketch_of, uses = np.arange(len(self.subjects)), np.ones(len(self.subjects))
        if sketched:
            rows, sketch_of = with_sketches(rows, len(uses))
            uses = np.append(uses, 0 * uses)
            uses[sketch_of] += _USES_OF_SKETCH
        tallies = pack_tallies(design, self.subject, response < 0)
        packed = pack(design, rows, uses)._replace(tallies=tallies)
        return Merged(design, packed, np.log(copies), sketch_of)

    @functools.cached_property
    def _outcomes(self) -> pd.DataFrame:
        """In an order that does not depend on the file's, or on the model's order of options."""
        labels = self.response_labels
        table = pd.DataFrame({"subject": self.subject, "rt": self.rt.round(9), "response": labels})
        return table.sort_values(list(table.columns), kind="stable")

    def trial_order(self, conditions: list[str]) -> NDArray[np.intp]:
        """An order that is the same in every record of these trials. `conditions` break ties."""
        ties = {f"by {name}": self.trials[name].map(label_text).to_numpy() for name in conditions}
        table = self._outcomes.sort_index().assign(**ties)
        return table.sort_values(list(table.columns), kind="stable").index.to_numpy()

    def fingerprint(self, *settings: object) -> str:
        """Of all that decides a result with these settings, and of nothing about this machine."""
        outcomes = self.subject, self.response, self.rt
        return fingerprint(self.model, self.design, outcomes, *settings)

    def trials_ids(self) -> list[str]:
        """For each subject, a name that only the same responses and rts will get."""
        table, ends = self._outcomes, np.bincount(self.subject).cumsum()[:-1]
        rts, responses = (np.split(table[name].to_numpy(), ends) for name in ("rt", "response"))
        pairs = zip(rts, responses, strict=True)
        return ["t" + digest(rt, "\n".join(response))[:15] for rt, response in pairs]


def fingerprint(model: Model, design: Design, arrays: Any, *settings: object) -> str:
    # NumPyro lists a distribution's numbers in an order that differs from process to process.
    numbers = np.sort(np.concatenate([[], *map(np.ravel, jax.tree.leaves(model.priors))]))
    arrays = jax.tree.leaves([numbers, design.cells, design.cell_of_trial, arrays])
    text = json.dumps([model.settings(), *settings], sort_keys=True, default=int)
    return digest(text, *(np.asarray(array, float) for array in arrays))


def digest(*parts: NDArray[np.generic] | str) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data)
    return hashed.hexdigest()
