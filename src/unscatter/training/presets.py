"""The training presets: "default" suits a CPU, "paper" is as published, "tiny" takes seconds."""

from dataclasses import replace

from unscatter.core.validation import check_choice
from unscatter.models.config import (
    ISP2HRNET_VARIANTS,
    DefaultConfig,
    Isp2HrNetConfig,
    SrResNetConfig,
    SuperFanConfig,
)
from unscatter.training.config import TrainingConfig


def _make_paper_preset(
    config: TrainingConfig, crop_size: int, steps: int, rate_stages: tuple[float, ...]
) -> TrainingConfig:
    """Apply the papers' common settings: batch size 16, batch normalization, Adam at 0.0001."""
    return replace(
        config,
        pixels_per_step=16 * crop_size**2,
        crop_sizes=(crop_size,),
        plain_crops=True,
        batch_statistics=True,
        muon_rate=0,
        adam_rate=1e-4,
        adam_betas=(0.9, 0.999),
        discriminator_width=64,
        discriminator_rate=1e-4,
        rate_stages=rate_stages,
        published_steps=steps,
    )


def _make_tiny_preset(
    config: TrainingConfig, network_config: object, crop_size: int = 32
) -> TrainingConfig:
    return replace(
        config,
        network_config=network_config,
        # Omit the losses that download a backbone.
        losses={
            name: weight
            for name, weight in config.losses.items()
            if name not in ("feature", "vgg-fine")
        },
        pixels_per_step=4 * crop_size**2,
        crop_sizes=(crop_size,),
        synthetic_fraction=0,
        adam_rate=2 * config.adam_rate,
        discriminator_width=4,
        warmup_steps=5,
    )


_DEFAULT = TrainingConfig(
    DefaultConfig((16, 32, 48, 64), (0, 2, 4, 2), feedback_kernel_size=1, size_multiple=16),
    {"relative": 5},
    pixels_per_step=65536,
    crop_sizes=(64, 96, 80, 112),
    synthetic_fraction=0.16,
    rotated_copies_per_image=1,
    warmup_steps=200,
    decay_fraction=0.8,
)
_DEFAULT_GPU = replace(
    _DEFAULT,
    pixels_per_step=48 * 128**2,
    crop_sizes=(128,),
    synthetic_images_per_image=3,
    rotated_copies_per_image=2,
    muon_rate=0.006,
    adam_rate=0.0012,
)
_ACCURATE = replace(
    _DEFAULT,
    network_config=DefaultConfig((64, 96, 128, 192), (1, 4, 8, 4), size_multiple=16),
    grows_start_model=True,
    muon_rate=0.001,
    adam_rate=0.00025,
    weight_decay=0.03,
    warmup_steps=300,
)
_ISP2HRNET = TrainingConfig(
    Isp2HrNetConfig(), {"absolute": 2}, 8 * 24**2, (24,), muon_rate=0.002, adam_rate=0.0005
)
_SRRESNET = TrainingConfig(SrResNetConfig(), {"absolute": 1}, 12 * 96**2, (96,), adam_rate=0.0002)
_SRGAN = replace(
    _SRRESNET,
    losses={"absolute": 1, "vgg-fine": 0.02, "adversarial": 0.01, "grid": 4},
    pixels_per_step=4 * 96**2,
    muon_rate=0.001,
    adam_rate=0.0001,
)
_SUPERFAN = TrainingConfig(
    SuperFanConfig(width=32, aligner_width=64),
    {"pixel": 1, "feature": 0.001, "heatmap": 0.002, "wgan": 0.0002},
    8 * 80**2,
    (80,),
)
_TINY_SRRESNET = SrResNetConfig(width=16, blocks=1)

PRESETS = {
    "default": {
        "default": _DEFAULT,
        "gpu": _DEFAULT_GPU,
        "distil": replace(
            _DEFAULT,
            pixels_per_step=51200,  # an even number of crops of each size, for two processes
            muon_rate=0.005,
            adam_rate=0.001,
            warmup_steps=50,
            teacher_weight=0.9,
            batch_repeat_count=5,
        ),
        "accurate": _ACCURATE,
        "accurate-gpu": replace(
            _DEFAULT_GPU,
            network_config=_ACCURATE.network_config,
            grows_start_model=True,
            pixels_per_step=32 * 128**2,
            muon_rate=0.004,
            adam_rate=0.0007,
            weight_decay=0.03,
            warmup_steps=300,
        ),
        "fine-tune": replace(_DEFAULT, muon_rate=0.001, adam_rate=0.00025, synthetic_fraction=0),
        "tiny": _make_tiny_preset(
            _DEFAULT, DefaultConfig((16, 32), (1, 2), feedback_steps=1, size_multiple=16)
        ),
    },
    "isp2hrnet": {
        "default": _ISP2HRNET,
        "gpu": replace(_ISP2HRNET, pixels_per_step=6 * 48**2, crop_sizes=(48,)),
        "paper": _make_paper_preset(_ISP2HRNET, 48, 10**6, tuple(0.5**stage for stage in range(5))),
        "tiny": _make_tiny_preset(
            _ISP2HRNET, Isp2HrNetConfig(code_width=16, encoder_blocks=1, decoder_width=32), 16
        ),
    },
    "srresnet": {
        "default": _SRRESNET,
        "gpu": replace(_SRRESNET, pixels_per_step=24 * 128**2, crop_sizes=(128,)),
        # The paper's images run from -1 to 1, which makes its squared errors four times ours.
        "paper": _make_paper_preset(replace(_SRRESNET, losses={"pixel": 4}), 96, 10**6, (1,)),
        "tiny": _make_tiny_preset(_SRRESNET, _TINY_SRRESNET),
    },
    "srgan": {
        "default": _SRGAN,
        "gpu": replace(_SRGAN, pixels_per_step=32 * 96**2, discriminator_width=48),
        "paper": _make_paper_preset(
            replace(_SRGAN, losses={"vgg": 0.006, "adversarial": 0.001}), 96, 200_000, (1, 0.1)
        ),
        "tiny": _make_tiny_preset(_SRGAN, _TINY_SRRESNET),
    },
    "superfan": {
        "default": _SUPERFAN,
        "gpu": replace(
            _SUPERFAN, network_config=SuperFanConfig(aligner_width=128), pixels_per_step=16 * 80**2
        ),
        "tiny": _make_tiny_preset(
            _SUPERFAN, SuperFanConfig(16, (1, 0, 0), aligner_width=16, stacks=1)
        ),
    },
}


def get_training_config(network: str, preset: str, variant: str | None = None) -> TrainingConfig:
    """Look up a preset. `variant` is a row of the ISP2HRNet paper's Table 4."""
    presets = PRESETS[check_choice(network, PRESETS, "network")]
    config = presets[check_choice(preset, presets, f"{network}'s preset")]
    if variant is None:
        return config
    if network != "isp2hrnet":
        raise ValueError(f"the {network} network has no variants; only isp2hrnet has")
    switches = ISP2HRNET_VARIANTS[check_choice(variant, ISP2HRNET_VARIANTS, "variant")]
    return replace(config, network_config=replace(config.network_config, **switches))
