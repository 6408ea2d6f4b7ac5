"""Tables as arrays that netCDF can hold, with their names and labels exactly as they were."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.number | np.bool_) else str(label)


def table_to_dataset(table: pd.DataFrame) -> xr.Dataset:
    """Columns are numbered, since netCDF restricts names. Column 0 is the index."""
    variables: dict[str, Any] = {}
    columns = [(table.index.name, table.index.to_flat_index().to_series()), *table.items()]
    for number, (name, column) in enumerate(columns):
        about = {"name": json.dumps(name, default=_plain), "type": str(column.dtype)}
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            variables[f"column_{number}"] = "row", column.to_numpy(), about
            continue
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, labels = column.cat.codes.to_numpy(), column.cat.categories
        else:
            codes, labels = pd.factorize(column.map(_hashable))
        texts = json.dumps(list(labels), default=_plain)
        variables[f"column_{number}"] = "row", codes.astype(np.int32), about | {"labels": texts}
    return xr.Dataset(variables)


def _hashable(cell: Any) -> Any:
    return cell if pd.api.types.is_hashable(cell) else str(cell)


def dataset_to_table(dataset: xr.Dataset) -> pd.DataFrame:
    columns = []
    for number in range(len(dataset.data_vars)):
        variable = dataset[f"column_{number}"]
        values: Any = variable.to_numpy()
        if "labels" in variable.attrs:
            labels = pd.Index(json.loads(variable.attrs["labels"]), tupleize_cols=False)
            values = pd.Categorical.from_codes(values, labels)
            if variable.attrs["type"] != "category":
                values = pd.Series(values.astype(object)).infer_objects()
        columns.append(pd.Series(values).rename(_hashable(json.loads(variable.attrs["name"]))))
    return pd.concat(columns[1:], axis=1).set_axis(pd.Index(columns[0]))
