import numpy as np
import pytest
from scipy import ndimage

from unscatter.core.grid import make_pixel_centres
from unscatter.core.samples import Samples
from unscatter.reconstruction.transform import Estimate


@pytest.fixture
def make_pixel_samples():
    """Return a function that converts an (H, W, C) image to a sample at each pixel."""

    def make_samples(image, origin=(0, 0)):
        xy = make_pixel_centres(image.shape[:2]).reshape(-1, 2) + np.array(origin, float)
        return Samples(xy, image.reshape(-1, image.shape[2]))

    return make_samples


@pytest.fixture
def run_round_trip(make_pixel_samples):
    """Return a function that applies a transform and its inverse to an (H, W, C) window."""

    def run(transform, image, origin=(0, 0)):
        values = transform.transform(make_pixel_samples(image, origin)).values
        estimate = Estimate(values.T.reshape(-1, *image.shape[:2]).copy())
        return np.moveaxis(transform.inverse_transform(estimate, origin).values, 0, 2)

    return run


@pytest.fixture
def make_random_field(rng):
    """Return a function that draws a Gaussian field of unit variance, with a power-law spectrum."""

    def make_field(size, exponent=1.8):
        frequencies = np.hypot(*np.meshgrid(*[np.fft.fftfreq(size)] * 2))
        spectrum = (
            np.fft.fft2(rng.normal(size=(size, size))) / np.hypot(frequencies, 2 / size) ** exponent
        )
        field = np.fft.ifft2(spectrum).real
        return field / field.std()

    return make_field


@pytest.fixture
def draw_stations(rng, make_random_field):
    """Return a function that draws noisy measurements of a field, half of them in clusters."""
    field = make_random_field(256)

    def draw(count):
        clustered = rng.uniform(40, 150, (5, 2))[np.arange(count // 2) % 5]
        clustered += rng.normal(0, 8, clustered.shape)
        xy = np.vstack([clustered, rng.uniform(0, 190, (count - len(clustered), 2))])
        return xy, ndimage.map_coordinates(field, xy.T[::-1], order=1) + rng.normal(0, 0.2, count)

    return draw
