import pickle

import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve
from skimage import data

from unscatter.core.grid import Grid
from unscatter.core.samples import Samples
from unscatter.core.surface import ReconstructionRequest, ReconstructionSpec
from unscatter.methods import load_reconstructor
from unscatter.reconstruction.guidance import fit_guided
from unscatter.reconstruction.inpainting import ImageReconstructor
from unscatter.sampling.resample import resize

PHOTOGRAPH = data.astronaut()[:256:2, 128:384:2].astype(float)
TEXTURE = data.gravel()[:128, :128].astype(float)


def fit_image(image, guide=None, shape=None, method="default"):
    reconstructor = load_reconstructor(method)
    request = ImageReconstructor(reconstructor).make_request(
        np.atleast_3d(image), shape or image.shape[:2]
    )
    return fit_guided(reconstructor, request, None if guide is None else np.atleast_3d(guide))


def render_surface(surface, shape):
    grid = Grid.from_shape(shape)
    return surface.evaluate_grid(*grid.map_centres_to(grid)).squeeze()


def fill_image(image, guide=None, shape=None, method="default"):
    return render_surface(fit_image(image, guide, shape, method), shape or image.shape[:2])


def sample_image(image, ratio, seed=0):
    return np.where(np.random.default_rng(seed).random(image.shape) < ratio, image, np.nan)


def compute_rms(errors):
    return np.sqrt(np.mean(errors[np.isfinite(errors)] ** 2))


