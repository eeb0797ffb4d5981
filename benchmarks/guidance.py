"""Score and time guides and time series beside their peers: python benchmarks/guidance.py [PART...]

A PART is one of the `measure_*` functions. Each cell holds the RMS error and the CPU seconds.
"""

import time
from functools import partial

import numpy as np
from printing import print_table, select_parts
from scipy import ndimage, sparse
from scipy.interpolate import griddata
from scipy.sparse.linalg import spsolve
from skimage import data

import unscatter

FRAME_COUNT = 10


def sample_pixels(image, ratio):
    return np.where(np.random.default_rng(0).random(image.shape) < ratio, image, np.nan)


def score_calls(target, *functions):
    cells = []
    for function in functions:
        start_time = time.process_time()
        errors = function() - target
        seconds = time.process_time() - start_time
        cells.append(f"{np.sqrt(np.mean(errors[np.isfinite(errors)] ** 2)):.3g} ({seconds:.2f} s)")
    return cells


def solve_weighted_laplacian(image, guide):
    """Fill by diffusion, with Gaussian weights of colour differences (sigma 20 of 255)."""
    indices, colours = (
        np.arange(image.size).reshape(image.shape),
        guide.reshape(image.size, -1) / 20,
    )
    first = np.r_[indices[:, 1:].ravel(), indices[1:].ravel()]
    second = np.r_[indices[:, :-1].ravel(), indices[:-1].ravel()]
    weights = np.exp(-0.5 * np.square(colours[first] - colours[second]).sum(axis=1)) + 1e-4
    matrix = sparse.coo_array((weights, (first, second)), (image.size,) * 2)
    result, is_known = image.astype(float).ravel(), np.isfinite(image).ravel()
    rows = sparse.csgraph.laplacian(matrix + matrix.T).tocsr()[~is_known]
    result[~is_known] = spsolve(rows[:, ~is_known], -rows[:, is_known] @ result[is_known])
    return result.reshape(image.shape)


def interpolate_linearly(image):
    is_known = np.isfinite(image)
    return griddata(np.argwhere(is_known), image[is_known], tuple(np.indices(image.shape)))


def interpolate_residuals(image, guide):
    """Fill by a global linear regression on the guide, and linear interpolation of the rest."""
    is_known = np.isfinite(image)
    trend = np.polyval(np.polyfit(guide[is_known], image[is_known], 1), guide)
    return trend + interpolate_linearly(image - trend)


def interpolate_pooled_frames(frames):
    return interpolate_linearly(np.ma.masked_invalid(frames).mean(axis=0).filled(np.nan))


def generate_guided_cases():
    """Yield (name, target, guide, sampled fraction, peer)."""
    colour, _, disparity = data.stereo_motorcycle()
    halved = disparity[::2, ::2] / 2
    yield "Middlebury, halved", halved, colour[::2, ::2], 0.05, solve_weighted_laplacian
    yield "Middlebury, whole", disparity, colour, 0.05, solve_weighted_laplacian
    unrelated = data.coffee()[:250, :371]
    yield "Middlebury, halved, unrelated guide", halved, unrelated, 0.05, solve_weighted_laplacian
    for name in ("astronaut", "chelsea", "coffee", "immunohistochemistry", "rocket"):
        red, green, _ = np.moveaxis(getattr(data, name)()[::2, ::2].astype(float), 2, 0)
        yield f"Red by green, {name}", red, green, 0.05, interpolate_residuals
    noise = np.random.default_rng(1).normal(size=(4, 512, 512))
    *octaves, weather = (
        sigma * ndimage.gaussian_filter(plane, sigma)
        for plane, sigma in zip(noise, (2, 8, 32, 60), strict=True)
    )
    terrain = np.tensordot([150, 500, 1200], octaves, 1)
    yield (
        "Synthetic stations by terrain",
        8 * weather - 0.0065 * terrain,
        terrain,
        0.001,
        interpolate_residuals,
    )


def measure_guides():
    def score_case(name, target, guide, ratio, peer):
        image = sample_pixels(target, ratio)
        calls = partial(unscatter.fill, image), partial(unscatter.fill, image, guide=guide)
        return name, score_calls(target, *calls, partial(peer, image, guide))

    rows = (score_case(*case) for case in generate_guided_cases())
    print_table(["Case", "Unguided", "Guided", "Peer"], rows)


def make_drifting_frames(size, speed):
    scene, pixels = data.camera().astype(float), np.indices((size, size)) + 120
    shifts = np.multiply.outer(np.arange(FRAME_COUNT) * speed, [[[0.5]], [[1]]])
    return np.array([ndimage.map_coordinates(scene, pixels + shift) for shift in shifts])


def generate_series():
    yield "Static, 128 x 128", make_drifting_frames(128, 0)
    yield "Drift of 0.1 pixels a frame, 128 x 128", make_drifting_frames(128, 0.1)
    yield "Drift of 0.5 pixels a frame, 256 x 256", make_drifting_frames(256, 0.5)
    frames, (rows, columns) = make_drifting_frames(128, 0), np.indices((128, 128))
    for index, frame in enumerate(frames):
        frame[np.hypot(columns - 15 - 11 * index, rows - 64) < 12] = 255
    yield "Moving disc, 128 x 128", frames
    crops = data.astronaut()[..., 1].reshape(4, 128, 4, 128).swapaxes(1, 2).reshape(16, 128, 128)
    yield "Unrelated, 128 x 128", crops[:FRAME_COUNT].astype(float)


def measure_time_series():
    def score_series(name, target):
        frames = sample_pixels(target, 0.1)
        calls = (
            partial(unscatter.fill, frames, **{axis: 0}) for axis in ("batch_axis", "time_axis")
        )
        return name, score_calls(target, *calls, partial(interpolate_pooled_frames, frames))

    rows = (score_series(*series) for series in generate_series())
    print_table(["Ten frames at 10%", "Single frames", "Time axis", "Pooled, linear"], rows)


if __name__ == "__main__":
    warm_up = data.camera()[:64, :64]
    unscatter.fill(sample_pixels(warm_up, 0.1), guide=warm_up)  # loads the model and the modules
    for measure in select_parts([measure_guides, measure_time_series]):
        measure()
