"""Synthetic (size, size, C) images of content that photographs lack, with values near 0 to 1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import fft, ndimage

from unscatter.core.arrays import Array
from unscatter.sampling.resample import resize

_SUPERSAMPLING = 3


def generate_waves(rng: Generator, size: int) -> Array:
    """Generate a smooth analytic field: a sum of sinusoids, sometimes through a nonlinearity."""
    y, x = np.mgrid[:size, :size]
    period = draw_log_uniform(rng, 14, 200)
    field = np.zeros((size, size))
    for _ in range(rng.integers(1, 7)):
        frequency_x, frequency_y = rng.normal(size=2) * 4 / period
        field += rng.normal() * np.sin(frequency_x * x + frequency_y * y + rng.uniform(0, 7))
    nonlinearity = (np.positive, np.positive, np.tanh, np.exp)[rng.integers(4)]
    return _normalize(nonlinearity(field / field.std()))


def generate_terrain(rng: Generator, size: int) -> Array:
    """Generate a fractal surface, sometimes with ridges or terraces."""
    height = generate_fractal_noise(rng, size, rng.uniform(1.5, 2.6))
    if rng.random() < 0.6:
        height = height * 0.5 + np.abs(generate_fractal_noise(rng, size, rng.uniform(2, 2.8)))
    if rng.random() < 0.25:
        height = height * 0.3 + np.floor(generate_fractal_noise(rng, size, 2.5) * 2)
    return _normalize(ndimage.gaussian_filter(height, rng.uniform(0.3, 1)))


def generate_probe_scan(rng: Generator, size: int) -> Array:
    """Generate terrain with a random offset on each scan line."""
    image = generate_terrain(rng, size)
    offset_scale = np.diff(image, axis=1).std() * draw_log_uniform(rng, 0.2, 3)
    return image + rng.normal(size=(size, 1, 1)) * offset_scale


def generate_random_field(rng: Generator, size: int) -> Array:
    """Generate an anisotropic Matern or potential field, sometimes log-normal or with a nugget."""
    frequency = fft.rfftfreq(2 * size) + 1j * fft.fftfreq(2 * size)[:, None]
    frequency *= np.exp(-1j * rng.uniform(0, np.pi))
    anisotropy = draw_log_uniform(rng, 1, 4) if rng.random() < 0.5 else 1
    wavenumber = 2 * np.pi * np.hypot(frequency.real, frequency.imag * anisotropy)
    source = rng.normal(size=(2 * size, 2 * size))
    if rng.random() < 0.6:
        length_scale, smoothness = draw_log_uniform(rng, 2, 80), draw_log_uniform(rng, 0.3, 3)
        spectrum = (1 + (length_scale * wavenumber) ** 2) ** (-(smoothness + 1) / 2)
    else:  # the upward continuation of sparse dipoles
        source = source**3 * np.exp(
            generate_fractal_noise(rng, 2 * size, 1.6) * rng.uniform(0, 1.5)
        )
        spectrum = np.exp(-draw_log_uniform(rng, 1, 8) * wavenumber)
        spectrum /= (wavenumber + 0.02 * np.pi) ** rng.uniform(0, 1.2)
        direction = 2 * np.pi * frequency.real / (wavenumber + 1e-9)
        spectrum = spectrum * (1 + 1j * rng.uniform(0, 1.5) * direction)
    field = fft.irfft2(fft.rfft2(source) * spectrum)[:size, :size]
    field = (field - field.mean()) / field.std()
    if rng.random() < 0.2:
        field = np.exp(field.clip(-4, 4) * rng.uniform(0.3, 1))
    return _normalize(_add_white_noise(rng, field, 0.01, 0.4) if rng.random() < 0.25 else field)


def generate_label_map(rng: Generator, size: int) -> Array:
    """Generate piecewise constant regions, or a field clipped at zero like rainfall."""
    field = generate_fractal_noise(rng, size, rng.uniform(1.6, 2.6))
    field = ndimage.gaussian_filter(field, rng.uniform(0.5, 3))
    field /= field.std()
    if rng.random() < 0.4:
        threshold = min(rng.uniform(-0.3, 1), field.max() - 1)
        return _normalize(np.maximum(field - threshold, 0) ** rng.uniform(0.7, 2))
    labels = np.floor(field * rng.uniform(0.6, 2)).astype(int) % rng.integers(2, 6)
    return _normalize(rng.random(6)[labels])


def generate_lattice(rng: Generator, size: int) -> Array:
    """Generate noisy atomic columns in two crystal grains."""
    y, x = np.mgrid[:size, :size] * (2 * np.pi / draw_log_uniform(rng, 5, 22))
    lattice_angle, grains = rng.choice([np.pi / 2, np.pi / 3, 1.2]), []
    for orientation in rng.uniform(0, np.pi, 2):
        phases = [
            x * np.cos(angle) + y * np.sin(angle) + 0.7 * generate_fractal_noise(rng, size, 3)
            for angle in (orientation, orientation + lattice_angle)
        ]
        grains.append(np.exp(np.cos(phases).sum(axis=0) * rng.uniform(0.3, 1.2)))
    image = np.where(generate_fractal_noise(rng, size, 2.8) > 0.5, grains[0], grains[1])
    image *= np.exp(0.2 * generate_fractal_noise(rng, size, 2))
    return _add_white_noise(rng, _normalize(image), 0.02, 0.6)


def generate_point_sources(rng: Generator, size: int) -> Array:
    """Generate stars or beads with power-law brightness, on a noisy fractal background."""
    count = int(size * size * draw_log_uniform(rng, 5e-4, 2e-2))
    points = np.zeros((size, size))
    points[tuple(rng.integers(size, size=(2, count)))] = np.minimum(rng.pareto(1.2, count), 40)
    sigma = draw_log_uniform(rng, 0.7, 3)
    spots = ndimage.gaussian_filter(points, sigma * rng.uniform(0.85, 1.15, 2))
    spots += rng.uniform(0, 0.7) * ndimage.gaussian_filter(points, sigma * 2.5)
    background = generate_fractal_noise(rng, size, 1.8) * rng.uniform(0, 0.1)
    return _add_shot_noise(rng, np.tanh(spots / spots.std() * rng.uniform(0.03, 0.3) + background))


def generate_cells(rng: Generator, size: int) -> Array:
    """Generate textured, blurred blobs with shot noise, as in fluorescence microscopy."""
    field = ndimage.gaussian_filter(rng.normal(size=(size, size)), draw_log_uniform(rng, 2, 10))
    mask = field > field.std() * rng.uniform(0, 1.3)
    intensity = mask * np.exp(generate_fractal_noise(rng, size, 1.2) * rng.uniform(0.1, 0.6))
    return _add_shot_noise(rng, ndimage.gaussian_filter(intensity, draw_log_uniform(rng, 0.6, 3)))


def generate_facades(rng: Generator, size: int) -> Array:
    """Generate overlapping striped panels in perspective: long edges and periodic texture."""
    fine_size = _SUPERSAMPLING * size
    y, x = np.mgrid[-1 : 1 : fine_size * 1j, -1 : 1 : fine_size * 1j].astype(np.float32)
    image = np.zeros((fine_size, fine_size, 3), np.float32)
    for layer in range(4):
        mask = _rasterize_polygon(rng.uniform(-0.3, 1.3, (4, 2)), fine_size) | (layer == 0)
        panel_x, panel_y = x[mask], y[mask]
        depth = 1 + panel_x * rng.uniform(-0.35, 0.35) + panel_y * rng.uniform(-0.35, 0.35)
        colours = np.tile(_draw_colour(rng), (len(depth), 1))
        for _ in range(rng.integers(1, 4)):
            angle = rng.integers(2) * np.pi / 2 + rng.normal() * rng.choice([0.05, 0.6])
            distance = (panel_x * np.cos(angle) + panel_y * np.sin(angle)) / depth * size / 2
            phase = distance / draw_log_uniform(rng, 4, 40) % 1
            colours[phase < rng.uniform(0.1, 0.6)] = _draw_colour(rng)
        image[mask] = colours
    return _add_shading(rng, resize(image, (size, size)))


def generate_dead_leaves(rng: Generator, size: int) -> Array:
    """Generate the dead leaves model: occluding discs, rings and bars of power-law sizes."""
    canvas = Image.new("RGB", (_SUPERSAMPLING * size,) * 2, (128, 128, 128))
    draw = ImageDraw.Draw(canvas)
    radii = np.minimum(rng.pareto(1.3, rng.integers(150, 900)) * 12 + 6, 300)
    for radius in np.sort(radii)[::-1]:
        centre = rng.uniform(0, canvas.width, 2)
        box = [*(centre - radius), *(centre + radius)]
        colour, shape_index = tuple(map(int, _draw_colour(rng) * 255)), rng.integers(3)
        if shape_index == 0:
            draw.ellipse(box, colour)
        elif shape_index == 1:
            draw.ellipse(box, None, colour, int(rng.integers(2, 10)))
        else:
            end = centre + rng.normal(size=2) * radius * 3
            draw.line([*centre, *end], colour, int(draw_log_uniform(rng, 2, 24)))
    return _add_shading(rng, np.asarray(canvas.resize((size, size))) / 255)


def generate_depth_map(rng: Generator, size: int) -> Array:
    """Generate tilted planes that occlude one another."""
    y, x = np.mgrid[:size, :size] / size
    depth = np.zeros((size, size))
    for _ in range(rng.integers(8, 40)):
        vertices = rng.random(2) + rng.normal(size=(4, 2)) * rng.uniform(0.05, 0.4)
        plane = rng.normal() + x * rng.normal() + y * rng.normal()
        depth = np.where(_rasterize_polygon(vertices, size), plane, depth)
    return _normalize(ndimage.gaussian_filter(depth, rng.choice([0, 0.5, 1])))


# Each generator is repeated in proportion to its frequency in the training mix.
GENERATORS: tuple[Callable[[Generator, int], Array], ...] = (
    *(generate_cells, generate_label_map, generate_probe_scan, generate_dead_leaves),
    *(generate_waves, generate_terrain, generate_point_sources) * 2,
    *(generate_lattice, generate_depth_map) * 2,
    *(generate_random_field,) * 3,
    *(generate_facades,) * 4,
)


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def generate_fractal_noise(rng: Generator, size: int, exponent: float) -> Array:
    """Generate 2-D noise of unit variance with amplitude spectrum frequency ** -`exponent`."""
    frequency = np.hypot(fft.fftfreq(size)[:, None], fft.rfftfreq(size)) + 1 / size
    field = fft.irfft2(fft.rfft2(rng.normal(size=(size, size))) / frequency**exponent, (size, size))
    return (field - field.mean()) / field.std()


def _rasterize_polygon(vertices: Array, size: int) -> Array:
    """Return the mask of a polygon whose `vertices` are fractions of `size`."""
    mask = Image.new("1", (size, size))
    ImageDraw.Draw(mask).polygon((vertices * size).ravel().tolist(), fill=1)
    return np.asarray(mask)


def _add_white_noise(rng: Generator, image: Array, low: float, high: float) -> Array:
    return image + rng.normal(size=image.shape) * image.std() * draw_log_uniform(rng, low, high)


def _add_shot_noise(rng: Generator, field: Array) -> Array:
    image, level = _normalize(field), draw_log_uniform(rng, 2e-3, 0.08)
    return image + np.sqrt(image + 0.1) * rng.normal(size=image.shape) * level


def _add_shading(rng: Generator, image: Array) -> Array:
    return np.clip(
        image * (1 + 0.06 * generate_fractal_noise(rng, len(image), 1.3)[..., None]), 0, 1
    )


def _draw_colour(rng: Generator) -> Array:
    return np.clip(rng.uniform(0.05, 0.95) + rng.normal(size=3) * 0.07, 0, 1)


def _normalize(field: Array) -> Array:
    return ((field - field.min()) / max(np.ptp(field), 1e-12))[..., None]
