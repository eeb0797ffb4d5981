import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial import KDTree

import unscatter
from unscatter.core.samples import InMemorySampleSource, Samples
from unscatter.reconstruction.gaps import fit_gap_kriging


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_default_method_imports_kriging_lazily():
    code = "import sys, unscatter.reconstruction.learned; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "unscatter.reconstruction.gaps" in modules
    assert "unscatter.reconstruction.kriging" not in modules


def test_uniform_samples_need_no_kriging(rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "unscatter.reconstruction.kriging.cells", None)
    source = InMemorySampleSource(Samples(rng.uniform(0, 127, (3000, 2)), rng.random((3000, 1))))
    assert fit_gap_kriging(source, (128, 128), lambda part: part, [slice(0, 1)], 0, 3000) is None


def test_clusters_are_more_accurate_than_linear(make_random_field, rng):
    image = make_random_field(128)
    centres = rng.uniform(0, 128, (16, 2))
    known = KDTree(centres).query(np.moveaxis(np.indices(image.shape), 0, 2))[0] < 5
    default, linear = (unscatter.fill(image, known=known, method=m) for m in ("default", "linear"))
    assert compute_rms(default - image) < compute_rms(linear - image)


def test_stations_are_more_accurate_than_linear(draw_stations, rng):
    xy, values = draw_stations(600)
    train, test = np.split(rng.permutation(600), [200])
    default, linear = (
        compute_rms(unscatter.fit(xy[train], values[train], method=m).at(xy[test]) - values[test])
        for m in ("default", "linear")
    )
    assert default < linear


def test_station_error_map_matches_held_out_error(draw_stations, rng):
    xy, values = draw_stations(600)
    train, test = np.split(rng.permutation(600), [200])
    field = unscatter.fit(xy[train], values[train], (200, 200), extent=(-0.5, 199.5, 199.5, -0.5))
    sigmas = field.error()[*np.rint(xy[test]).astype(int).T[::-1]]
    assert 1 / 1.3 < compute_rms(sigmas) / compute_rms(field.at(xy[test]) - values[test]) < 1.3


def test_error_map_matches_the_error_in_every_colour_channel(make_random_field, rng):
    brightness, known = make_random_field(64), rng.random((64, 64)) < 0.02
    image = np.dstack([brightness + 0.1 * make_random_field(64) for _ in range(3)])
    errors = (unscatter.fill(image, known=known) - image)[~known]
    sigmas = unscatter.fill_error(image, known=known)[~known]
    for channel_errors, channel_sigmas in zip(errors.T, sigmas.T, strict=True):
        assert 1 / 1.5 < compute_rms(channel_sigmas) / compute_rms(channel_errors) < 1.5


def test_station_error_increases_with_distance_towards_deviation(draw_stations):
    xy, values = draw_stations(200)
    field = unscatter.fit(xy, values, (150, 300), extent=(0, 400, 200, 0))
    sigmas = field.error()
    distances = KDTree(xy).query(np.dstack(np.meshgrid(field.x, field.y)))[0]
    near, far = sigmas[distances < 5], sigmas[distances > 150]
    assert far.min() > 2 * np.median(near)
    assert np.median(far) == pytest.approx(values.std(), rel=0.6)
