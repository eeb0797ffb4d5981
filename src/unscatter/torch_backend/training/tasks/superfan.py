"""Super-FAN's task: upscaling faces by four so that their landmarks are preserved."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unscatter.core.arrays import Array
from unscatter.sampling.resample import resize
from unscatter.torch_backend.device import move_to_device
from unscatter.torch_backend.losses import heatmap_loss
from unscatter.torch_backend.networks.superfan import (
    SuperFan,
    heatmaps_to_landmarks,
    landmarks_to_heatmaps,
)
from unscatter.torch_backend.training.tasks.base import (
    BatchOutput,
    TrainingTask,
    compute_mean_psnr,
    stack_images,
)
from unscatter.torch_backend.training.tasks.upscaling import UpscalingBatch, downscale_crop
from unscatter.training.datasets import compute_fingerprint
from unscatter.training.faces import augment_face, load_faces

_ALIGNER_WEIGHT = 0.01
_FACE_BATCH_SIZE = 32


class _Batch(NamedTuple):
    pairs: UpscalingBatch
    landmarks: Tensor


class SuperFanTask(TrainingTask):
    task_losses = ("heatmap",)

    def load_data(self, directories: Sequence[Path]) -> None:
        self._faces, self._validation_faces = load_faces(directories, self.get_crop_size(0))
        self.fingerprint = compute_fingerprint(array for face in self._faces for array in face)
        self.image_counts = len(self._faces), len(self._validation_faces)

    def __getitem__(self, step: int) -> _Batch:
        faces = [
            augment_face(rng, self._faces[rng.integers(len(self._faces))])
            for rng in self.make_rngs(step)
        ]
        pixels, landmarks = zip(*faces, strict=True)
        return _Batch(
            UpscalingBatch.from_crops(pixels),
            torch.from_numpy(np.stack(landmarks, dtype=np.float32)),
        )

    def forward_batch(self, network: SuperFan, batch: _Batch) -> BatchOutput:
        image, target = network(batch.pairs.low_resolution), batch.pairs.target
        # The aligner trains on the targets, and its output for them is the heatmap loss's target.
        stacks = network.predict_heatmaps(target)
        annotated = landmarks_to_heatmaps(batch.landmarks, stacks[0].shape)
        aligner_loss = torch.stack([heatmap_loss(maps, annotated) for maps in stacks]).mean()
        losses = {}
        if "heatmap" in self.config.losses:
            heatmaps = network.predict_heatmaps(image)[-1]
            losses["heatmap"] = heatmap_loss(heatmaps, stacks[-1].detach())
        return BatchOutput(image, target, losses, _ALIGNER_WEIGHT * aligner_loss)

    def validate(self, network: SuperFan) -> dict[str, float]:
        faces, annotated = zip(*self._validation_faces, strict=True)
        low_resolution, target = move_to_device(UpscalingBatch.from_crops(faces), network.device)
        bicubic = stack_images(resize(downscale_crop(face), face.shape[:2]) for face in faces)
        upscaled = torch.cat([network(batch) for batch in low_resolution.split(_FACE_BATCH_SIZE)])
        scores: dict[str, float] = {}
        for name, images in {
            "x4": upscaled,
            "bicubic": bicubic.to(target),
            "original": target,
        }.items():
            maps = (network.predict_heatmaps(batch)[-1] for batch in images.split(_FACE_BATCH_SIZE))
            predicted = torch.cat(list(map(heatmaps_to_landmarks, maps))).cpu().numpy()
            if images is not target:
                scores[name] = compute_mean_psnr([(images, target)])
            error = _compute_landmark_error(predicted, np.stack(annotated))
            scores[f"{name} landmark error (%)"] = error
        return scores


def _compute_landmark_error(predicted: Array, annotated: Array) -> float:
    """Compute the mean distance, as a percentage of the size of each face's bounding box."""
    sizes = np.sqrt(np.ptp(annotated, axis=1).prod(axis=1))
    return 100 * float(np.mean(np.linalg.norm(predicted - annotated, axis=2).mean(axis=1) / sizes))
