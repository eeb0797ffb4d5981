"""Draw the README's map of ship soundings: python docs/draw_bathymetry.py ship-bathymetry.csv"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import LightSource
from matplotlib.figure import Figure

import unscatter

SAMPLE_COUNT = 3000
TITLES = {"linear": "Linear griddata", "default": "unscatter"}

if __name__ == "__main__":
    table = np.random.default_rng(0).permutation(pd.read_csv(sys.argv[1]).to_numpy())
    samples, held_out = table[:SAMPLE_COUNT], table[SAMPLE_COUNT:]
    figure = Figure((8, 4.4), layout="constrained")
    for axes, (method, title) in zip(figure.subplots(1, 2), TITLES.items(), strict=True):
        options = {"y_axis": "up", "aspect": "geographic", "region": "hull", "method": method}
        field = unscatter.fit(samples[:, :2], samples[:, 2], (400, 400), **options)
        error = np.sqrt(np.nanmean(np.square(field.at(held_out[:, :2]) - held_out[:, 2])))
        depths = np.ma.masked_invalid(field.render())
        colours = LightSource().shade(
            depths, colormaps["viridis"], vmin=-5000, vmax=0, blend_mode="soft", vert_exag=0.005
        )
        axes.imshow(colours, extent=field.extent)
        axes.set(title=f"{title}: RMS error {error:.0f} m", xticks=[], yticks=[])
    figure.savefig(Path(__file__).parent / "images/bathymetry.webp", dpi=100)
