"""Accuracy beyond the paper's experiments: python benchmarks/other_data.py DATA [PART...]

DATA holds test/Set5 and science/KIND; docs/benchmarks.md says what each is.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from printing import print_table, select_parts
from skimage.restoration import inpaint_biharmonic

import unscatter
from unscatter.core.grid import Grid
from unscatter.evaluation.protocols import draw_known_mask
from unscatter.io.images import find_images, read_image
from unscatter.metrics import psnr
from unscatter.sampling import patterns, resample
from unscatter.sampling.resample import interpolate_points

CROP_SIZE = 160
METHODS = ("default", "linear", "cubic")


def load_images(directory):
    return [np.atleast_3d(read_image(path).pixels).astype(float) for path in find_images(directory)]


def crop_centre(image, size=CROP_SIZE):
    top, left = (max(length - size, 0) // 2 for length in image.shape[:2])
    return image[top : top + size, left : left + size]


def compute_psnr(target, image):
    return psnr(target, image, data_range=np.ptp(target))


def make_row_mask(shape):
    return np.broadcast_to(np.arange(shape[0])[:, None] % 5 == 2, shape)


def score_fills(target, known):
    fills = [unscatter.fill(target, known=known, method=m) for m in (*METHODS, "thin-plate")]
    return [
        compute_psnr(target, f)
        for f in (*fills, inpaint_biharmonic(target, ~known, channel_axis=2))
    ]


def score_reconstruction(target, xy, values, method):
    grid = Grid.from_shape(target.shape[:2])
    return compute_psnr(
        target, unscatter.reconstruct(xy, values, grid.shape, extent=grid.extent, method=method)
    )


def score_science(data_directory):
    masks = {"random": partial(draw_known_mask, ratio=0.2), "rows": make_row_mask}
    rows = (
        (
            f"{kind.name}, {name}",
            np.mean(
                [score_fills(c, mask(c.shape[:2])) for c in map(crop_centre, load_images(kind))],
                axis=0,
            ),
        )
        for kind in sorted((data_directory / "science").iterdir())
        for name, mask in masks.items()
    )
    print_table(["PSNR, 20% of pixels", *METHODS, "thin-plate", "biharmonic"], rows)


def score_conditions(data_directory):
    rng = np.random.default_rng(0)

    def score_lanczos_samples(target):
        xy = patterns.sample_off_grid(rng, target.shape[:2], 0.5)
        values = interpolate_points(target, xy, resample.LANCZOS)
        return [score_reconstruction(target, xy, values, method) for method in METHODS]

    def score_noisy_samples(target):
        level, known = 0.02 * 255, draw_known_mask(target.shape[:2], 0.2)
        fill = partial(unscatter.fill, target + rng.normal(0, level, target.shape), known=known)
        return [
            compute_psnr(target, fill(method=m, noise=level * (m == "default"))) for m in METHODS
        ]

    photos = load_images(data_directory / "test/Set5")
    rows = [
        (
            "Set5, off-grid 0.5, read through Lanczos",
            np.mean([score_lanczos_samples(p) for p in photos], 0),
        ),
        (
            "Set5, 20% of pixels, noise of 2%, level given",
            np.mean([score_noisy_samples(p) for p in photos], 0),
        ),
    ]
    print_table(["PSNR", *METHODS], rows)


def score_smooth_fields(_data_directory):
    def score_field(field, size, pattern, ratio=0.2):
        grid, interior = Grid.from_shape((size, size)), np.s_[8:-8, 8:-8]
        target = field(*np.mgrid[:size, :size][::-1])
        xy = patterns.PATTERNS[pattern](np.random.default_rng(0), grid.shape, ratio)
        reconstruct = partial(
            unscatter.reconstruct, xy, field(*xy.T), grid.shape, extent=grid.extent
        )
        return [
            compute_psnr(target[interior], reconstruct(method=method)[interior])
            for method in METHODS
        ]

    fields = [
        ("sin(x/6) cos(y/5)", lambda x, y: np.sin(x / 6) * np.cos(y / 5), CROP_SIZE),
        ("sin(x/20) cos(y/20)", lambda x, y: np.sin(x / 20) * np.cos(y / 20), CROP_SIZE),
        ("The same, 800 x 800", lambda x, y: np.sin(x / 20) * np.cos(y / 20), 800),
        (
            "A Gaussian hill, sigma 25",
            lambda x, y: np.exp(-((x - 70) ** 2 + (y - 90) ** 2) / 1250),
            CROP_SIZE,
        ),
        ("A cone", lambda x, y: np.hypot(x - 70, y - 90), CROP_SIZE),
    ]
    rows = (
        (f"{name}, {pattern}", score_field(field, size, pattern))
        for name, field, size in fields
        for pattern in ("pixels", "off-grid", "rows")
    )
    print_table(["PSNR, ratio 0.2", *METHODS], rows)
    rows = (
        (f"{name}, {ratio}", score_field(field, size, "off-grid", ratio))
        for name, field, size in (fields[0], fields[-1])
        for ratio in (2, 12)
    )
    print_table(["PSNR, off-grid samples a pixel", *METHODS], rows)


def score_channels(data_directory):
    greys = [crop_centre(photo)[..., 1] for photo in load_images(data_directory / "test/Set5")[:3]]
    fill = partial(unscatter.fill, known=draw_known_mask((CROP_SIZE, CROP_SIZE), 0.2))
    results = np.moveaxis(fill(np.dstack(greys)), 2, 0), [fill(grey) for grey in greys]
    means = [np.mean(list(map(compute_psnr, greys, result))) for result in results]
    print_table(
        ["PSNR", "one call", "three calls"], [("Three unrelated channels, 20% of pixels", means)]
    )


PARTS = [score_science, score_conditions, score_smooth_fields, score_channels]

if __name__ == "__main__":
    for part in select_parts(PARTS, 2):
        part(Path(sys.argv[1]))
