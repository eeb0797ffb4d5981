"""Phase congruency (Kovesi 1999), with the parameters of FSIM."""

import math

import numpy as np
from scipy import fft

from unscatter.core.arrays import Array, Shape

_WAVELENGTHS = np.array([6, 12, 24, 48])
_ORIENTATION_COUNT = 4
_BANDWIDTH = 0.55  # a log-Gabor filter's sigma divided by its centre frequency
_ANGULAR_SIGMA = math.pi / _ORIENTATION_COUNT / 1.2
# The Rayleigh distribution's mean plus two standard deviations, divided by FSIM's empirical 1.7.
_NOISE_THRESHOLD_FACTOR = (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7


def compute_phase_congruency(planes: Array) -> Array:
    """Return the phase congruency, from 0 to 1, of each pixel of (N, H, W) planes."""
    radial_filters, angles = _build_log_gabor_filters(planes.shape[1:])
    spectra = fft.fft2(planes)[:, None]
    energy, amplitude = np.zeros((2, *planes.shape))
    for orientation in np.arange(_ORIENTATION_COUNT) * math.pi / _ORIENTATION_COUNT:
        angle_offsets = np.angle(np.exp(1j * (angles - orientation)))
        filters = radial_filters * np.exp(-(angle_offsets**2) / (2 * _ANGULAR_SIGMA**2))
        responses = fft.ifft2(spectra * filters, workers=-1)
        total = responses.sum(axis=1, keepdims=True)
        aligned = responses * (total / (np.abs(total) + 1e-4)).conj()  # relative to the mean phase
        local_energy = (aligned.real - np.abs(aligned.imag)).sum(axis=1)
        energy += np.maximum(local_energy - _estimate_noise_threshold(responses[:, 0], filters), 0)
        amplitude += np.abs(responses).sum(axis=1)
    return energy / np.maximum(amplitude, 1e-12)


def _estimate_noise_threshold(finest_responses: Array, filters: Array) -> Array:
    """Estimate the energy of white noise from the median response at the shortest wavelength."""
    median = np.median(np.abs(finest_responses) ** 2, axis=(1, 2), keepdims=True)
    power = median / math.log(2) / max(np.sum(filters[0] ** 2), 1e-300)
    gain = np.sum(fft.ifft2(filters.sum(axis=0)).real ** 2) * filters[0].size
    return _NOISE_THRESHOLD_FACTOR * np.sqrt(power * gain)


def _build_log_gabor_filters(shape: Shape) -> tuple[Array, Array]:
    """Return the (4, H, W) radial components of the filters, and each frequency's angle."""
    # In the authors' code, the frequencies of an odd size also extend to 0.5.
    y, x = (fft.fftfreq(size) * size / max(size - size % 2, 1) for size in shape)
    radius = np.hypot(y[:, None], x)
    radius[0, 0] = 1
    log_ratios = np.log(radius * _WAVELENGTHS[:, None, None])
    bands = np.exp(-(log_ratios**2) / (2 * math.log(_BANDWIDTH) ** 2))
    bands[:, 0, 0] = 0
    return bands / (1 + (radius / 0.45) ** 30), np.arctan2(-y[:, None], x)
