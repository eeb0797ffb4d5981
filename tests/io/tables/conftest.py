import numpy as np
import pytest

from unscatter.io.tables import ColumnSelection, read_table


@pytest.fixture
def read_text(tmp_path):
    """Write text or bytes to a file, and read it as a table."""

    def read_text(text, **selection):
        path = tmp_path / "samples.CSV"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, ColumnSelection(**selection))

    return read_text


@pytest.fixture
def read_array(read_text):
    """Like `read_text`, but return the rows of x, y and the values."""

    def read_array(text, **selection):
        table = read_text(text, **selection)
        return np.column_stack([table.xy, table.values])

    return read_array
