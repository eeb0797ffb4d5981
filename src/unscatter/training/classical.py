"""Learn the classical upscalers' tables: python -m unscatter.training.classical IMAGES OUTPUT"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from unscatter.core.arrays import Array
from unscatter.sampling.resample import resize
from unscatter.training.datasets import load_training_images
from unscatter.upscalers.gradient_priors import learn_edge_statistics
from unscatter.upscalers.lookup_tables import TABLE_SCALES
from unscatter.upscalers.sparse_coding import learn_dictionaries

_CROP_SIZE = 144
_MAX_IMAGE_COUNT = 200


def learn_tables(planes: Sequence[Array]) -> dict[str, Array]:
    """Learn from square planes valued 0 to 1, whose size is a multiple of every scale."""
    tables: dict[str, Array] = {}
    for scale in TABLE_SCALES:
        pairs = [(resize(plane, (len(plane) // scale,) * 2), plane) for plane in planes]
        learned = learn_dictionaries(pairs, scale) | {
            "edge_statistics": learn_edge_statistics(pairs, scale),
        }
        tables |= {
            f"{name}.x{scale}": np.array(table, "f4", order="C") for name, table in learned.items()
        }
    return tables


if __name__ == "__main__":
    images = [
        image
        for image in load_training_images([Path(sys.argv[1])])[0]
        if image.min_size >= _CROP_SIZE
    ]
    subset = images[:: len(images) // _MAX_IMAGE_COUNT + 1]
    save_file(
        learn_tables([image.crop_centre(_CROP_SIZE).mean(axis=2) for image in subset]), sys.argv[2]
    )
