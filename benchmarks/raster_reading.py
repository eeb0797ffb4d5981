"""Time the reading of 100 Mpx GeoTIFF files beside `rasterio`'s own read.

Run: python benchmarks/raster_reading.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from printing import print_table

from unscatter.io.images import read_raster

SIZE = 10_000
REPEAT_COUNT = 3
CASES = {
    "float32, no-data value": ("float32", 1, {"nodata": -9999}),
    "int16, tiled, DEFLATE": ("int16", 1, {"nodata": -9999, "tiled": True, "compress": "deflate"}),
    "uint8, RGB": ("uint8", 3, {}),
}


def write_geotiff(path, dtype, band_count, options):
    strip = np.random.default_rng(0).normal(120, 3, (band_count, 1000, SIZE)).astype(dtype)
    transform = rasterio.Affine(10, 0, 400_000, 0, -10, 5_100_000)
    with rasterio.open(
        path, "w", "GTiff", SIZE, SIZE, band_count, "EPSG:32633", transform, dtype, **options
    ) as dataset:
        dataset.write(np.tile(strip, (1, SIZE // 1000, 1)))


def read_with_rasterio(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


def measure_cpu_seconds(read, path):
    start = time.process_time()
    read(path)
    return time.process_time() - start


def main():
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "input.tif")
        for name, case in CASES.items():
            write_geotiff(path, *case)
            timings = [
                [measure_cpu_seconds(read, path) for read in (read_raster, read_with_rasterio)]
                for _ in range(REPEAT_COUNT)
            ]
            ours, theirs = np.min(timings, axis=0)
            rows.append((name, (ours, theirs, ours / theirs)))
    print_table(["GeoTIFF", "unscatter (CPU s)", "rasterio (CPU s)", "Ratio"], rows)


if __name__ == "__main__":
    main()
