"""Samples with a guide's values and features, at their positions and at the grid's pixels."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.samples import Samples
from unscatter.core.surface import (
    ConcatenatedSurface,
    ReconstructionRequest,
    ReconstructionSpec,
    Surface,
)
from unscatter.reconstruction.cell_grid import find_nearest_pixels, is_inside_image
from unscatter.reconstruction.guide_features import (
    compute_curve_terms,
    compute_features,
    compute_principal_components,
)
from unscatter.reconstruction.guided_kriging import Covariance, GuidedKriging
from unscatter.reconstruction.normalization import RangeScaler
from unscatter.reconstruction.pixel_surface import PixelSurface
from unscatter.sampling.resample import LINEAR, apply_footprint, interpolate_points, resize
from unscatter.sampling.splits import estimate_block_size

_MIN_SAMPLE_COUNT = 15
_MIN_CURVE_SAMPLE_COUNT = 500
_GAP_FRACTION = 0.4  # of the gap size, which replaces a smaller sample spacing
_SPACING_NEIGHBOUR_COUNT = 12
_SPACING_QUERY_COUNT = 300
_BACK_PROJECTION_COUNT = 2


@dataclass(frozen=True)
class GuidedSamples:
    """The N distinct samples inside the grid."""

    spec: ReconstructionSpec
    samples: Samples
    scaler: RangeScaler  # of the samples' values
    spacing: float  # pixels
    gap_size: float  # the width of holes or of the gaps between tracks; 0 if there are none
    regressor_surface: Surface  # K functions of the guide
    regressors: Array  # (N, K)
    pixel_features: Array  # (H, W, F)
    features: Array  # (N, F)

    def make_request(self, slopes: Array | None = None) -> ReconstructionRequest:
        """Return the request for the values, or for their residuals under (K, C) `slopes`."""
        values = self.samples.values - (0 if slopes is None else self.regressors @ slopes)
        return ReconstructionRequest(self.spec, replace(self.samples, values=values))

    def make_kriging(self, values: Array, indices: Array) -> GuidedKriging:
        """Return the interpolator of the rows `indices` of (N, C) `values`."""
        samples = replace(self.samples, values=values)[indices]
        return GuidedKriging(
            samples,
            self.features[indices],
            self.spacing,
            self.gap_size,
            self.spec.pixel_aspect_ratio,
        )

    def render_kriging(self, covariance: Covariance, slopes: Array) -> Surface:
        """Return the interpolated residuals under (K, C) `slopes`."""
        samples, shape = self.make_request(slopes).samples, self.spec.shape
        scaled = replace(samples, values=self.scaler.transform(samples.values))
        is_exact = not covariance.nugget and samples.footprint <= 1
        is_centred = is_exact & (samples.xy == np.rint(samples.xy)).all(axis=1)
        columns, rows = samples.xy[is_centred].T.astype(np.intp)
        is_needed = np.ones(shape, bool)
        is_needed[rows, columns] = False
        kriging = self.make_kriging(scaled.values, np.arange(len(samples.xy)))
        image = kriging.render_image(self.pixel_features, covariance, is_needed)
        if samples.footprint > 1 and not covariance.nugget:
            for _ in range(_BACK_PROJECTION_COUNT):
                image += _back_project_residuals(image, scaled)
        image = self.scaler.inverse_transform(image)
        image[rows, columns] = samples.values[is_centred]
        return PixelSurface(image, Grid.from_shape(shape))


def attach_guide(request: ReconstructionRequest, guide: Array) -> GuidedSamples | None:
    """Return None if the samples are too few to validate a guide, or the guide is constant."""
    spec, shape, grid = request.spec, request.spec.shape, Grid.from_shape(request.spec.shape)
    samples = request.samples[np.flatnonzero(is_inside_image(request.samples.xy.T, shape))]
    samples = samples.merge_duplicates()
    if len(samples.xy) < _MIN_SAMPLE_COUNT or shape == (1, 1):
        return None
    spacing = _estimate_spacing(samples.xy)
    gap_size = estimate_block_size(samples.xy, shape, spec.pixel_aspect_ratio)
    length_scale = max(spacing, _GAP_FRACTION * gap_size)
    native = compute_principal_components(guide, length_scale / math.sqrt(math.prod(shape)))
    if not native.shape[2]:
        return None
    components = native if native.shape[:2] == shape else resize(native, shape)
    pixel_features = compute_features(components, length_scale, spec.pixel_aspect_ratio)
    features = interpolate_points(
        apply_footprint(pixel_features, samples.footprint), samples.xy, LINEAR
    )
    if len(samples.xy) >= _MIN_CURVE_SAMPLE_COUNT:
        components = np.dstack([components, compute_curve_terms(components[..., -1])])
    surface: Surface = PixelSurface(components, grid)
    if samples.footprint == 0 and math.prod(native.shape[:2]) > math.prod(shape):
        # A point sample may follow the finer guide's own detail, or its mean over a pixel.
        finer, count = PixelSurface(native, grid.resize(native.shape[:2])), components.shape[2]
        surface = ConcatenatedSurface(
            [([*range(count)], surface), ([*range(count, count + native.shape[2])], finer)]
        )
    blurred = (
        surface
        if samples.footprint <= 1
        else PixelSurface(apply_footprint(components, samples.footprint), grid)
    )
    regressors, scaler = blurred.evaluate_points(samples.xy), RangeScaler.fit(samples.values)
    features = features.astype(np.float32)
    return GuidedSamples(
        spec, samples, scaler, spacing, gap_size, surface, regressors, pixel_features, features
    )


def _estimate_spacing(xy: Array) -> float:
    """Return the spacing of a square lattice that is as dense as the samples typically are."""
    queries = xy[:: len(xy) // _SPACING_QUERY_COUNT + 1]
    radii = KDTree(xy, balanced_tree=False).query(queries, [_SPACING_NEIGHBOUR_COUNT + 1])[0]
    return max(float(np.quantile(radii, 0.4)) * math.sqrt(math.pi / _SPACING_NEIGHBOUR_COUNT), 1)


def _back_project_residuals(image: Array, samples: Samples) -> Array:
    """Return a smooth correction of `image` towards samples that average over their footprint."""
    blurred = apply_footprint(image, samples.footprint)
    residuals = samples.values - interpolate_points(blurred, samples.xy, LINEAR)
    grid = Grid.from_shape(image.shape[:2])
    height, width = (max(round(length / samples.footprint), 1) for length in grid.shape)
    pixels = find_nearest_pixels(
        grid.resize((height, width)).to_pixels(samples.xy).T, (height, width)
    )
    coarse = np.zeros((height * width, image.shape[2]))
    coarse[pixels] = residuals
    return resize(coarse.reshape(height, width, -1), grid.shape)
