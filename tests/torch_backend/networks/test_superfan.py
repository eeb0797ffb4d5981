import numpy as np
import torch
from conftest import write_landmarks
from numpy.testing import assert_allclose
from PIL import Image

import unscatter
from unscatter.torch_backend.networks.superfan import heatmaps_to_landmarks, landmarks_to_heatmaps


def test_landmarks_round_trip_through_heatmaps(rng):
    landmarks = torch.tensor(rng.uniform(8, 40, (2, 68, 2)), dtype=torch.float32)
    assert_allclose(
        heatmaps_to_landmarks(landmarks_to_heatmaps(landmarks, (25, 30))), landmarks, atol=0.15
    )


def test_trained_model_works_with_upscale_face(run_cli, tmp_path, rgb_image):
    for index in range(3):
        Image.fromarray(rgb_image[index : index + 64, :64]).save(f"{index}.png")
    write_landmarks(tmp_path, ["0.png", "1.png", "2.png"])
    assert "landmark error" in run_cli(
        "train . -o faces --network superfan --preset tiny --steps 2"
    )
    image, landmarks = unscatter.upscale_face(rgb_image[:8, :9], "faces")
    assert (image.shape, image.dtype, landmarks.shape) == ((32, 36, 3), np.uint8, (68, 2))
    assert ((landmarks > -1) & (landmarks < [36, 32])).all()
