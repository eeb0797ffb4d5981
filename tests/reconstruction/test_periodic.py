import numpy as np
import pytest
from numpy.testing import assert_allclose

import unscatter
from unscatter.core.samples import InMemorySampleSource, Samples
from unscatter.reconstruction.periodic import fit_periodic_component
from unscatter.reconstruction.spectral_peaks import find_periodic_components

ROWS, COLUMNS = np.indices((144, 144))
FREQUENCIES = np.array([[0.11, -0.07], [0.02, 0.21]])
WAVES = np.cos(2 * np.pi * np.dstack([COLUMNS, ROWS]) @ FREQUENCIES.T + [1, 2]) @ [3, 1]


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


def render_lattice(angle):
    """Return a square lattice with a period of 9 pixels and two sites in each cell."""
    positions = (COLUMNS + 1j * ROWS) * np.exp(-1j * angle) / 9
    offsets = (
        np.hypot(p.real % 1 - 0.5, p.imag % 1 - 0.5) for p in (positions, positions + 0.5 + 0.5j)
    )
    return 1 + np.dstack([np.exp(-0.5 * (offset / 0.15) ** 2) for offset in offsets]) @ [10, 4.5]


def fill_by_fourier_thresholding(image):
    """Fill NaN pixels by iterative hard thresholding, from 30 to 1.5 standard deviations."""
    estimate = np.full(image.shape, np.nanmean(image))
    for threshold in np.nanstd(image) * np.geomspace(30, 1.5, 120):
        spectrum = np.fft.fft2(np.where(np.isfinite(image), image, estimate), norm="ortho")
        estimate = np.fft.ifft2(spectrum * (np.abs(spectrum) > threshold), norm="ortho").real
    return estimate


def make_source(image, known):
    return InMemorySampleSource(Samples(np.argwhere(known)[:, ::-1] * 1.0, image[known][:, None]))


def find_components(image, known, predict):
    source, groups = make_source(image, known), [slice(0, 1)]
    return list(find_periodic_components(source, image.shape, lambda part: part, groups, predict))


def predict_zeros(samples, shape):
    return np.zeros((*shape, 1))


@pytest.fixture
def component(rng):
    source = make_source(WAVES + 5, rng.random(WAVES.shape) < 0.1)
    return fit_periodic_component(source, WAVES.shape, slice(0, 1), FREQUENCIES)


def test_waves_are_removed_and_background_is_kept(component, make_pixel_samples):
    residuals = component.transform(make_pixel_samples(WAVES[..., None] + 5)).values
    assert_allclose(residuals, 5, atol=0.05)


def test_round_trip_in_offset_window(component, run_round_trip):
    window = WAVES[37:, 50:90, None]
    assert_allclose(run_round_trip(component, window, (50, 37)), window, atol=1e-5)


def test_frequencies_are_recovered(rng):
    noisy = WAVES + rng.normal(size=WAVES.shape)
    (component,) = find_components(noisy, rng.random(WAVES.shape) < 0.1, predict_zeros)
    assert_allclose(component.frequencies, FREQUENCIES, atol=5e-4)


def test_component_without_held_out_gain_is_rejected(rng):
    known = rng.random(WAVES.shape) < 0.1
    assert not find_components(WAVES, known, lambda samples, shape: WAVES[..., None])


def test_aliased_scan_lines_give_no_component():
    assert not find_components(WAVES, ROWS % 5 == 0, predict_zeros)


def test_photograph_needs_no_trial_prediction(full_rgb_image, rng):
    image = full_rgb_image[:256, 100:356, 1] * 1.0
    assert not find_components(image, rng.random(image.shape) < 0.2, predict=None)


@pytest.mark.parametrize("known_fraction", [0.2, 0.1])
def test_noisy_lattice_matches_fourier_thresholding(known_fraction, rng):
    expected = render_lattice(0.3)
    counts = np.where(rng.random(expected.shape) < known_fraction, rng.poisson(expected), np.nan)
    baseline_error = compute_rms(fill_by_fourier_thresholding(counts) - expected)
    assert compute_rms(unscatter.fill(counts, noise="auto") - expected) <= baseline_error


def test_both_grains_are_recovered(rng):
    expected = np.where(COLUMNS + ROWS / 3 < 95, render_lattice(0.3), render_lattice(0.9))
    image = unscatter.fill(expected, known=rng.random(expected.shape) < 0.2)
    assert compute_rms(image - expected) < 0.25 * expected.std()


def test_vacancy_survives(rng):
    lattice = render_lattice(0)
    is_vacant = np.hypot(COLUMNS - 67.5, ROWS - 67.5) < 3.5
    image = unscatter.fill(np.where(is_vacant, 1, lattice), known=rng.random(lattice.shape) < 0.3)
    assert image[is_vacant].mean() - 1 < 0.3 * (lattice[is_vacant].mean() - 1)
