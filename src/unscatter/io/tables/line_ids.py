"""The survey line that each row of a table belongs to."""

import numpy as np
import pandas as pd

from unscatter.core.arrays import Array
from unscatter.io.tables.column_names import find_column
from unscatter.io.tables.table import RawTable


def selects_line_records(table: RawTable, name: str) -> bool:
    """Return whether `name` refers to Geosoft line records, and not to a column."""
    has_column = "line" in map(str.casefold, table.names)
    return name.casefold() == "line" and bool(table.line_records) and not has_column


def read_line_ids(table: RawTable, name: str, is_sample: Array) -> Array:
    """Return the samples' labels as strings, from a column or from the preceding line record."""
    if selects_line_records(table, name):
        labels = pd.Series(table.line_records).reindex(table.get_columns([]).index).ffill()
    else:
        labels = table.get_columns([find_column(table.names, name)]).iloc[:, 0]
    labels = labels[is_sample]
    if labels.isna().any():
        raise ValueError(f"{table.row_noun} {labels.isna().idxmax()} has no {name!r}; add one")
    codes, distinct_labels = pd.factorize(labels)
    # One identifier can be parsed as 7, 7.0 or "7" in different blocks.
    return np.array([str(label).strip().removesuffix(".0") for label in distinct_labels])[codes]
