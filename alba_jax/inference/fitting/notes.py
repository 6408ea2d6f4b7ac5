"""What a subject's trials show about their fit: anticipations, and responses that never came."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from alba_jax.data.columns import labels, places, stimulus_labels
from alba_jax.errors import listing
from alba_jax.model.record import Record
from alba_jax.numerics.batch import Floats

_FEWEST_TRIALS = 30
_LARGEST_SHARE = 0.05
_EXPECTED_BY_CHANCE = 0.2  # trials, were the leading edge as slow to rise as a normal's


def too_fast(rt: Floats) -> NDArray[np.bool_]:
    """Well before the leading edge, as a normal through the .1 and .3 quantiles would have it."""
    answered = rt[np.isfinite(rt)]
    if len(answered) < _FEWEST_TRIALS:
        return np.zeros(len(rt), bool)
    (first, second), scores = np.quantile(answered, [0.1, 0.3]), ndtri([0.1, 0.3])
    reach = (scores[0] - ndtri(_EXPECTED_BY_CHANCE / len(answered))) / (scores[1] - scores[0])
    early = rt < first - reach * (second - first)
    return early & (early.sum() <= max(3, _LARGEST_SHARE * len(answered)))


def anticipation_notes(record: Record) -> list[str]:
    """For each subject; empty where there is nothing to say."""
    order = np.argsort(record.subject, kind="stable")
    notes = []
    for rows in np.split(order, np.bincount(record.subject).cumsum()[:-1]):
        early = rows[too_fast(record.rt[rows])]
        notes.append(
            f"t0 is held down by responses as fast as {record.rt[early].min():g} s, at "
            f"{places(record.trials.index[early])}; if they are guesses, use --min-rt or --lapse"
            if len(early)
            else ""
        )
    return notes


def missing_responses(record: Record) -> list[str]:
    """For each subject, the likeliest reason if the fit has failed."""
    names, answered = np.array(record.design.responses), record.response >= 0
    given = np.zeros((len(record.subjects), len(names)), bool)
    given[record.subject[answered], record.response[answered]] = True
    expected = names != record.model.recording.no_go
    reasons = [
        "no responses"
        if not row.any()
        else f"never responded {listing(names[expected & ~row])}" * bool((expected & ~row).any())
        for row in given
    ]
    if stimulus_labels(record.trials) and record.design.cells.wrong is None:
        erred = answered & (record.response_labels != np.asarray(labels(record.trials, "stimulus")))
        faultless = np.bincount(record.subject, erred) == 0
        reasons = [
            why or "no errors" * bool(none) for why, none in zip(reasons, faultless, strict=True)
        ]
    return reasons
