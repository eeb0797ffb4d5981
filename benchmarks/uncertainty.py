"""Error maps, suggestions and `best`: python benchmarks/uncertainty.py DATA [PART...]

DATA is as for other_data.py, with test/Set14 and test/Urban20 too.
"""

import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from other_data import compute_psnr, crop_centre, load_images
from printing import print_table, select_parts

import unscatter
from unscatter.core.grid import Grid
from unscatter.evaluation.protocols import EXPERIMENTS, draw_known_mask
from unscatter.io.images import find_images, read_image


def generate_science_crops(data_directory):
    for kind in sorted((data_directory / "science").iterdir()):
        yield kind.name, [crop_centre(image, 256) for image in load_images(kind)]


def score_error_maps(data_directory):
    def evaluate(target, known):
        residuals = np.abs(unscatter.fill(target, known=known) - target)[~known].ravel()
        sigmas = unscatter.fill_error(target, known=known)[~known].ravel()
        is_worst = sigmas > np.quantile(sigmas, 0.9)
        worst, rest = (np.sqrt(np.mean(residuals[part] ** 2)) for part in (is_worst, ~is_worst))
        return 100 * np.mean(residuals <= 2 * sigmas), worst / rest

    def compute_row(targets):
        scattered = [evaluate(target, draw_known_mask(target.shape[:2], 0.2)) for target in targets]
        rows = [evaluate(target, np.indices(target.shape[:2])[0] % 5 == 2)[0] for target in targets]
        coverages, ratios = np.transpose(scattered)
        return [
            format_mean_and_range(coverages),
            format_mean_and_range(rows),
            f"{ratios.mean():.1f}",
        ]

    def format_mean_and_range(percentages):
        return f"{np.mean(percentages):.1f} ({min(percentages):.1f} to {max(percentages):.1f})"

    sets = [
        ("Set14", load_images(data_directory / "test/Set14")),
        *generate_science_crops(data_directory),
    ]
    header = ["Set", "Within two sigma (%)", "The same, every fifth row", "Worst tenth / the rest"]
    print_table(header, ((name, compute_row(targets)) for name, targets in sets))


def score_suggestions(data_directory):
    def compute_scores(target):
        grid = Grid.from_shape(target.shape[:2])
        known = draw_known_mask(grid.shape, 0.1)
        for _ in range(4):
            xy = np.argwhere(known)[:, ::-1]
            field = unscatter.fit(xy, target[known], grid.shape, extent=grid.extent)
            columns, rows = np.rint(field.suggest(round(known.size * 0.025))).astype(int).T
            known[rows, columns] = True
        masks = known, draw_known_mask(grid.shape, 0.2)
        return [compute_psnr(target, unscatter.fill(target, known=mask)) for mask in masks]

    means = np.mean(list(map(compute_scores, load_images(data_directory / "test/Set14"))), axis=0)
    print_table(["PSNR, 20% of pixels", "Suggested", "Random"], [("Set14", means)])


def score_best(data_directory):
    def make_photo_case(path, ratio):
        image = read_image(path).pixels
        colour = np.atleast_3d(image).repeat(1 if image.ndim == 3 else 3, axis=2)
        return lambda method: EXPERIMENTS["missing"].score(colour, ratio, method).psnr, colour

    def make_science_case(target):
        known = draw_known_mask(target.shape[:2], 0.2)
        return lambda method: compute_psnr(
            target, unscatter.fill(target, known=known, method=method)
        ), target

    def compute_row(cases):
        baseline = np.array([evaluate("default") for evaluate, _ in cases])
        started = time.perf_counter()
        adapted = np.array([evaluate("best") for evaluate, _ in cases])
        seconds_per_megapixel = (time.perf_counter() - started) / sum(
            image[..., 0].size / 1e6 for _, image in cases
        )
        return [
            baseline.mean(),
            adapted.mean(),
            f"{(adapted - baseline).min():+.2f}",
            f"{seconds_per_megapixel:.0f}",
        ]

    photos = [*product(("Set5", "Set14"), (0.2, 0.4, 0.6, 0.8)), ("Urban20", 0.2)]
    sets = [
        (
            f"{name}, {ratio}",
            [make_photo_case(path, ratio) for path in find_images(data_directory / "test" / name)],
        )
        for name, ratio in photos
    ]
    sets += [
        (f"{name}, 0.2", list(map(make_science_case, crops)))
        for name, crops in generate_science_crops(data_directory)
    ]
    header = ["Set and fraction of pixels", "`default`", "`best`", "Least gain", "s / Mpx"]
    print_table(header, ((name, compute_row(cases)) for name, cases in sets))


if __name__ == "__main__":
    for part in select_parts([score_error_maps, score_suggestions, score_best], 2):
        part(Path(sys.argv[1]))
