"""Error on the reference rows, |got - true| / max(1, |true|)."""

import jax
import numpy as np
import pandas as pd

import alba_jax as alba
from bench import rtdists, textbook
from bench.report import SHARED, heading, row


def read_reference(family):
    return pd.read_json(SHARED / "reference" / f"{family}.jsonl", lines=True, precise_float=True)


def alike(rows):
    """The rows in groups that one compiled call can take, each with its keyword argument."""
    setting = "rule" if "rule" in rows else "drift"
    for (name, _), group in rows.groupby([setting, rows.v.map(len)]):
        yield {setting: name}, group


def arrays(rows, dtype):
    """The parameters and values of a group of rows."""
    v = np.array(rows.v.tolist(), dtype)
    shape = (-1,) + (1,) * (v.ndim - 1)
    parameters = {name: rows[name].to_numpy(dtype).reshape(shape) for name in ("B", "A", "sv")}
    value = rows[["rt", "response"]].to_numpy(dtype)
    return {"v": v, "t0": rows.t0.to_numpy(dtype), **parameters}, value


def error(got, true):
    return np.nan_to_num(
        np.abs(got - true) / np.maximum(1, np.abs(true)), nan=np.inf, posinf=np.inf
    )


def _log_probs(family, setting, rows):
    distribution = getattr(alba, family.upper())
    results = {}
    for dtype in (np.float64, np.float32):
        parameters, value = arrays(rows, dtype)
        results[f"alba_jax {dtype.__name__}"] = distribution(**parameters, **setting).log_prob(
            value
        )
    parameters, value = arrays(rows, np.float64)
    plain = getattr(textbook, f"{family}_log_prob")
    results["textbook float64"] = jax.jit(lambda p: plain(*value.T, **p, **setting))(parameters)
    return pd.DataFrame(results, rows.index, dtype=float)


def run(quick):
    if not (SHARED / "reference").is_dir():
        print(f"\nAccuracy is skipped: there are no reference values in {SHARED}.")
        return
    heading("Accuracy", "model", "rows", "code", "largest error", "rows off by over 1e-6")
    for family in ("lba",) if quick else ("lba", "alba"):
        rows = read_reference(family)
        rows = rows[rows.v.map(len) == 2] if quick else rows
        results = pd.concat([_log_probs(family, *group) for group in alike(rows)]).sort_index()
        if family == "lba" and rtdists.version():
            flat = rows.assign(v=rows.v.map(lambda v: " ".join(map(repr, v))))
            results["rtdists"] = rtdists.call("accuracy", flat)
        for region in ("usual", "edge"):
            for name, got in results[rows.region == region].items():
                errors = error(got, rows.log_prob[got.index])
                label = f"{len(got)} {region}"
                row(
                    family.upper(),
                    label,
                    name,
                    f"{errors.max():.0e}",
                    f"{(errors > 1e-6).mean():.0%}",
                )
