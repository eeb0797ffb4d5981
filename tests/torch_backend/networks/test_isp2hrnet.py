"""Each equation of the paper, against a closed form or a simpler implementation."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree
from torch.nn import functional

import unscatter
from unscatter.evaluation.protocols import draw_known_mask
from unscatter.metrics import psnr
from unscatter.models.config import ISP2HRNET_VARIANTS, Isp2HrNetConfig
from unscatter.models.point_cloud import (
    PointCloud,
    PointCloudWindow,
    estimate_gradients,
    find_triangle_fans,
)
from unscatter.torch_backend.device import move_to_device, use_seed
from unscatter.torch_backend.networks import isp2hrnet
from unscatter.torch_backend.networks.isp2hrnet import (
    Decoder,
    Isp2HrNet,
    StructureEncoder,
    compute_triangle_features,
)

SMALL = Isp2HrNetConfig(code_width=8, encoder_blocks=1, decoder_width=16)

pytestmark = pytest.mark.usefixtures("use_float32")


@pytest.fixture(autouse=True)
def use_fixed_seed():
    with use_seed(0), torch.no_grad():
        yield


def make_window(xy, values, shape=(6, 7)):
    cloud = PointCloud(np.array(xy, float), np.array(values, float))
    return move_to_device(cloud.extract_window(np.zeros(2), shape), torch.device("cpu"))


@pytest.fixture
def window(rng):
    return make_window(rng.uniform(0, 6, (40, 2)), rng.uniform(-1, 1, (40, 3)))


def test_parameter_count_matches_authors():
    """Their 1,711,838 include 24 unused mean shifts, and a norm after the product in Eq. 8."""
    with torch.device("meta"):
        count = sum(parameter.numel() for parameter in Isp2HrNet(Isp2HrNetConfig()).parameters())
    assert count == 1_711_838 - 24 - 256


@given(seed=st.integers(0, 99), count=st.integers(3, 40))
def test_eq_2_recovers_gradient_of_plane(seed, count):
    rng = np.random.default_rng(seed)
    xy, gradient = rng.uniform(0, 6, (count, 2)), rng.uniform(-0.3, 0.3, (3, 2))
    actual = make_window(xy, xy @ gradient.T + 0.1).samples[:, 5:]
    assert_allclose(actual, np.broadcast_to(gradient.ravel(), actual.shape), atol=1e-6)


def test_eq_2_weighs_triangles_by_area():
    # Two triangles of areas 1 and 1/2 rise by 1 a step along x; two of those areas are level.
    edge_vectors = np.array([[[2.0, 0, 2], [0, 1, 0], [-1, 0, 0], [0, -1, 0]]])
    assert_allclose(estimate_gradients(edge_vectors), [[[2 / 3, 0]]])


def test_fan_is_eight_nearest_samples_counterclockwise():
    angles = np.array([2, -1, 0.5, 3, -2.5, 1, -0.2, -2])
    xy = np.vstack([[0, 0], np.stack([np.cos(angles), np.sin(angles)], axis=1), [5, 5]])
    assert find_triangle_fans(KDTree(xy), xy[:1])[0].tolist() == (np.argsort(angles) + 1).tolist()


def test_eq_3_holds_vertices_sides_lengths_and_sine():
    sample, corners = torch.full((1, 11), 7.0), torch.arange(2.0).view(1, 2, 1).expand(1, 2, 11)
    edge_vectors = torch.tensor([[[2.0, 0, 1, 1, 1], [3, 4, 5, 5, 5]]])
    first, second = compute_triangle_features(sample, corners, edge_vectors)[0]
    expected = [0] * 11 + [1] * 11 + [7] * 11 + edge_vectors.flatten().tolist() + [2, 5, 0.8]
    assert first.tolist() == pytest.approx(expected)
    assert second[-1] == pytest.approx(-0.8)


def test_eq_4_is_invariant_to_triangle_order():
    encoder, triangles = StructureEncoder(11).eval(), torch.randn(5, 8, 46)
    torch.testing.assert_close(encoder(triangles), encoder(triangles[:, torch.randperm(8)]))


@pytest.mark.parametrize("training", [False, True])
def test_eq_6_shared_per_sample_equals_the_mlp_on_each_link(window, training):
    generator, h = isp2hrnet.WeightGenerator(9, 4), torch.randn(len(window.samples), 9)
    generator.first.variance.uniform_(0.5, 2), generator.first.mean.normal_()
    norm = [generator.first.mean.clone(), generator.first.variance.clone()]
    gamma = torch.cat([h[window.nearest], isp2hrnet.compute_link_features(window)], dim=-1).flatten(
        0, -2
    )
    expected = generator.head(
        functional.batch_norm(generator.first.layer(gamma), *norm, training=training).relu()
    )
    torch.testing.assert_close(
        generator.train(training)(h, window).flatten(0, -2), expected, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("is_dual", [True, False])
def test_eq_7_is_a_mean_of_values_and_eq_8_is_linear_in_features(window, is_dual):
    convert, count = isp2hrnet.LearnedConversion(9, 4, is_dual).eval(), len(window.samples)
    h, features = torch.randn(count, 9), torch.randn(count, 4)
    values, fused = convert(window, torch.full((count, 3), 0.3), features, h)
    assert_allclose(values, 0.3, rtol=1e-5)
    torch.testing.assert_close(convert(window, h[:, :3], 2 * features, h)[1], 2 * fused)


def test_spline_variant_equals_scipy(rng):
    xy, values = rng.uniform(0, 6, (30, 2)), rng.uniform(-1, 1, (30, 3))
    window = make_window(xy, values)
    actual = isp2hrnet.FixedConversion(True)(window, window.samples[:, 2:5], window.samples, None)[
        0
    ]
    cells = np.argwhere(np.ones((6, 7)))[:, ::-1]
    assert_allclose(actual.view(-1, 3), RBFInterpolator(xy, values, 12, 1e-3)(cells), atol=5e-3)


def test_eq_9_equals_liif_on_unfolded_codes():
    decoder, codes = Decoder(4, 16), torch.randn(1, 4, 3, 5)
    unfolded = functional.unfold(codes, 3, padding=1).view(36, 3, 5)

    def decode_cell(column, row, x, y):
        hidden = (
            decoder.of_codes.weight.flatten(1) @ unfolded[:, row, column] + decoder.of_codes.bias
        )
        hidden += decoder.of_query(torch.tensor([x - column, y - row, 0.4, 0.4]))
        for layer in (*decoder.hidden, decoder.head):
            hidden = layer(hidden.relu())
        return hidden

    areas = {(2, 1): 0.75 * 0.5, (3, 1): 0.25 * 0.5, (2, 2): 0.75 * 0.5, (3, 2): 0.25 * 0.5}
    expected = sum(area * decode_cell(*corner, 2.25, 1.5) for corner, area in areas.items())
    actual = decoder(
        decoder.project_codes(codes), torch.tensor([[[2.25, 1.5]]]), torch.tensor([0.4])
    )
    torch.testing.assert_close(actual[0, 0], expected)


@pytest.mark.parametrize("variant", ISP2HRNET_VARIANTS)
@pytest.mark.parametrize(
    "xy", [[[1, 1]], [[1, 1]] * 20, [[step, step] for step in range(20)], [[0, 0], [3, 1], [1, 4]]]
)
def test_few_repeated_and_collinear_samples_give_finite_codes(variant, xy, rng):
    network = Isp2HrNet(replace(SMALL, **ISP2HRNET_VARIANTS[variant])).eval()
    codes = network(make_window(xy, rng.uniform(-1, 1, (len(xy), 3))))
    assert codes.shape == (1, 8, 6, 7)
    assert codes.isfinite().all()


def test_codes_are_independent_of_sample_order_and_batch(window, rng):
    network, xy, values = Isp2HrNet(SMALL).eval(), rng.uniform(0, 6, (30, 2)), rng.random((30, 3))
    batch = PointCloudWindow.concatenate([window, make_window(xy[::-1], values[::-1])])
    torch.testing.assert_close(
        network.encode(*move_to_device(batch, network.device))[1:], network(make_window(xy, values))
    )


def test_shipped_weights_beat_cubic_across_tiles(full_rgb_image):
    image = full_rgb_image[250:430, 100:230]
    known = draw_known_mask(image.shape[:2], 0.3)
    ours, cubic = (unscatter.fill(image, known=known, method=m) for m in ("isp2hrnet", "cubic"))
    assert psnr(image, ours) > psnr(image, cubic) + 0.5


def test_noise_is_rejected(rgb_image):
    with pytest.raises(ValueError, match="cannot use noise"):
        unscatter.fill(rgb_image, noise=3, method="isp2hrnet")