def make_depth_scene():
    """Return the depth and the colour of textured discs at different distances."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:96, :96]
    depth, colour = 50 + 0.1 * y, np.full((96, 96, 3), 128.0)
    for column, row in rng.uniform(0, 96, (10, 2)):
        is_disc = np.hypot(x - column, y - row) < 14
        depth[is_disc], colour[is_disc] = rng.uniform(10, 40), rng.uniform(0, 255, 3)
    return depth, colour + 0.1 * TEXTURE[:96, :96, None]


def solve_weighted_laplacian(image, colour):
    indices, colour = np.arange(image.size).reshape(image.shape), colour.reshape(-1, 3) / 20
    first = np.r_[indices[:, 1:].ravel(), indices[1:].ravel()]
    second = np.r_[indices[:, :-1].ravel(), indices[:-1].ravel()]
    weights = np.exp(-0.5 * np.square(colour[first] - colour[second]).sum(axis=1)) + 1e-4
    matrix = sparse.coo_array((weights, (first, second)), (image.size,) * 2)
    laplacian = sparse.csgraph.laplacian(matrix + matrix.T).tocsr()
    result, is_known = image.astype(float).ravel(), np.isfinite(image).ravel()
    rows = laplacian[~is_known]
    result[~is_known] = spsolve(rows[:, ~is_known], -rows[:, is_known] @ result[is_known])
    return result.reshape(image.shape)


def test_middlebury_error_is_ten_percent_below_weighted_laplacian():
    colour, _, disparity = (array[::2, ::2] for array in data.stereo_motorcycle())
    image = sample_image(disparity, 0.05)
    expected = compute_rms(solve_weighted_laplacian(image, colour) - disparity)
    assert compute_rms(fill_image(image, colour) - disparity) < 0.9 * expected


def test_complete_channel_guides_sparse_channel():
    red = sample_image(PHOTOGRAPH[..., 0], 0.05)
    result = fill_image(np.dstack([red, PHOTOGRAPH[..., 1]]))
    unguided_error = compute_rms(fill_image(red) - PHOTOGRAPH[..., 0])
    assert compute_rms(result[..., 0] - PHOTOGRAPH[..., 0]) < 0.35 * unguided_error
    np.testing.assert_array_equal(result[..., 1], PHOTOGRAPH[..., 1])


def test_saturating_response_to_guide_is_recovered():
    guide = PHOTOGRAPH[..., 1]
    target = np.tanh(guide / 150)
    slope, intercept = np.polyfit(guide.ravel(), target.ravel(), 1)
    result = fill_image(sample_image(target, 0.05), guide, method="nearest")
    assert compute_rms(result - target) < 0.1 * compute_rms(slope * guide + intercept - target)


def test_incomplete_channel_is_not_a_guide():
    red, green = (
        sample_image(PHOTOGRAPH[:48, :48, 0], 0.1),
        sample_image(PHOTOGRAPH[:48, :48, 1], 0.6),
    )
    np.testing.assert_allclose(fill_image(np.dstack([red, green]))[..., 0], fill_image(red))


def test_complete_channel_and_explicit_guide_are_both_used():
    first, second = PHOTOGRAPH[:64, :64, 1], TEXTURE[:64, :64]
    result = fill_image(
        np.dstack([sample_image(first - second, 0.1), first]), second, method="linear"
    )
    np.testing.assert_allclose(result[..., 0], first - second, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_unrelated_guide_costs_at_most_two_percent(seed):
    target = PHOTOGRAPH[32:96, 32:96, 0]
    image, guide = sample_image(target, 0.08, seed), data.coffee()[seed * 70 :, 200:][:64, :64]
    assert compute_rms(fill_image(image, guide) - target) < 1.02 * compute_rms(
        fill_image(image) - target
    )


def test_noisy_copy_does_not_degrade_smooth_field(rng):
    y, x = np.mgrid[:64, :64]
    target = 100 * np.sin(x / 9) * np.cos(y / 13)
    image, guide = sample_image(target, 0.1), rng.normal(target, 1)
    assert compute_rms(fill_image(image, guide) - target) < 1.02 * compute_rms(
        fill_image(image) - target
    )


@pytest.mark.parametrize("guide_shape", [(96, 96), (64, 80), (200, 150)])
def test_guide_of_any_resolution_reduces_error(guide_shape):
    depth, colour = make_depth_scene()
    image = sample_image(depth, 0.05)
    result = fill_image(image, resize(colour, guide_shape))
    assert compute_rms(result - depth) < 0.7 * compute_rms(fill_image(image) - depth)
    np.testing.assert_allclose(result[np.isfinite(image)], depth[np.isfinite(image)])


def test_guide_reduces_error_in_holes(rng):
    depth, colour = make_depth_scene()
    image = np.where(ndimage.gaussian_filter(rng.normal(size=depth.shape), 4) < 0.04, depth, np.nan)
    assert compute_rms(fill_image(image, colour) - depth) < 0.6 * compute_rms(
        fill_image(image) - depth
    )


def test_guide_reduces_upscaling_error():
    depth, colour = make_depth_scene()
    guided, unguided = (
        fill_image(resize(depth, (24, 24)), guide, (96, 96)) for guide in (colour, None)
    )
    assert compute_rms(guided - depth) < 0.7 * compute_rms(unguided - depth)


def test_stations_recover_lapse_rate_from_finer_terrain(rng):
    terrain = 20 * ndimage.gaussian_filter(TEXTURE, 1)
    pixels = rng.integers(128, size=(120, 2))
    temperatures = 25 - 0.0065 * terrain[pixels[:, 1], pixels[:, 0], None]
    samples = Samples((pixels + 0.5) / 4 - 0.5, temperatures)
    request = ReconstructionRequest(ReconstructionSpec((32, 32)), samples)
    surface = fit_guided(load_reconstructor("default"), request, terrain[..., None])
    centres = (np.arange(128) + 0.5) / 4 - 0.5
    np.testing.assert_allclose(
        surface.evaluate_grid(centres, centres)[..., 0], 25 - 0.0065 * terrain, atol=0.01
    )


def test_result_is_equivariant_to_units():
    depth, colour = make_depth_scene()
    image = sample_image(depth, 0.05)
    converted = fill_image(1e-9 * image + 1e-6, 1e12 * colour - 5, method="linear")
    np.testing.assert_allclose(
        (converted - 1e-6) * 1e9, fill_image(image, colour, method="linear"), atol=0.02
    )


def test_error_map_follows_reduced_error():
    target = PHOTOGRAPH[:96, :96, 0]
    surface = fit_image(sample_image(target, 0.1), PHOTOGRAPH[:96, :96, 1])
    errors, predicted = (
        render_surface(part, (96, 96)) for part in (surface, surface.predict_error())
    )
    assert 0.5 < compute_rms(predicted) / compute_rms(errors - target) < 2


def test_surface_pickles():
    depth, colour = make_depth_scene()
    surface, xy = fit_image(sample_image(depth, 0.05), colour), np.array([[3.2, 40.7]])
    assert pickle.loads(pickle.dumps(surface)).evaluate_points(xy) == surface.evaluate_points(xy)


@pytest.mark.parametrize("seed", range(30))
def test_degenerate_input_gives_finite_result(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(map(int, rng.choice([1, 2, 7, 40], 2)))
    guide = rng.random((*rng.choice([1, 3, 50], 2), rng.choice([1, 6])))
    xy = rng.uniform(-1, shape[::-1], (rng.choice([1, 16, 40, 400]), 2))
    xy = [xy, np.rint(xy), xy * [1, 0], xy / 100][seed % 4]
    rows, columns = (
        ((xy[:, ::-1] + 0.5) / shape * guide.shape[:2])
        .clip(0, np.subtract(guide.shape[:2], 1))
        .astype(int)
        .T
    )
    values = np.column_stack(
        [guide[rows, columns, 0] * 10.0 ** rng.choice([-200, 0, 200]), np.ones(len(xy))]
    )
    guide = [
        guide,
        guide > 0.5,
        np.where(guide < 0.3, np.nan, guide),
        guide.astype(np.float16),
        guide * 0,
    ][seed % 5]
    samples = Samples(xy, values, None, rng.choice([0, 1, 2.5]), rng.choice([0, 0.1]))
    request = ReconstructionRequest(ReconstructionSpec(shape), samples)
    result = render_surface(fit_guided(load_reconstructor("nearest"), request, guide), shape)
    assert np.isfinite(result).all()
    np.testing.assert_allclose(result[..., 1], 1)
