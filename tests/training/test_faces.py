import numpy as np
import pytest
from conftest import write_landmarks
from numpy.testing import assert_allclose

from unscatter.io.landmarks import read_landmarks
from unscatter.training import faces


def test_augmentation_moves_landmarks_with_the_pixels():
    pixels = np.zeros((41, 41, 3))
    pixels[15, 12] = 1
    outer_eye_corners = np.zeros((68, 2))
    outer_eye_corners[36] = 12, 15
    landmark_indices = set()
    for seed in range(8):
        face = faces.augment_face(
            np.random.default_rng(seed), faces.TrainingFace(pixels, outer_eye_corners)
        )
        brightest = np.unravel_index(face.pixels[..., 0].argmax(), (41, 41))[::-1]
        landmark_indices |= set(np.flatnonzero(np.abs(face.landmarks - brightest).max(axis=1) < 1))
    assert landmark_indices == {36, 45}
    assert_allclose(
        faces._MIRRORED_LANDMARK_INDICES[faces._MIRRORED_LANDMARK_INDICES], np.arange(68)
    )


def test_landmarks_saved_by_a_spreadsheet_are_read(tmp_path):
    write_landmarks(tmp_path, ["a.png", "b.png"])
    path = tmp_path / "landmarks.csv"
    clean, (header, *rows) = read_landmarks(path), path.read_text().splitlines()
    path.write_text("\r\n\r\n".join(["\ufeffMy faces", header.upper(), *rows]).replace(",", ";"))
    assert read_landmarks(path).files == clean.files
    assert_allclose(read_landmarks(path).points, clean.points)
    path.write_text("\n".join([header, rows[0], rows[1].rpartition(",")[0] + ","]))
    with pytest.raises(ValueError, match="row 2 lacks a number"):
        read_landmarks(path)
