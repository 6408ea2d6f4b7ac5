"""A model together with its trials: all that is needed to predict them or to judge a result."""

import dataclasses
import functools
import hashlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import label_text, where
from alba_jax.data.trials import response_times, subjects
from alba_jax.errors import InputError
from alba_jax.model.design import Design
from alba_jax.model.likelihood import Packed, pack
from alba_jax.model.merging import merge_options
from alba_jax.model.model import Model
from alba_jax.model.options import option_index


class Merged(NamedTuple):
    """The trials as the likelihood takes them.

    Attributes:
        log_copies: What merging options has added to each trial's log likelihood.
    """

    design: Design
    packed: Packed
    log_copies: NDArray[np.float64]


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """`trials` has standard column names, and `design` is the model bound to it."""

    model: Model
    design: Design
    trials: pd.DataFrame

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
    def rt(self) -> NDArray[np.float64]:
        return response_times(self.trials)

    @functools.cached_property
    def response(self) -> NDArray[np.intp]:
        design, trials = self.design, self.trials
        response = option_index(trials, "response", design.options)
        if design.cells.available is not None:
            absent = ~design.cells.available[design.cell_of_trial, response]
            if absent.any():
                raise InputError(
                    f"response is {design.options[response[absent][0]]!r} at "
                    f"{where(trials, absent)}, but that option's input is blank, so it was not on "
                    "offer. Correct the row, or put the inputs in the order of the options: "
                    f"{', '.join(design.options)}."
                )
        return response

    def unused(self) -> NDArray[np.bool_]:
        """[subject, coefficient]: none of the subject's trials depends on it."""
        cell = self.design.cell_of_trial
        counts = [np.bincount(self.subject, enters[cell]) for enters in self.design.dependence().T]
        return np.stack(counts, -1) == 0

    def merged(self) -> Merged:
        design, response = merge_options(self.design, self.response)
        counts = design.cells.available
        copies = (
            np.ones(len(response)) if counts is None else counts[design.cell_of_trial, response]
        )
        packed = pack(design, self.subject, self.rt, response)
        return Merged(design, packed, np.log(copies.astype(float)))

    @functools.cached_property
    def _outcomes(self) -> pd.DataFrame:
        """In an order that does not depend on the file's, or on the model's order of options."""
        labels = np.array(self.design.options)[self.response]
        table = pd.DataFrame({"subject": self.subject, "rt": self.rt.round(9), "response": labels})
        return table.sort_values(list(table.columns), kind="stable")

    def trial_order(self, conditions: list[str]) -> NDArray[np.intp]:
        """An order that is the same in every record of these trials. `conditions` break ties."""
        ties = {f"by {name}": self.trials[name].map(label_text).to_numpy() for name in conditions}
        table = self._outcomes.sort_index().assign(**ties)
        return table.sort_values(list(table.columns), kind="stable").index.to_numpy()

    def trials_ids(self) -> list[str]:
        """For each subject, a name that only the same responses and rts will get."""
        return [
            "t" + digest(rows.rt.to_numpy(), "\n".join(rows.response))[:15]
            for _, rows in self._outcomes.groupby("subject")
        ]


def digest(*parts: NDArray[np.generic] | str) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.encode() if isinstance(part, str) else part.tobytes())
    return hashed.hexdigest()
