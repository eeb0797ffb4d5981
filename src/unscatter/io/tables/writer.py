"""Writing samples as delimited text or NPY."""

from pathlib import Path

import numpy as np
import pandas as pd

from unscatter.core.files import write_atomically
from unscatter.io.tables.table import Table

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " ", ".xyz": " ", ".dat": " "}
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def check_table_path(path: Path) -> None:
    """Raise ValueError unless `write_table` supports the suffix of `path`."""
    if path.suffix.lower() not in (suffixes := (*_SEPARATORS, ".npy")):
        raise ValueError(f"cannot write {path}: its name must end in one of {', '.join(suffixes)}")


def write_table(path: Path, table: Table) -> None:
    """Write `table` atomically, in the format of the suffix of `path`."""
    check_table_path(path)
    with write_atomically(path) as temporary_path:
        if temporary_path.suffix == ".npy":
            np.save(temporary_path, np.column_stack([table.xy, table.values]))
            return
        names = (table.x_name, table.y_name, *table.value_names)
        pd.DataFrame(dict(enumerate((*table.xy.T, *table.values.T)))).to_csv(
            temporary_path,
            sep=_SEPARATORS[temporary_path.suffix],
            header=[f"'{name}" if name.startswith(_FORMULA_PREFIXES) else name for name in names],
            index=False,
            na_rep="nan",
        )
