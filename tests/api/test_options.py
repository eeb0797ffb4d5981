"""The options for noise, weights, limits, regions and missing pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial import Delaunay, distance

import unscatter
from unscatter.evaluation.protocols import draw_known_mask
from unscatter.reconstruction.sample_statistics import estimate_noise
from unscatter.sampling.resample import resize

PIXELS = {"shape": (48, 48), "extent": (-0.5, 47.5, 47.5, -0.5)}
Y, X = np.mgrid[:48, :48]
CENTRES = np.column_stack([X.flat, Y.flat])


def evaluate_wave(x, y):
    return np.sin(x / 6) * np.cos(y / 5)


def compute_rms(error):
    return np.sqrt(np.mean(np.square(error)))


@pytest.fixture
def xy(rng):
    return rng.uniform(-0.5, 47.5, (1200, 2))


@pytest.mark.parametrize("noise", [0.1e-9, "auto"])
def test_noise_is_removed(noise, rng):
    noisy = (evaluate_wave(X, Y) + rng.normal(0, 0.1, X.shape)) * 1e-9
    assert compute_rms(unscatter.fill(noisy, noise=noise) * 1e9 - evaluate_wave(X, Y)) < 0.05


@pytest.mark.parametrize("count", [1200, 250_000])
def test_noise_is_estimated_for_each_channel(count, rng):
    xy = np.column_stack([rng.uniform(0, 48, count), np.linspace(0, 48, count)])
    values = evaluate_wave(*xy.T)[:, None] + rng.normal(size=(count, 2)) * (0.02, 0.3)
    assert_allclose(estimate_noise(xy, values), (0.02, 0.3), rtol=0.15)


@pytest.mark.parametrize("method", ["default", "linear"])
def test_duplicates_return_their_weighted_mean(method):
    xy, values = [[0, 0], [4, 0], [0, 4], [4, 4], [2, 2], [2, 2], [2, 2]], [0, 0, 0, 0, 0, 10, 1e9]
    weights = np.array([1, 1, 1, 1, 1, 3, 0]) * 1e-20
    assert unscatter.reconstruct(xy, values, (5, 5), weights=weights, method=method)[
        2, 2
    ] == pytest.approx(7.5)


def test_weights_discount_noisy_samples(xy, rng):
    sigmas = np.where(np.arange(1200) % 3, 0.03, 0.5)
    values = evaluate_wave(*xy.T) + rng.normal(0, sigmas)
    unweighted, weighted = (
        compute_rms(
            unscatter.reconstruct(xy, values, noise="auto", weights=weights, **PIXELS)
            - evaluate_wave(X, Y)
        )
        for weights in (None, sigmas**-2)
    )
    assert weighted < 0.6 * unweighted


def test_footprint_is_deconvolved(rgb_image):
    expected = rgb_image[:48, :48] / 255
    rows, columns = np.mgrid[:16, :16].reshape(2, -1)
    xy, values = np.column_stack([columns, rows]) * 3 + 1, resize(expected, (16, 16))[rows, columns]
    points, areas = (unscatter.reconstruct(xy, values, footprint=f, **PIXELS) for f in (0, 3))
    assert compute_rms(areas - expected) < compute_rms(points - expected)
    assert_allclose(areas, unscatter.upscale(resize(expected, (16, 16)), 3), atol=0.01)


def test_limits_clip_only_computed_values(xy):
    image = unscatter.reconstruct(xy, xy[:, 0] > 20, limits=(0, None), **PIXELS)
    assert_array_equal(image, unscatter.reconstruct(xy, xy[:, 0] > 20, **PIXELS).clip(0))
    assert_array_equal(unscatter.fill([[9, np.nan, 9]], limits=(0, 5)), [[9, 5, 9]])


def compute_coverage(xy, **options):
    return np.isfinite(
        unscatter.reconstruct(xy, xy[:, 0], method="nearest", **PIXELS | options)
    ).ravel()


@given(seed=st.integers(0, 99), count=st.integers(3, 40), max_distance=st.floats(0.1, 20))
def test_hull_and_distance_match_scipy(seed, count, max_distance):
    xy = np.random.default_rng(seed).uniform(-5, 50, (count, 2))
    assert_array_equal(compute_coverage(xy, region="hull"), Delaunay(xy).find_simplex(CENTRES) >= 0)
    assert_array_equal(
        compute_coverage(xy, max_distance=max_distance),
        distance.cdist(CENTRES, xy).min(1) <= max_distance,
    )


def test_hull_includes_its_boundary():
    assert compute_coverage(np.array([[0, 0], [47, 0], [0, 47], [47, 47]]), region="hull").all()
    assert_array_equal(
        compute_coverage(np.array([[0, 0], [9, 9], [47, 47]]), region="hull"), (X == Y).flat
    )


def test_region_accepts_polygon_or_mask(xy):
    assert_array_equal(
        compute_coverage(xy, region=[[-1, -1], [21.5, -1], [-1, 21.5]]), (X + Y < 21).flat
    )
    assert_array_equal(compute_coverage(xy, region=X > Y), (X > Y).flat)


def test_fill_leaves_pixels_outside_the_region_missing():
    radius = np.hypot(X - 24, Y - 24)
    island = np.where((radius > 4) & (radius < 15), 7, -9999).astype(np.int16)
    assert_array_equal(
        unscatter.fill(island, nodata=-9999, region="enclosed"), np.where(radius < 15, 7, -9999)
    )
    near = ndimage.distance_transform_edt(island < 0) <= 2
    assert_array_equal(
        unscatter.fill(island, nodata=-9999, max_distance=2), np.where(near, 7, -9999)
    )
    assert_array_equal(
        unscatter.fill(np.ma.masked_less(island, 0), region="enclosed").mask, radius >= 15
    )


@pytest.mark.parametrize("method", ["default", "bicubic"])
def test_upscale_keeps_nodata_out_of_known_pixels(method):
    small = np.where(X > 30, -9999.0, 5)
    assert_allclose(
        unscatter.upscale(small, 2, nodata=-9999, method=method), np.kron(small, np.ones((2, 2)))
    )


@pytest.mark.parametrize(
    "mask_options",
    [
        {"missing": (X == 3) * (Y == 5) * 255},
        {"known": 1 - (X == 3) * (Y == 5)},
        {"bad_pixels": [[3, 5]]},
        {"nodata": -3.4e38},
    ],
)
def test_each_mask_option_marks_missing_pixels(mask_options):
    image = np.full((48, 48), 0.5, np.float32)
    image[5, 3], image[20:40, 20:40] = -3.4e38, np.inf
    assert_array_equal(unscatter.fill(image, **mask_options), 0.5)


def test_black_is_nodata_but_red_is_not():
    image = np.full((5, 5, 3), (255, 0, 0), np.uint8)
    image[2, 2] = 0
    assert_array_equal(unscatter.fill(image, nodata=0), np.broadcast_to((255, 0, 0), (5, 5, 3)))


def test_filled_pixel_never_equals_nodata():
    assert_array_equal(unscatter.fill(np.array([[-1, 0, 1]]), nodata=0), [[-1, 1, 1]])


def test_transparent_colours_cause_no_fringe():
    sprite = np.where(
        (np.hypot(X - 24, Y - 24) < 12)[..., None], (200, 30, 30, 255), (0, 255, 0, 0)
    )
    upscaled = unscatter.upscale(sprite.astype(np.uint8), 2, alpha=True)
    assert np.abs(upscaled[upscaled[..., 3] > 64][:, :3] - np.array([200, 30, 30])).max() < 12


@pytest.mark.parametrize("method", ["default", "lanczos"])
def test_wrapped_upscale_commutes_with_roll(method, rgb_image):
    tile = rgb_image[:48, :48] / 255
    rolled = unscatter.upscale(np.roll(tile, 16, axis=1), 2, wrap=True, method=method)
    assert (
        compute_rms(
            np.roll(rolled, -32, axis=1) - unscatter.upscale(tile, 2, wrap=True, method=method)
        )
        < 0.003
    )


def test_survey_across_the_antimeridian_is_contiguous(xy):
    lonlat = np.column_stack([(xy[:, 0] / 4 + 355) % 360 - 180, xy[:, 1] / 4])
    field = unscatter.fit(lonlat, xy[:, 0], aspect="geographic")
    assert_allclose(field.extent[:2], (175, 187), atol=0.3)
    assert_allclose(field.at(lonlat), xy[:, 0], atol=1e-6)


def test_different_units_use_square_pixels(xy):
    compressed = unscatter.reconstruct(xy * (1, 1e-3), evaluate_wave(*xy.T), (48, 48))
    assert_allclose(
        compressed, unscatter.reconstruct(xy, evaluate_wave(*xy.T), (48, 48)), atol=0.01
    )


def test_many_samples_in_each_pixel_are_averaged(rng):
    xy = rng.uniform(-0.5, 47.5, (100_000, 2))
    image = unscatter.reconstruct(xy, evaluate_wave(*xy.T) + rng.normal(0, 0.3, len(xy)), **PIXELS)
    assert compute_rms(image - evaluate_wave(X, Y)) < 0.3 / 4


def test_wide_hole_stays_within_the_boundary_range(rng):
    image = np.full((300, 300), np.nan)
    image[:, :8], image[:, -8:] = rng.normal(0, 0.01, (300, 8)), rng.normal(1, 0.01, (300, 8))
    filled = unscatter.fill(image)
    assert np.abs(filled - 0.5).max() < 0.6
    assert np.abs(np.diff(filled[:, 8:-8])).max() < 0.05


@pytest.mark.parametrize("peak", [1e5, 1e10])
def test_bright_peak_does_not_affect_the_background(peak):
    y, x = np.mgrid[:96, :96]
    background = 2 + evaluate_wave(x, y)
    image = background + peak * np.exp(-((x - 20) ** 2 + (y - 20) ** 2) / 4)
    error = unscatter.fill(image, known=draw_known_mask(image.shape, 0.5)) - image
    assert compute_rms(error[np.hypot(x - 20, y - 20) > 15]) < 0.05


@pytest.mark.parametrize("outlier", [1e4, 2**32 - 1, -3.4e38, 1e300])
@pytest.mark.parametrize("noise", [None, 0.01])
def test_outlier_affects_only_its_neighbourhood(rng, outlier, noise):
    xy = np.vstack([[10.3, 10.3], rng.uniform(-0.5, 47.5, (900, 2))])
    image = unscatter.reconstruct(
        xy, np.r_[outlier, evaluate_wave(*xy[1:].T)], noise=noise, **PIXELS
    )
    assert compute_rms((image - evaluate_wave(X, Y))[np.hypot(X - 10, Y - 10) > 8]) < 0.03
    assert image[10, 10] / outlier > 0.3


def test_proportional_channels_stay_proportional(rng):
    xy, gains = rng.uniform(0, 8, (30, 2)), rng.uniform(1, 2, 1000)
    cube = unscatter.reconstruct(xy, evaluate_wave(*xy.T * 3)[:, None] * gains, (8, 8))
    assert_allclose(
        cube[..., :999] / gains[:999], np.repeat(cube[..., :1] / gains[0], 999, 2), atol=0.02
    )
