"""The record of a training run, and resuming it from a checkpoint."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from unscatter.models.config import DefaultConfig
from unscatter.torch_backend.serialization import Model, load_model
from unscatter.training.config import TrainingConfig

# The fields in which the default network's presets differ between versions of `TrainingConfig`.
_RETUNED_FIELDS = (
    "network_config",
    "pixels_per_step",
    "crop_sizes",
    "rotated_copies_per_image",
    "muon_rate",
    "adam_rate",
    "warmup_steps",
    "decay_fraction",
)


@dataclass
class RunRecord:
    """One entry of a model file's "runs". The field names are the stored keys."""

    recipe: dict[str, Any]
    pictures: str  # the fingerprint of the training images
    steps: int = 0
    seconds: float = 0.0
    validation: list[dict[str, float]] = field(default_factory=list)


class Checkpoint(NamedTuple):
    model: Model  # with the runs before this one
    config: TrainingConfig
    record: RunRecord
    optimizer_state: dict[str, Tensor]


def load_checkpoint(path: Path, start_model: Model, config: TrainingConfig) -> Checkpoint:
    """Load a checkpoint, which must come from the options that gave `start_model` and `config`."""
    model, optimizer_state = load_model(path)
    *previous_runs, last_run = model.runs
    record = RunRecord(**last_run)
    stored = TrainingConfig.from_recipe(record.recipe, model.network.settings)
    expected = replace(config, version=stored.version)
    has_same_start = previous_runs == start_model.runs
    if stored.version < config.version:
        # The shipped models and the presets have changed, so the same options select others.
        has_same_start = bool(previous_runs) == bool(start_model.runs)
        if isinstance(config.network_config, DefaultConfig):
            expected = replace(expected, **{key: getattr(stored, key) for key in _RETUNED_FIELDS})
    if not has_same_start or model.network.kind != start_model.network.kind or expected != stored:
        raise make_mismatch_error(path)
    return Checkpoint(Model(model.network, previous_runs), stored, record, optimizer_state)


def make_mismatch_error(path: Path) -> ValueError:
    return ValueError(
        f"{path} is from a run with other images or options; repeat that run's command "
        f"to resume it, choose another output, or start a new run from it with --start-from"
    )
