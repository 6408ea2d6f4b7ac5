"""Which options a data set has, and which of them each trial shows and gets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alba_jax.data.columns import (
    is_blank,
    labels,
    numbers,
    require_column,
    sort_labels,
    stimulus_labels,
    where,
)
from alba_jax.data.files import MISSING
from alba_jax.data.markers import check_no_marker, looks_like_marker
from alba_jax.errors import InputError, listing, suggestion
from alba_jax.model.model import Model
from alba_jax.model.recording import SCORES
from alba_jax.numerics.batch import Floats

MOST_OPTIONS = 64
# Labels that leave no doubt, as (upper, lower).
_EVIDENT_BOUNDARIES = (("upper", "lower"), ("1", "-1"), *SCORES)
_NAME_THEM = "list the options with --options, or with Model(options=[...])"


def find_options(model: Model, trials: pd.DataFrame) -> list[str]:
    """The options' labels, in order. Unless the model lists them, the data must be unambiguous."""
    recording = model.recording
    if recording.accuracy_only:
        trials = trials.drop(columns="response", errors="ignore")
        if not (model.inputs or model.options or recording.set_size):
            return _two_options(model, trials)
    elif "response" in trials:
        trials = trials[~recording.uninformative(trials)]
    if recording.set_size:
        largest = int(set_sizes(trials, recording.set_size).max())
        options = [str(number + 1) for number in range(largest)]
    else:
        options = list(model.options) or _options_in_data(model, trials)
    if recording.no_go and recording.no_go not in options:
        if model.options or suggestion(recording.no_go, options, cutoff=1):
            raise InputError(
                f"The no-go option is {recording.no_go!r}, but the options are: {listing(options)}."
            )
        options = sort_labels([*options, recording.no_go])
    if len(options) > MOST_OPTIONS:
        raise InputError(
            f"There are {len(options)} different responses, but the limit is {MOST_OPTIONS}. "
            "Is the right column named as the response?"
        )
    if model.inputs and len(model.inputs) != len(options):
        rarest = ""
        if len(options) > len(model.inputs) and not model.options and "response" in trials:
            responses = labels(trials, "response")
            label = responses.value_counts().idxmin()
            rarest = f" The rarest response is {label!r}, at {where(trials, responses == label)}."
        raise InputError(
            f"There are {len(model.inputs)} input columns but {len(options)} options "
            f"({listing(options)}).{rarest} Correct the responses or the inputs, or {_NAME_THEM}."
        )
    if model.family.two_boundaries and len(options) > 2:
        raise InputError(
            f"The diffusion model has two responses, but there are {len(options)} "
            f"({listing(options)}). Correct them, or {_NAME_THEM}; or choose a race model."
        )
    if len(options) < 2:
        raise InputError(
            f"A choice needs two options, but the data show {len(options)}: {_NAME_THEM}."
        )
    return options


def _two_options(model: Model, trials: pd.DataFrame) -> list[str]:
    """With only accuracy recorded, the stimuli might be conditions, so they set no count."""
    if model.family.two_boundaries:
        return ["correct", "error"]
    if len(stimuli := stimulus_labels(trials)) == 2:
        return sort_labels(stimuli)
    raise InputError(
        f"With only accuracy recorded, the data do not show the options: {_NAME_THEM}; or give "
        "--inputs or --set-size."
    )


def _options_in_data(model: Model, trials: pd.DataFrame) -> list[str]:
    if "response" not in trials:  # a design to simulate
        if model.inputs:
            shown = list(labels(trials, "stimulus").categories) if "stimulus" in trials else []
            numbered = [str(number + 1) for number in range(len(model.inputs))]
            return shown if len(shown) == len(numbered) else numbered
        if "stimulus" in trials:
            return list(labels(trials, "stimulus").categories)
        return ["lower", "upper"] if model.family.two_boundaries else []

    responses = labels(trials, "response")
    options = list(responses.categories)
    for label in options:
        if label.casefold() in MISSING or looks_like_marker(label, responses):
            raise InputError(
                f"response is {label!r} at {where(trials, responses == label)}, which looks like "
                "a missing value. Remove the row, or declare it with --missing; or, if it is a "
                f"real response, {_NAME_THEM}."
            )
    # Where stimuli are right responses, they are a second witness against slips of the keyboard.
    stimuli = stimulus_labels(trials) | {model.recording.no_go}
    if len(stimuli & set(options)) > 1:
        option_index(trials, "response", [label for label in options if label in stimuli])
    return options


