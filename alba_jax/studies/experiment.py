"""A design that is simulated again and again, a round of repeats at a time."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from alba_jax.data.designs import as_design
from alba_jax.errors import InputError
from alba_jax.inference.fitting.fits import Fits
from alba_jax.inference.predict import record_behind
from alba_jax.inference.simulate import draw_trials
from alba_jax.inference.values import coefficient_rows
from alba_jax.model.between import between_subject_terms
from alba_jax.model.binding import bind
from alba_jax.model.model import Model
from alba_jax.model.record import Record, fingerprint
from alba_jax.numerics.batch import Floats
from alba_jax.studies.truths import Source, draw_truths

Studied = Model | Fits | xr.DataTree

MOST_DATA_SETS = 2_000_000
# The same on every machine, so that no result depends on the machine.
_TRIALS_A_ROUND = 2**20
_DATA_SETS_A_ROUND = 8192


def template_of(model: Studied, design: pd.DataFrame | None) -> Record:
    """The model bound to one repeat of the design. An earlier result brings its own trials."""
    if not isinstance(model, Model):
        if design is not None:
            raise InputError(
                "An earlier result brings its own trials. For another design, give its model "
                "first, and the result as the parameters."
            )
        return record_behind(model)
    if design is None:
        raise InputError("Give a design: alba.make_design(...), or trials of your own.")
    trials = as_design(design)
    return Record(model, bind(model, trials), trials)


def checked_repeats(repeats: int | None, template: Record, usual_data_sets: int) -> int:
    subjects = len(template.subjects)
    repeats = -(-usual_data_sets // subjects) if repeats is None else repeats
    if not 1 <= repeats * subjects <= MOST_DATA_SETS:
        raise InputError(
            f"repeats must be 1 or more, and give at most {MOST_DATA_SETS:,} data sets, not "
            f"{repeats:,} of {subjects:,} subjects."
        )
    return repeats


def repeats_a_round(template: Record, repeats: int) -> int:
    """Rounds are about equal, so that one program serves them all."""
    most = min(
        _TRIALS_A_ROUND // len(template.trials), _DATA_SETS_A_ROUND // len(template.subjects)
    )
    return -(-repeats // -(-repeats // max(1, most)))


class Outcomes(NamedTuple):
    """For every trial of some repeats. `response` indexes `labels`, or is -1."""

    rt: Floats
    response: NDArray[np.intp]
    labels: list[str]


@dataclasses.dataclass(frozen=True)
class Experiment:
    """`truths` and `coefficients` have a row for each subject of each repeat."""

    template: Record
    truths: pd.DataFrame
    coefficients: Floats
    seed: tuple[int, ...]

    @classmethod
    def of(cls, template: Record, source: Source, repeats: int, *seed: int) -> "Experiment":
        truths = draw_truths(source, template, repeats, np.random.default_rng([*seed, 0]))
        coefficients = coefficient_rows(template.design, truths, template.subject)
        blank = truths.reindex(columns=template.design.free_names).isna().to_numpy()
        needed = ~np.tile(template.unused()[:, template.design.free], (repeats, 1))
        given = np.isin(template.design.free_names, truths.columns)
        if (blank & needed & given).any():
            name = template.design.free_names[(blank & needed & given).any(0).argmax()]
            raise InputError(f"{name} is blank in a row of true values. Fill it in, or remove it.")
        return cls(template, truths, coefficients, seed)

    def subjects_own_values(self) -> Floats:
        """The free coefficients as a hierarchy has them: each holds any between-subject effect."""
        design, subjects = self.template.design, len(self.template.subjects)
        varying, loadings = between_subject_terms(design, self.template.subject)
        values = self.coefficients.reshape(-1, subjects, len(design.coefficients)).copy()
        values[..., varying] = (loadings @ values[..., design.free, None])[..., 0]
        return np.concatenate(values)[:, design.free]

    def fingerprint(self, *settings: object) -> str:
        template, arrays = self.template, (self.template.subject, self.coefficients)
        return fingerprint(template.model, template.design, arrays, self.seed, *settings)

    def simulate(self, repeats: range, round_size: int) -> Outcomes:
        """A whole round is drawn even if fewer repeats are left, which needs no new program."""
        template, subjects = self.template, len(self.template.subjects)
        rows = (repeats.start * subjects + np.arange(round_size * subjects)) % len(self.truths)
        row = (subjects * np.arange(round_size)[:, None] + template.subject).ravel()
        seed = int(np.random.default_rng([*self.seed, 1, repeats.start]).integers(2**32))
        rt, response = draw_trials(
            template.design, template.trials, self.coefficients[rows], row, seed, False
        )
        wanted = len(repeats) * len(template.trials)
        rt, response = rt[:wanted], response[:wanted]
        if (response < 0).any() and not template.model.recording.omits:
            raise InputError(
                "On some simulated trials no response ever comes. Say what the experiment would "
                "do then: give the model a deadline, or a max_rt."
            )
        return Outcomes(rt, response, template.design.responses)


def repeated(template: Record, outcomes: Outcomes, columns: Any = ()) -> Record:
    """One record in which each subject of each repeat is a subject. It keeps only these columns.

    Simulated trials skip the checks that a file's must pass: a very slow one is no slip.
    """
    design, subjects = template.design, len(template.subjects)
    repeats = len(outcomes.rt) // len(template.trials)
    trial = np.tile(np.arange(len(template.trials)), repeats)
    order = np.array([*map(design.responses.index, outcomes.labels), -1])
    kept = template.trials[list(columns)].astype("category")
    return Record(
        template.model,
        dataclasses.replace(design, cell_of_trial=design.cell_of_trial[trial]),
        kept.iloc[trial],
    ).with_outcomes(
        (subjects * np.arange(repeats)[:, None] + template.subject).ravel(),
        outcomes.rt,
        order[outcomes.response],
    )


def labelled(template: Record, count: int) -> pd.DataFrame:
    """The repeat and the subject of each of that many data sets."""
    repeat, subject = np.divmod(np.arange(count), len(template.subjects))
    return pd.DataFrame({"repeat": repeat + 1, "subject": template.subjects.to_numpy()[subject]})
