"""Tables as arrays that netCDF can hold, with their names and labels exactly as they were."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def _plain(label: Any) -> Any:
    """What JSON cannot hold, such as a date or a tuple, becomes text."""
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    return label if isinstance(label, str | int | float | None) else str(label)


def table_to_dataset(table: pd.DataFrame) -> xr.Dataset:
    """Columns are numbered, since netCDF restricts names. Column 0 is the index."""
    variables: dict[str, Any] = {}
    columns = [(table.index.name, table.index.to_flat_index().to_series()), *table.items()]
    for number, (name, column) in enumerate(columns):
        about = {"name": json.dumps(_plain(name)), "type": str(column.dtype)}
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            variables[f"column_{number}"] = "row", column.to_numpy(), about
            continue
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, labels = column.cat.codes.to_numpy(), column.cat.categories
        else:
            codes, labels = pd.factorize(column.map(_plain, na_action="ignore"))
        texts = json.dumps([_plain(label) for label in labels])
        variables[f"column_{number}"] = "row", codes.astype(np.int32), about | {"labels": texts}
    return xr.Dataset(variables)


def dataset_to_table(dataset: xr.Dataset) -> pd.DataFrame:
    columns = []
    for number in range(len(dataset.data_vars)):
        variable = dataset[f"column_{number}"]
        values: Any = variable.to_numpy()
        if "labels" in variable.attrs:
            labels = pd.Index(json.loads(variable.attrs["labels"]))
            values = pd.Categorical.from_codes(values, labels)
            if variable.attrs["type"] != "category":
                values = pd.Series(values.astype(object)).infer_objects()
        columns.append(pd.Series(values).rename(json.loads(variable.attrs["name"])))
    return pd.concat(columns[1:], axis=1).set_axis(pd.Index(columns[0]))
