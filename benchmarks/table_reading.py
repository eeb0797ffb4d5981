"""Time `read_table` on a large CSV file, beside `pandas.read_csv`.

Usage: python benchmarks/table_reading.py [ROW_COUNT]

Prints the least wall-clock and CPU times of three alternating runs. Both readers use all cores.
The exit status is 1 if a ratio of wall-clock times exceeds 1.3.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from printing import print_table

from unscatter.io.tables import read_table

MAX_RATIO = 1.3
RUN_COUNT = 3
BLOCK_ROW_COUNT = 100_000


def write_survey(path: Path, row_count: int, *, has_labels: bool) -> None:
    """Write eastings, northings and depths. One block of random rows is repeated."""
    shape = min(row_count, BLOCK_ROW_COUNT), 3
    rows = np.random.default_rng(0).uniform((5e5, 4e6, -3000), (6e5, 4.1e6, 100), shape)
    frame = pd.DataFrame(rows.round(3), columns=["easting", "northing", "depth"])
    if has_labels:
        frame.insert(0, "station", [f"S{index}" for index in frame.index])
    header, _, block = frame.to_csv(index=False, lineterminator="\n").partition("\n")
    with path.open("w") as file:
        file.writelines([f"{header}\n", *[block] * (row_count // len(frame))])


def measure_seconds(read: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """Return the wall-clock and CPU time of one read."""
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    read(path)
    return time.perf_counter() - start_time, time.process_time() - start_cpu_time


def main(row_count: int = 10_000_000) -> int:
    rows = []
    for has_labels in (False, True):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "survey.csv")
            write_survey(path, row_count, has_labels=has_labels)
            runs = [
                [measure_seconds(read, path) for read in (read_table, pd.read_csv)]
                for _ in range(RUN_COUNT)
            ]
        times, pandas_times = np.min(runs, axis=0)
        name = "A label and three numbers" if has_labels else "Three numbers"
        rows.append((name, [times[0], pandas_times[0], *(times / pandas_times)]))
    print_table([f"{row_count:,} rows", "unscatter (s)", "pandas (s)", "Ratio", "CPU ratio"], rows)
    return int(max(figures[2] for _, figures in rows) > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
