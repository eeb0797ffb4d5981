"""Brightness and two colour differences: a rotation of RGB, so it keeps mean squared errors.

Arrays have their channels first. One channel is its own brightness.
"""

import numpy as np

from unscatter.core.arrays import Array

_AXES = np.array([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]])
_SCALES = np.array([[1 / 3], [6**-0.5], [18**-0.5]])


def rgb_to_opponent(rgb: Array) -> Array:
    """Grey gives its own value, and differences of exactly zero."""
    if len(rgb) == 1:
        return rgb
    return (_AXES @ rgb.reshape(3, -1) * _SCALES).reshape(rgb.shape)


def opponent_to_rgb(opponent: Array) -> Array:
    if len(opponent) == 1:
        return opponent
    return np.tensordot((3 * _SCALES * _AXES).T.astype(opponent.dtype), opponent, 1)
