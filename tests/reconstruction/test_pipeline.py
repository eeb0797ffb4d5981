import numpy as np
import pytest
from numpy.testing import assert_allclose

from unscatter.core.samples import InMemorySampleSource
from unscatter.core.surface import ReconstructionSpec
from unscatter.reconstruction.pipeline_fitting import fit_pipeline
from unscatter.reconstruction.transform import Estimate

Y, X = np.mgrid[:24, :30]


def make_image(kind, rgb_image):
    photograph = rgb_image[:24, :30].astype(float)
    if kind == "hot pixel":
        photograph[9, 9] = 1e8
    if kind == "cube":
        return photograph @ np.random.default_rng(0).random((3, 20))
    return (
        np.dstack([np.sin(X / 9) * np.cos(Y / 7), X + 2.0 * Y]) if kind == "smooth" else photograph
    )


@pytest.mark.parametrize(
    ("kind", "stage_count", "layer_count"),
    [("photograph", 3, 3), ("hot pixel", 3, 6), ("smooth", 4, 2), ("cube", 4, 3)],
)
def test_round_trip_in_tile(kind, stage_count, layer_count, rgb_image, make_pixel_samples):
    image = make_image(kind, rgb_image)
    source = InMemorySampleSource(make_pixel_samples(image))
    pipeline = fit_pipeline(source, ReconstructionSpec(image.shape[:2]))
    tile, origin = image[4:, 7:], (7, 4)

    inputs = pipeline.transform(make_pixel_samples(tile), tile.shape[:2], origin)
    layers = inputs.samples.values.T.reshape(-1, *tile.shape[:2])
    restored = pipeline.inverse_transform(Estimate(layers), origin).values

    assert (len(pipeline.transforms), len(layers)) == (stage_count, layer_count)
    assert_allclose(np.moveaxis(restored, 0, 2), tile, rtol=1e-5, atol=1e-3)
