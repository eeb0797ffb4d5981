import numpy as np
import pytest
from numpy.testing import assert_array_equal

import unscatter
from unscatter.core.grid import Grid
from unscatter.evaluation.protocols import draw_known_mask, draw_off_grid_samples


def fit_known_pixels(image, known, **options):
    grid = Grid.from_shape(known.shape)
    return unscatter.fit(
        np.argwhere(known)[:, ::-1], image[known], grid.shape, extent=grid.extent, **options
    )


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("kind", ["photograph", "white noise", "waves"])
def test_two_sigma_covers_about_95_percent(kind, rgb_image, rng):
    y, x = np.mgrid[:93, :111]
    image = {
        "photograph": rgb_image,
        "white noise": rng.normal(size=x.shape),
        "waves": np.sin(x / 5) * np.cos(y / 7),
    }[kind]
    known = draw_known_mask(x.shape, 0.25)
    field = fit_known_pixels(image, known)
    assert 0.9 < (np.abs(field.render() - image) < 2 * field.error())[~known].mean() < 0.98
    assert (field.error()[known] == 0).all()


@pytest.mark.parametrize("pitch", [2, 3, 5])
def test_error_is_calibrated_between_scan_lines(pitch, rgb_image):
    known = np.indices(rgb_image.shape[:2])[0] % pitch == 1
    field = fit_known_pixels(rgb_image, known)
    assert 0.93 < (np.abs(field.render() - rgb_image) < 2 * field.error())[~known].mean() < 0.99


@pytest.mark.parametrize("axis", [0, 1])
def test_error_includes_scan_line_offsets(axis, rng):
    indices = np.indices((160, 160))
    image = (
        np.sin(indices[0] / 30) * np.cos(indices[1] / 20) + rng.normal(0, 0.1, 160)[indices[axis]]
    )
    known = indices[axis] % 4 == 1
    field = fit_known_pixels(image, known)
    residuals, errors = np.abs(field.render() - image)[~known], field.error()[~known]
    assert (residuals < 2 * errors).mean() > 0.85
    assert compute_rms(errors) == pytest.approx(compute_rms(residuals), rel=0.5)


def test_largest_predicted_errors_mark_largest_residuals(rgb_image):
    known = draw_known_mask(rgb_image.shape[:2], 0.2)
    residuals = (unscatter.fill(rgb_image, known=known, dtype=float) - rgb_image)[~known]
    errors = unscatter.fill_error(rgb_image, known=known)[~known]
    is_worst = errors > np.quantile(errors, 0.9)
    assert compute_rms(residuals[is_worst]) > 2 * compute_rms(residuals[~is_worst])


def test_error_increases_in_holes_and_with_noise(rgb_image, rng):
    known, hole = draw_known_mask(rgb_image.shape[:2], 0.4), np.s_[30:55, 40:65]
    baseline = unscatter.fill_error(rgb_image, known=known)
    noisy = unscatter.fill_error(
        rgb_image + rng.normal(0, 25, rgb_image.shape), known=known, noise=25
    )
    known[hole] = False
    assert unscatter.fill_error(rgb_image, known=known)[hole].mean() > 2 * baseline[hole].mean()
    assert noisy[~known].mean() > 1.3 * baseline[~known].mean()


def test_hot_pixel_increases_error_only_locally(rgb_image):
    image, known = rgb_image[..., 1].astype(float), draw_known_mask(rgb_image.shape[:2], 0.4)
    known[20, 20:22] = True, False
    baseline = unscatter.fill_error(image, known=known)
    image[20, 20] = 4e9
    errors = unscatter.fill_error(image, known=known)
    assert errors[20, 21] > 4e7
    assert errors[40:].mean() == pytest.approx(baseline[40:].mean(), rel=0.25)


def test_error_follows_units_masks_and_regions(rgb_image):
    xy, values = draw_off_grid_samples(rgb_image[:40, :40, :1], 0.4)
    table = np.hstack([values, 7 - 1000 * values, np.where(xy[:, :1] < 20, values, np.nan)])
    field = unscatter.fit(
        xy, table.astype(np.float32), (40, 40), channels="separate", max_distance=1
    )
    error = field.error()
    assert (error.dtype, field.error((7, 9)).shape) == (np.float32, (7, 9, 3))
    assert_array_equal(np.isnan(error), np.isnan(field.render()))
    assert np.nanmedian(error[..., 1] / error[..., 0]) == pytest.approx(1000, rel=0.05)
    assert np.nanmean(error[:, 30:, 2]) > 2 * np.nanmean(error[:, 30:, 0])


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_few_samples_have_finite_error(count, rng):
    field = unscatter.fit(rng.random((count, 2)), rng.random(count), (9, 9))
    assert np.isfinite(field.error()).all()


@pytest.mark.parametrize("method", ["linear", "isp2hrnet"])
def test_other_methods_have_no_error_map(method):
    with pytest.raises(ValueError, match="does not predict its errors"):
        unscatter.fit(np.eye(2), [1, 2], method=method).error()
    with pytest.raises(ValueError, match="does not predict its errors"):
        unscatter.fill_error(np.eye(4), nodata=1, method=method)


def test_error_is_bounded_on_dense_noisy_tracks(rng):
    y, x = np.mgrid[:96:6, :96:0.1]
    xy = np.column_stack([x.ravel(), y.ravel() + x.ravel() / 50])
    field = unscatter.fit(xy, np.sin(xy[:, 0] / 20) + rng.normal(0, 0.02, len(xy)), (96, 96))
    assert field.error().max() < 22 * 0.02


def test_error_of_thousands_of_sparse_samples_matches_true_error(make_random_field, rng):
    image = make_random_field(360) + rng.normal(0, 0.2, (360, 360))
    known = rng.random(image.shape) < 0.022
    field = fit_known_pixels(image, known)
    assert 1 / 1.3 < compute_rms(field.error()) / compute_rms(field.render() - image) < 1.3
