"""The hyperparameters and limits of a training run, and their form in model files."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any

# The keys of a model file's "recipe" that differ from the field names.
_STORED_KEYS = {
    "network_config": "settings",
    "crop_sizes": "crop_sides",
    "synthetic_fraction": "synthetic_share",
    "synthetic_images_per_image": "synthetic_per_picture",
    "rotated_copies_per_image": "turned_per_picture",
    "discriminator_width": "critic_width",
    "discriminator_rate": "critic_rate",
    "decay_fraction": "decay_share",
    "rate_stages": "stages",
}


@dataclass(frozen=True)
class TrainingConfig:
    """Everything that determines a run's result, except its images, start model and limits."""

    network_config: Any  # its type selects the network
    losses: dict[str, float]  # weights, by name
    pixels_per_step: int
    crop_sizes: tuple[int, ...]  # used cyclically
    # The default network's augmentation.
    synthetic_fraction: float = 0
    synthetic_images_per_image: int = 1
    rotated_copies_per_image: int = 0
    plain_crops: bool = False  # the other networks only flip and transpose crops, as the papers do
    # If false, batch normalization is a learned affine map, which suits small batches.
    batch_statistics: bool = False
    muon_rate: float = 0.003  # 0 assigns every parameter to Adam
    adam_rate: float = 0.0007
    adam_betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.02
    discriminator_width: int = 16
    discriminator_rate: float = 0.0002
    warmup_steps: int = 100
    decay_fraction: float = 0.9
    rate_stages: tuple[float, ...] = ()  # factors for equal parts of the run; replaces the decay
    published_steps: int | None = None  # the default step limit
    seed: int = 0
    grows_start_model: bool = False  # to at least the widths and depths of `network_config`
    teacher_fingerprint: str | None = None  # set by `train`
    teacher_weight: float = 0.7  # of the teacher's prediction in the target
    batch_repeat_count: int = 1  # the uses of each batch, which share the teacher's prediction
    version: int = 2  # of the presets and the validation split

    @property
    def is_pointwise(self) -> bool:
        """Whether every loss is independent of the pixels' arrangement."""
        return self.losses.keys() <= {"pixel", "absolute", "relative"}

    def compute_learning_rate_factor(self, step: int, progress: float) -> float:
        """Warm up, hold, then decay linearly to zero as `progress` reaches 1."""
        if self.rate_stages:
            return self.rate_stages[int(progress * len(self.rate_stages))]
        return min((step + 1) / self.warmup_steps, 1, (1 - progress) / self.decay_fraction)

    def to_recipe(self) -> dict[str, Any]:
        """Return the JSON object that a model file stores."""
        recipe = {_STORED_KEYS.get(name, name): value for name, value in asdict(self).items()}
        return json.loads(json.dumps(recipe))

    @classmethod
    def from_recipe(cls, recipe: dict[str, Any], network_config: Any) -> "TrainingConfig":
        """Invert `to_recipe`. A recipe without a version has version 1."""
        names = {key: name for name, key in _STORED_KEYS.items()}
        fields: dict[str, Any] = {
            names.get(key, key): tuple(value) if isinstance(value, list) else value
            for key, value in recipe.items()
        }
        return cls(**{"version": 1, **fields, "network_config": network_config})


@dataclass(frozen=True)
class TrainingLimits:
    """A run ends at whichever limit it reaches first."""

    minutes: float = math.inf
    steps: float = math.inf

    def __post_init__(self) -> None:
        if not (self.minutes > 0 and self.steps > 0 and min(self.minutes, self.steps) < math.inf):
            raise ValueError(
                f"got minutes={self.minutes} and steps={self.steps}; "
                f"both must be above 0, and one must be finite"
            )

    def compute_progress(self, steps: int, seconds: float) -> float:
        return max(steps / self.steps, seconds / 60 / self.minutes)
