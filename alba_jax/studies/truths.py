"""The true values from which a study's data sets are simulated."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import jax
import numpy as np
import pandas as pd
import xarray as xr
from numpyro.distributions import Distribution

from alba_jax.data.columns import label_text
from alba_jax.errors import InputError
from alba_jax.inference.batches.devices import computing_in
from alba_jax.inference.fitting.fits import Fits
from alba_jax.inference.prior import prior_of
from alba_jax.inference.results.draws import draws_of, named_draws
from alba_jax.inference.values import parameter_table
from alba_jax.model.priors import parse_distribution
from alba_jax.model.record import Record

Source = (
    Mapping[str, Any]
    | Literal["prior"]
    | pd.DataFrame
    | Fits
    | xr.DataTree
    | Callable[[np.random.Generator, int], Any]
)

OF_GROUP = ("group_", "mu_", "sd_")


def draw_truths(
    source: Source, template: Record, repeats: int, random: np.random.Generator
) -> pd.DataFrame:
    """A row for each subject of each repeat, and a column for each value that is given."""
    count = repeats * len(template.subjects)
    if isinstance(source, str) and source == "prior":
        source = prior_of(template, repeats, int(random.integers(2**32)))
    if isinstance(source, xr.DataTree):
        return _from_draws(draws_of(source), template, repeats)
    if isinstance(source, Fits | pd.DataFrame):
        table = parameter_table(template.model, source)
        table = (
            table.reset_index(drop="subject" in table) if table.index.name == "subject" else table
        )
        if table.empty:
            raise InputError("The table of true values has no rows.")
        rows = _rows_for(table.get("subject", [None] * len(table)), template, repeats)
        return table.iloc[rows].drop(columns="subject", errors="ignore").reset_index(drop=True)
    if isinstance(source, Mapping):
        table = pd.DataFrame({name: _draw(name, x, random, count) for name, x in source.items()})
    elif callable(source):
        table = pd.DataFrame(source(random, count)).reset_index(drop=True)
    else:
        raise InputError(
            "Say where the true values come from: ranges by name, as in {'A': (0.3, 1.2)}; "
            f"'prior'; an earlier result; a table; or a function. {source!r} is none of these."
        )
    if len(table) != count:
        raise InputError(f"{count} rows of true values are needed, but there are {len(table)}.")
    for name in map(str, table):
        template.model.parameter_of(name.partition("_")[2] if name.startswith(OF_GROUP) else name)
    return table


def _rows_for(known: Any, template: Record, repeats: int) -> Any:
    """Each subject's own row, if all have one; and otherwise the rows in turn."""
    labels = pd.Index([label_text(x) for x in known])
    wanted = pd.Index(template.subjects.map(label_text))
    if len(wanted) > 1 and labels.is_unique and wanted.isin(labels).all():
        return np.tile(labels.get_indexer(wanted), repeats)
    return np.arange(repeats * len(wanted)) % len(labels)


def _from_draws(draws: xr.Dataset, template: Record, repeats: int) -> pd.DataFrame:
    """Each repeat takes one draw."""
    total = draws.sizes["chain"] * draws.sizes["draw"]
    chosen = np.linspace(0, total - 1, repeats).round().astype(int)
    draw = np.repeat(chosen, len(template.subjects))
    subject = _rows_for(draws["subject"].values, template, repeats)
    values = {
        name: x.values.reshape(total, -1)[draw, subject if "subject" in x.dims else 0]
        for name, x in named_draws(draws).items()
    }
    # The subjects' own values hold the effect of a between-subject weight.
    between = [x for x in template.design.free_names if x not in values and f"mu_{x}" in values]
    return pd.DataFrame(values | dict.fromkeys(between, 0.0))


def _draw(name: str, law: Any, random: np.random.Generator, count: int) -> Any:
    law = parse_distribution(name, law) if isinstance(law, str) else law
    if isinstance(law, Distribution):
        with computing_in():
            return np.asarray(law.sample(jax.random.key(random.integers(2**31)), (count,)), float)
    ends = np.asarray(law)
    usable = ends.dtype.kind in "iuf" and ends.shape in ((), (2,)) and np.isfinite(ends).all()
    if not usable or (ends.ndim and ends[0] > ends[1]):
        raise InputError(
            f"{name} needs a number, a range from low to high, or a distribution, not {law!r}."
        )
    return random.uniform(ends.min(), ends.max(), count)
