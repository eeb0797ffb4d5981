import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import unscatter
from unscatter.sampling.resample import resize
from unscatter.upscalers.edges import find_edges
from unscatter.upscalers.finite_differences import (
    compute_divergence,
    compute_forward_differences,
    compute_gradient,
)
from unscatter.upscalers.gradient_priors import (
    compute_profile_ratio,
    find_bins,
    learn_edge_statistics,
)


def test_divergence_is_negative_adjoint_of_forward_differences(rng):
    plane, field = rng.random((5, 6)), (rng.random((5, 5)), rng.random((4, 6)))
    inner_product = sum(map(np.vdot, compute_forward_differences(plane), field))
    assert inner_product == pytest.approx(-np.vdot(plane, compute_divergence(*field)))


def test_edge_features_match_gaussian_edge(make_slanted_edge):
    edges, centre = find_edges(make_slanted_edge(2), 3), np.s_[16:32, 18:30]
    y, x = np.mgrid[:48, :48] - 24
    assert_allclose(edges.distance[centre] * 3, np.abs(x * 0.96 + y * 0.28)[centre], atol=0.15)
    assert_allclose(edges.width[centre] * 3, 2, rtol=0.1)
    assert_allclose(edges.normal[centre], 0.96 + 0.28j, atol=0.06)


def test_learned_gain_is_positive_on_edge_and_negative_beside_it(make_slanted_edge):
    target = make_slanted_edge(0.4)
    source = resize(target, (16, 16))
    edges = find_edges(unscatter.upscale(source, 3, method="back-projection"), 3)
    normal_gain = learn_edge_statistics([(source, target)], 3)[0, find_bins(edges)]
    is_strong = edges.strength > 0.3
    assert normal_gain[is_strong & (edges.distance < 0.1)].mean() > 0.3
    assert normal_gain[is_strong & (np.abs(edges.distance - 0.6) < 0.1)].mean() < -0.3


def test_profile_ratio_narrows_profile_at_constant_area():
    distance = np.abs(np.linspace(-20, 20, 4001))
    scale = (special.gamma(3 / 1.6) / special.gamma(1 / 1.6)) ** 0.5
    profile = np.exp(-((distance * scale / 2) ** 1.6))
    narrowed = profile * compute_profile_ratio(distance, 2, 0.6)
    assert narrowed.sum() == pytest.approx(profile.sum(), rel=1e-4)
    assert np.average(distance**2, weights=narrowed) == pytest.approx(1.2**2, rel=1e-3)


def test_heavy_tailed_prior_gives_sparser_gradients(make_slanted_edge, restore_downscaled):
    statistical, back_projection = (
        np.sum(np.abs(compute_gradient(restore_downscaled(make_slanted_edge(0.4), method))) ** 0.8)
        for method in ("statistical", "back-projection")
    )
    assert statistical < 0.85 * back_projection


@pytest.mark.parametrize("method", ["edge-statistics", "gradient-profile"])
def test_result_is_stable_under_rounding_errors(method, rgb_image, rng):
    image = rgb_image[20:56, 20:64] / 255
    perturbed = image * (1 + 1e-15 * rng.random(image.shape))
    assert_allclose(
        *(unscatter.upscale(a, 3, method=method) for a in (image, perturbed)), atol=1e-9
    )
