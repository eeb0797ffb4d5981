"""The `best` method: fine-tuning a copy of the network on the input samples."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from unscatter.core.arrays import Array
from unscatter.core.progress import track_progress
from unscatter.models.backend import Backend
from unscatter.models.inference import NetworkInputs, Runner, run_network
from unscatter.reconstruction.self_supervision import (
    AdaptationDataset,
    AdaptationExample,
    average_flipped_predictions,
)
from unscatter.sampling.resample import SHARP_CUBIC, apply_footprint, interpolate_points
from unscatter.torch_backend.device import choose_precision, move_to_device
from unscatter.torch_backend.muon import Muon, is_hidden_weight
from unscatter.torch_backend.networks.default.network import CropSamples, DefaultNetwork
from unscatter.torch_backend.networks.default.scatter import Scatter
from unscatter.torch_backend.runtime import TorchBackend

_BATCH_SIZE = 4
_STEPS_PER_MEGAPIXEL = 280
_MIN_STEPS = 30
_LEARNING_RATE = 0.005
_MIN_SAMPLE_COUNT = 50
_BLEND_WEIGHTS = 0.5, 1.0


def adapt_network(
    backend: Backend, inputs: NetworkInputs, *, steps: int | None, seed: int
) -> Runner:
    """Return a runner that averages the adapted network's predictions over flips."""
    rng = np.random.default_rng(seed)
    dataset = AdaptationDataset.from_samples(rng, inputs)
    if steps is None:
        megapixels = math.prod(dataset.inputs.shape) / 1e6
        steps = max(round(_STEPS_PER_MEGAPIXEL * megapixels), _MIN_STEPS)
    sample_count = min(len(dataset.validation_samples.xy), len(dataset.inputs.samples.xy))
    if steps and sample_count >= _MIN_SAMPLE_COUNT:
        original = cast(DefaultNetwork, TorchBackend(backend.path).load_network())
        backend = _select_blend(
            backend, original, _fine_tune(original, dataset, rng, steps), dataset
        )
    return partial(average_flipped_predictions, backend)


@torch.inference_mode(False)
@torch.enable_grad()
def _fine_tune(
    original: DefaultNetwork, dataset: AdaptationDataset, rng: Generator, steps: int
) -> DefaultNetwork:
    network = copy.deepcopy(original)
    hidden = [p for name, p in network.named_parameters() if is_hidden_weight(name, p)]
    optimizer = Muon([p.requires_grad_() for p in hidden], choose_precision(network.device))
    for step in track_progress(range(steps), "Adapting"):
        examples = (dataset.draw_example(rng) for _ in range(_BATCH_SIZE))
        if batch := [each for each in examples if len(each.inputs.xy) and len(each.targets.xy)]:
            network.zero_grad()
            _compute_loss(network, batch, dataset.crop_size).backward()
            optimizer.step(_LEARNING_RATE * (1 - step / steps), decay=0, momentum=0.9)
    return network.requires_grad_(False)


def _compute_loss(network: DefaultNetwork, batch: Sequence[AdaptationExample], size: int) -> Tensor:
    """Return the mean of each crop's RMS residual at its targets."""
    size += -size % network.settings.size_multiple
    inputs, targets = (
        move_to_device(CropSamples.from_samples(samples, size), network.device)
        for samples in zip(*batch, strict=True)
    )
    image = network.predict_crops(inputs, size).image
    residuals = Scatter(targets.sample_index, (size, size)).sample_image(image) - targets.values
    errors = residuals.square().sum(dim=0).split([len(each.targets.xy) for each in batch])
    return torch.stack([(error.mean() + 1e-12).sqrt() for error in errors]).mean()


def _select_blend(
    backend: Backend, original: DefaultNetwork, tuned: DefaultNetwork, dataset: AdaptationDataset
) -> Backend:
    """Return the blend with the lowest validation error, if its gain exceeds one standard error."""
    original_errors = _compute_validation_errors(backend, dataset)
    best_backend, best_gain = backend, 0.0
    for blend_weight in _BLEND_WEIGHTS:
        blend = copy.deepcopy(original)
        for weight, tuned_weight in zip(blend.parameters(), tuned.parameters(), strict=True):
            weight.lerp_(tuned_weight, blend_weight)
        candidate = TorchBackend(backend.path, blend)
        gains = original_errors - _compute_validation_errors(candidate, dataset)
        gain = gains.mean() - gains.std() / math.sqrt(len(gains))
        if gain > best_gain:
            best_backend, best_gain = candidate, gain
    return best_backend


def _compute_validation_errors(backend: Backend, dataset: AdaptationDataset) -> Array:
    samples = dataset.validation_samples
    image = np.moveaxis(run_network(backend, dataset.inputs), 0, 2)
    predicted = interpolate_points(
        apply_footprint(image, samples.footprint), samples.xy, SHARP_CUBIC
    )
    return np.square(predicted - samples.values).sum(axis=1)
