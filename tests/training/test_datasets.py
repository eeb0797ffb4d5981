import numpy as np
from PIL import Image

from unscatter.training.datasets import load_training_images


def test_validation_images_are_every_25th_of_the_first_directory(tmp_path):
    for value in range(60):
        path = tmp_path / ("first" if value < 30 else "extra") / f"{value:02}.png"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(np.full((16, 16), value, np.uint8)).save(path)
    splits = load_training_images([tmp_path / "first", tmp_path / "extra"])
    training, validation = ([image.pixels.max() for image in split] for split in splits)
    assert validation == [0, 25]
    assert training == [value for value in range(60) if value not in validation]