def find_responses(model: Model, trials: pd.DataFrame, options: list[str]) -> list[str]:
    if not model.recording.accuracy_only:
        return options
    if "response" not in trials:
        return ["correct", "error"]
    given = trials["response"][~model.recording.uninformative(trials)]
    return model.recording.scores(given[~is_blank(given)])


def set_sizes(trials: pd.DataFrame, name: str) -> Floats:
    sizes = numbers(trials, require_column(trials, name, "It is named as the set size."))
    if (wrong := (sizes < 2) | (sizes > MOST_OPTIONS) | (sizes % 1 != 0)).any():
        raise InputError(
            f"{name} is {sizes[wrong][0]:g} at {where(trials, wrong)}, but a set size is a whole "
            f"number from 2 to {MOST_OPTIONS}."
        )
    return sizes


def wrong_options(
    trials: pd.DataFrame,
    options: list[str],
    inputs: Floats | None,
    set_size: str | None,
) -> NDArray[np.int32]:
    """[trial, option], 1 for an error. The right one is the stimulus, if that is an option; or else
    has the highest input; or else is the first."""
    right = np.zeros(len(trials), np.intp)
    if not set_size and stimulus_labels(trials) & set(options):
        right = option_index(trials, "stimulus", options)
    elif inputs is not None:
        return (inputs != np.nanmax(inputs, -1, keepdims=True)).astype(np.int32)
    return (right[:, None] != np.arange(len(options))).astype(np.int32)


def uses_stimulus(model: Model) -> bool:
    """Whether the model needs to know each trial's right response."""
    matches = any("match" in formula.variables for formula in model.formulas.values())
    return matches or (model.family.pairwise and not model.inputs)


def upper_options(model: Model, trials: pd.DataFrame, options: list[str]) -> NDArray[np.intp]:
    """Which option is at the diffusion's upper boundary on each trial."""
    upper = model.family.settings().get("upper")
    advice = (
        f"Say which response is the upper boundary with --upper {options[1]}, or with "
        f"Model(upper={options[1]!r})"
    )
    if upper is None and "stimulus" in trials:
        stimuli = set(labels(trials, "stimulus").categories)
        if stimuli <= set(options):
            return option_index(trials, "stimulus", options)
        if stimuli & set(options):
            other = sorted(stimuli - set(options))[0]
            raise InputError(
                f"stimulus is {other!r} at {where(trials, labels(trials, 'stimulus') == other)}, "
                f"which is no response. Correct it, unless stimulus is a condition. {advice}, "
                "if it is."
            )
    if upper is None:
        folded = {label.casefold(): label for label in options}
        pair = next((x for x in _EVIDENT_BOUNDARIES if set(x) == set(folded)), None)
        if pair is None:
            raise InputError(f"{advice}; or give a stimulus column that holds the right response.")
        upper = folded[pair[0]]
    if upper not in options:
        raise InputError(
            f"The upper boundary is {upper!r}, which is not one of the responses "
            f"({listing(options)}).{suggestion(upper, options)} Correct it, or {_NAME_THEM}."
        )
    return np.full(len(trials), options.index(upper))


def option_index(trials: pd.DataFrame, column: str, options: Sequence[str]) -> NDArray[np.intp]:
    """The position among the options of each of a column's labels."""
    given = labels(trials, column)
    index = pd.Index(options).get_indexer(given.categories)[given.codes]
    if (index < 0).any():
        raise InputError(
            f"{column} is {given[index < 0][0]!r} at {where(trials, index < 0)}, which is not one "
            f"of the options ({listing(options)}). Correct it or, if it is an option, {_NAME_THEM}."
        )
    return index


def read_inputs(model: Model, trials: pd.DataFrame) -> Floats:
    """The input columns side by side, with NaN for an option that is not on offer."""
    columns = [require_column(trials, name, "It is named as an input.") for name in model.inputs]
    inputs = np.stack([numbers(trials, name, allow_blank=True) for name in columns], -1)
    for name, values in zip(columns, inputs.T, strict=True):
        check_no_marker(trials, name, values)
    too_few = (~np.isnan(inputs)).sum(-1) < 2
    if too_few.any():
        raise InputError(
            f"Fewer than two options have an input at {where(trials, too_few)}. A blank input "
            "means that the option was not on offer. Fill it in or remove the row."
        )
    return inputs
