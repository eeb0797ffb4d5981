"""Reconstruction of label images, whose classes must not be blended.

Each class has a binary code. The method interpolates one plane for each bit, so the cost grows
with the logarithm of the class count. Each pixel takes the nearby class with the closest code.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import Grid

_OFFSETS = list(itertools.product((0, -1, 1), repeat=2))  # the centre is first, and wins ties


@dataclass(frozen=True)
class LabelReconstructor:
    interpolate: Callable[[Array], Array]  # from an (H, W, 1) plane with NaN gaps to `shape`
    shape: Shape
    keeps_known_pixels: bool
    wrap: bool

    def __call__(self, pixels: Array, is_missing: Array) -> Array:
        """Return an image of `shape` that holds only the classes of the known (H, W, C) pixels.

        A class is a pixel's tuple of channels, unless the channels have different masks.
        """
        if (is_missing != is_missing[..., :1]).any():
            pairs = zip(*(np.dsplit(a, a.shape[2]) for a in (pixels, is_missing)), strict=True)
            return np.dstack(list(itertools.starmap(self, pairs)))
        if is_missing.all():
            raise ValueError("every pixel is missing; at least one must be known")
        is_missing, distances = is_missing[..., 0], np.zeros(pixels.shape[:2])
        if is_missing.any():
            distances, nearest = ndimage.distance_transform_edt(is_missing, return_indices=True)
            pixels = pixels[*nearest]
        classes, labels = _index_classes(pixels)
        candidates = self._find_candidates(labels, distances)
        return classes[self._select_labels(candidates, is_missing, _make_codes(len(classes)))]

    def _find_candidates(self, labels: Array, distances: Array) -> Array:
        """Return each pixel's label, and eight from just beyond its nearest known pixel."""
        rows, columns = np.nonzero((distances > 0) | (not self.keeps_known_pixels))
        reduction_radius = len(labels) // (2 * self.shape[0])
        radii = np.ceil(distances[rows, columns]).astype(np.intp) + max(reduction_radius, 1)
        candidates = np.repeat(labels[None], len(_OFFSETS), axis=0)
        for layer, (row_step, column_step) in zip(candidates, _OFFSETS, strict=True):
            indices = rows + row_step * radii, columns + column_step * radii
            layer[rows, columns] = labels.take(
                np.ravel_multi_index(indices, labels.shape, "wrap" if self.wrap else "clip")
            )
        return candidates

    def _select_labels(self, candidates: Array, is_missing: Array, codes: Array) -> Array:
        labels, source = candidates[0], Grid.from_shape(is_missing.shape)
        centres = source.resize(self.shape).map_centres_to(source)
        columns, rows = (np.floor(axis + 0.5).astype(np.intp) for axis in centres)
        result = labels[np.ix_(rows, columns)]
        targets = np.nonzero((candidates != labels).any(axis=0)[np.ix_(rows, columns)])
        candidates = candidates[:, rows[targets[0]], columns[targets[1]]]
        scores = np.zeros(candidates.shape, np.float32)
        for bits in codes if candidates.size else ():
            plane = np.where(is_missing, np.float32(np.nan), bits[labels])
            fractions = self.interpolate(plane[..., None])[*targets, 0].clip(0, 1)
            scores += bits[candidates] * (fractions - 0.5)
        result[targets] = np.take_along_axis(candidates, scores.argmax(axis=0)[None], axis=0)[0]
        return result


def _make_codes(class_count: int) -> Array:
    """Return the (bit count, class count) binary digits of the class indices."""
    shifts = np.arange((class_count - 1).bit_length())[:, None]
    return (np.arange(class_count) >> shifts & 1).astype(bool)


def _index_classes(pixels: Array) -> tuple[Array, Array]:
    """Return the (K, C) distinct pixels, and the (H, W) index of each pixel among them."""
    table = pixels.reshape(-1, pixels.shape[2])
    labels = np.zeros(len(table), np.intp)
    for channel in table.T:  # far faster than np.unique(table, axis=0)
        values = np.unique(channel)
        keys = labels * len(values) + np.searchsorted(values, channel)
        labels = np.searchsorted(np.unique(keys), keys)
    classes = np.empty((labels.max() + 1, table.shape[1]), table.dtype)
    classes[labels] = table
    return classes, labels.astype(np.min_scalar_type(len(classes))).reshape(pixels.shape[:2])
