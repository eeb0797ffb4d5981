"""Architecture hyperparameters of each network, as stored in model files."""

from dataclasses import dataclass
from typing import Any

from unscatter.core.validation import check_choice

COARSE_CELL_SIZE = 16  # in pixels; coarser levels of the base estimate span all tiles
UPSCALE_FACTOR = 4  # of SRResNet and Super-FAN
MAX_BLOCKS = 64  # bounds the time to load a damaged file
_MAX_LEVELS = 6


def check_block_counts(config: Any, *counts: int) -> None:
    if max(counts) > MAX_BLOCKS:
        raise ValueError(f"block counts must be at most {MAX_BLOCKS}; got {config}")


@dataclass(frozen=True)
class DefaultConfig:
    """A network of the default family. The defaults are those of model format 1."""

    widths: tuple[int, ...] = (32, 64, 96, 128)  # channels at each U-Net level, finest first
    depths: tuple[int, ...] = (1, 3, 4, 2)  # blocks at each level
    feedback_steps: int = 3
    stride: int = 1  # of the finest level, in pixels
    stem_kernel_size: int = 3
    feedback_kernel_size: int = 3
    gate_kernel_size: int = 3
    size_multiple: int = 1  # an empty margin pads each image to a multiple of this

    def __post_init__(self) -> None:
        if not 0 < len(self.widths) == len(self.depths) <= _MAX_LEVELS:
            raise ValueError(
                f"widths and depths must have the same length, from 1 to {_MAX_LEVELS}; got {self}"
            )
        check_block_counts(self, *self.depths, self.feedback_steps)
        kernel_sizes = (1, 3) if self.stride == 1 else (2, 4)
        if (
            (self.stride, self.size_multiple) not in ((1, 1), (1, 16), (2, 16))
            or not {self.stem_kernel_size, self.feedback_kernel_size} <= {*kernel_sizes}
            or self.gate_kernel_size not in (1, 3)
        ):
            raise ValueError(f"the stride, kernel sizes or size_multiple are unsupported in {self}")


@dataclass(frozen=True)
class Isp2HrNetConfig:
    gradients: bool = True
    structure: bool = True
    conversion: str = "dual"
    code_width: int = 64
    encoder_blocks: int = 16
    decoder_width: int = 256

    def __post_init__(self) -> None:
        check_choice(self.conversion, ("dual", "single", "gaussian", "spline"), "conversion")
        check_block_counts(self, self.encoder_blocks)


ISP2HRNET_VARIANTS: dict[str, dict[str, Any]] = {
    "a": {"gradients": False, "structure": False, "conversion": "spline"},
    "b": {"gradients": False, "structure": False},
    "c": {"structure": False},
    "d": {"conversion": "gaussian"},
    "e": {"conversion": "single"},
    "f": {},
}


@dataclass(frozen=True)
class SrResNetConfig:
    width: int = 64
    blocks: int = 16

    def __post_init__(self) -> None:
        check_block_counts(self, self.blocks)


@dataclass(frozen=True)
class SuperFanConfig:
    width: int = 64
    blocks: tuple[int, int, int] = (12, 3, 2)  # at the input's size, twice it and four times it
    aligner_width: int = 256
    stacks: int = 2

    def __post_init__(self) -> None:
        check_block_counts(self, *self.blocks, self.stacks)


# By the name of the network in a model file's header.
CONFIG_CLASSES: dict[str, type] = {
    "default": DefaultConfig,
    "isp2hrnet": Isp2HrNetConfig,
    "srresnet": SrResNetConfig,
    "superfan": SuperFanConfig,
}
