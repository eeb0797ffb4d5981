"""The contract of every registered method that reconstructs scattered samples."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.methods import METHODS, get_method_spec

NAMES = [name for name, spec in METHODS.items() if not spec.needs_whole_image]
pytestmark = pytest.mark.parametrize(
    "method", [unscatter.Best(steps=0) if name == "best" else name for name in NAMES], ids=NAMES
)
use_few_examples = settings(max_examples=5)

SHAPE = (21, 27)


def generate_samples(seed=0, count=160):
    rng = np.random.default_rng(seed)
    xy = rng.uniform(0, (26, 20), (count, 2))
    return xy, np.sin(xy[:, 0] / 3) * np.cos(xy[:, 1] / 4) + (xy[:, 0] > 15)


def assert_close(image, expected):
    """Compare within the rounding of bfloat16, for values whose range is about 3."""
    assert_allclose(image, expected, atol=0.02)
    assert np.abs(image - expected).mean() < 1e-3


@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (7,)])
def test_result_has_the_requested_shape(method, channels, rng):
    image = unscatter.reconstruct(
        generate_samples()[0], rng.random((160, *channels)), SHAPE, method=method
    )
    assert image.shape == SHAPE + channels


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 3), (97, 5)])
def test_any_size_is_finite(method, shape):
    image = unscatter.reconstruct(*generate_samples(), shape, method=method)
    assert image.shape == shape
    assert np.isfinite(image).all()


@pytest.mark.parametrize(
    ("dtype", "expected"), [("u1", "f8"), ("i2", "f8"), ("f4", "f4"), (">f8", "f8"), ("?", "f8")]
)
def test_result_dtype_is_float(method, dtype, expected):
    xy, values = generate_samples()
    assert (
        unscatter.reconstruct(xy, (values + 1).astype(dtype), SHAPE, method=method).dtype
        == expected
    )


@use_few_examples
@given(
    gain=st.sampled_from([1e-200, 1e-9, -1.0, -3e7, 1e200]),
    shift=st.floats(-1e4, 1e4),
    seed=st.integers(0, 9),
)
def test_result_is_equivariant_to_value_units(method, gain, shift, seed):
    xy, values = generate_samples(seed)
    transformed = unscatter.reconstruct(xy, (values + shift) * gain, SHAPE, method=method)
    assert_close(
        transformed / gain - shift, unscatter.reconstruct(xy, values, SHAPE, method=method)
    )


@use_few_examples
@given(scale=st.sampled_from([1e-9, 0.1, 1e3]), shift=st.floats(-1e7, 1e7), seed=st.integers(0, 9))
def test_result_is_invariant_to_position_units(method, scale, shift, seed):
    xy, values = generate_samples(seed)
    transformed = unscatter.reconstruct((xy + shift) * scale, values, SHAPE, method=method)
    assert_close(transformed, unscatter.reconstruct(xy, values, SHAPE, method=method))


@use_few_examples
@given(seed=st.integers(0, 99))
def test_result_is_invariant_to_sample_order(method, seed):
    xy, values = generate_samples(seed)
    xy[:20] = xy[20:40]
    order = np.random.default_rng(seed).permutation(len(xy))
    shuffled = unscatter.reconstruct(xy[order], values[order], SHAPE, method=method)
    assert_allclose(shuffled, unscatter.reconstruct(xy, values, SHAPE, method=method), atol=1e-9)


@given(
    table=arrays(
        float,
        st.tuples(st.integers(1, 20), st.just(3)),
        elements=st.sampled_from([0.0, 1, 2]) | st.floats(-1e6, 1e6, width=32),
    ),
    shape=st.none() | st.tuples(st.integers(1, 20), st.integers(1, 20)),
)
def test_finite_input_returns_finite_values(method, table, shape):
    field = unscatter.fit(table[:, :2], table[:, 2], shape, method=method)
    assert np.isfinite(field.render()).all()
    assert np.isfinite(field.at([[0, 0], [-1e9, 1e300]])).all()


def test_constant_is_returned_exactly(method):
    assert_array_equal(
        unscatter.reconstruct(generate_samples()[0], np.full(160, 0.1), SHAPE, method=method), 0.1
    )


def test_one_sample_fills_the_image(method):
    assert_allclose(unscatter.reconstruct([[3, 4]], [7], SHAPE, method=method), 7, rtol=1e-14)


def test_collinear_samples_are_interpolated(method):
    x = np.arange(30.0)
    field = unscatter.fit(np.column_stack([x, 2 * x]), np.sin(x / 4), (59, 30), method=method)
    residuals = np.abs(field.at(np.column_stack([x, 2 * x])) - np.sin(x / 4))
    tolerance_factor = 15 if method == "isp2hrnet" else 1  # its gradients need triangles
    assert residuals[1:-1].max() < 0.04 * tolerance_factor
    assert residuals.max() < 0.1 * tolerance_factor  # a network is least accurate in the corners
    assert np.abs(field.render()).max() < 1.6


def test_repeated_positions_are_averaged(method):
    lattice = np.argwhere(np.ones((5, 5)))
    xy = np.vstack([lattice, [2, 2]])
    values = np.r_[np.zeros(25), 10]
    assert unscatter.reconstruct(xy, values, (5, 5), method=method)[2, 2] == pytest.approx(
        5, abs=2 if method == "isp2hrnet" else 1e-6
    )


def test_at_equals_render_at_pixel_centres(method):
    field = unscatter.fit(*generate_samples(), (60, 200), method=method)
    centres = np.stack(np.meshgrid(field.x, field.y), axis=-1)
    assert_allclose(field.at(centres), field.render(), atol=1e-9)


def test_window_equals_that_part_of_the_image(method):
    field = unscatter.fit(*generate_samples(), SHAPE, extent=(0, 27, 21, 0), method=method)
    actual = field.render((5, 8), extent=(4, 12, 9, 4))
    assert_allclose(actual, field.render()[4:9, 4:12], atol=1e-9)


def test_finer_grid_agrees_at_shared_centres(method):
    field = unscatter.fit(*generate_samples(), SHAPE, extent=(0, 27, 21, 0), method=method)
    assert_allclose(field.render((63, 81))[1::3, 1::3], field.render(), atol=1e-9)


def test_window_between_samples_uses_outside_samples(method):
    xy = generate_samples()[0]
    image = unscatter.reconstruct(
        xy, xy[:, 0], (64, 64), extent=(10, 10.01, 10, 10.01), method=method
    )
    assert_allclose(image, 10, atol={"nearest": 2, "isp2hrnet": 0.5}.get(method, 0.02))


def test_nan_in_one_channel_does_not_affect_others(method):
    xy, values = generate_samples()
    partial_values = np.column_stack([np.where(xy[:, 1] > 9, np.nan, values), values])
    image = unscatter.reconstruct(xy, partial_values, SHAPE, method=method)
    assert np.isfinite(image).all()
    assert_close(image[..., 1], unscatter.reconstruct(xy, values, SHAPE, method=method))


def test_nan_positions_and_masked_values_are_skipped(method):
    xy, values = generate_samples()
    corrupted = np.ma.masked_array(np.r_[values, 99, 99], np.arange(162) == 161)
    image = unscatter.reconstruct(
        np.vstack([xy, [np.nan, 3], [5, 5]]), corrupted, SHAPE, method=method
    )
    assert_close(image, unscatter.reconstruct(xy, values, SHAPE, method=method))


@pytest.mark.parametrize("dtype", ["?", "u1", "u2", "i2", "i8", "u8", "f2", "f4", "f8", ">f4"])
def test_fill_keeps_dtype_and_known_pixels(method, dtype, rng):
    image = rng.integers(0, 2 if dtype == "?" else 2**62 if "8" in dtype else 200, SHAPE).astype(
        dtype
    )
    known = rng.random(SHAPE) < 0.6
    filled = unscatter.fill(image, known=known, method=method)
    assert filled.dtype == image.dtype
    assert filled[known].tobytes() == image[known].tobytes()


def test_fill_ignores_values_of_missing_pixels(method, rgb_image, rng):
    image = rgb_image[:30, :30]
    missing = rng.random((30, 30)) < 0.5
    corrupted = np.where(missing[..., None], 255, image)
    assert_array_equal(
        unscatter.fill(corrupted, missing=missing, method=method),
        unscatter.fill(image, missing=missing, method=method),
    )


def test_upscale_rounds_the_size(method, rgb_image):
    upscaled = unscatter.upscale(rgb_image[:9, :14], 2.5, method=method)
    assert (upscaled.shape, upscaled.dtype) == ((22, 35, 3), np.uint8)


def test_field_is_independent_of_later_changes_to_arrays(method):
    xy, values = generate_samples()
    field = unscatter.fit(xy, values, SHAPE, method=method)
    xy[:] = values[:] = field.render()[:] = 0
    assert_array_equal(
        field.render(), unscatter.reconstruct(*generate_samples(), SHAPE, method=method)
    )


def test_read_only_inputs_are_accepted(method):
    xy, values = generate_samples()
    xy.flags.writeable = values.flags.writeable = False
    assert np.isfinite(unscatter.reconstruct(xy, values, SHAPE, method=method)).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"region": "hull", "max_distance": 1},
        {"region": np.tri(*SHAPE) > 0},
        {"region": [[0, 0], [20, 0], [9, 20]]},
    ],
    ids=["all", "hull", "mask", "polygon"],
)
def test_field_round_trips_through_pickle(method, options):
    field = unscatter.fit(*generate_samples(), SHAPE, method=method, **options)
    restored, points = pickle.loads(pickle.dumps(field)), [[9.3, 4.6], [50, 50]]
    assert_array_equal(restored.render(), field.render())
    assert_array_equal(restored.at(points), field.at(points))


def test_error_map_exists_as_registered(method):
    field = unscatter.fit(*generate_samples(count=30), (9, 9), method=method)
    if get_method_spec(method).predicts_error:
        assert np.isfinite(pickle.loads(pickle.dumps(field)).error()).all()
    else:
        with pytest.raises(ValueError, match="does not predict its errors"):
            field.error()


@pytest.mark.parametrize("option", ["noise", "footprint"])
def test_noise_and_footprint_are_supported_as_registered(method, option):
    def reconstruct(size):
        return unscatter.reconstruct(*generate_samples(), SHAPE, method=method, **{option: size})

    if getattr(get_method_spec(method), f"supports_{option}"):
        assert np.abs(reconstruct(2) - reconstruct(0)).max() > 0.01
    else:
        with pytest.raises(ValueError, match=f"cannot use {option}"):
            reconstruct(2)


def test_dask_is_supported_as_registered(method):
    def reconstruct(convert):
        return unscatter.reconstruct(*map(convert, generate_samples()), SHAPE, method=method)

    if get_method_spec(method).supports_dask:
        assert_close(reconstruct(da.from_array).compute(), reconstruct(np.asarray))
    else:
        with pytest.raises(ValueError, match="cannot be used on data larger than memory"):
            reconstruct(da.from_array)


def test_concurrent_calls_are_independent(method):
    def reconstruct_seed(seed):
        return unscatter.reconstruct(*generate_samples(seed), SHAPE, method=method)

    with ThreadPoolExecutor(3) as pool:
        for seed, image in enumerate(pool.map(reconstruct_seed, range(6))):
            assert_close(image, reconstruct_seed(seed))
