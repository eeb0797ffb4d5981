import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from unscatter.cli.options import Directories
from unscatter.methods import find_model_path

_DEFAULT_MINUTES = 60


def train(
    directories: Directories,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    network: Annotated[
        str, Option(help="default, isp2hrnet, srresnet, srgan or superfan.")
    ] = "default",
    preset: Annotated[
        str, Option(help="default, gpu, distil, accurate, accurate-gpu, fine-tune, paper or tiny.")
    ] = "default",
    variant: Annotated[
        str | None, Option(help="For isp2hrnet, a row of its paper's Table 4: a to f.")
    ] = None,
    loss: Annotated[
        list[str] | None,
        Option(metavar="NAME=WEIGHT", help="Replaces the preset's losses; repeat it for a sum."),
    ] = None,
    minutes: Annotated[
        float | None, Option(help=f"Stop after this long; {_DEFAULT_MINUTES} if no limit is given.")
    ] = None,
    steps: Annotated[int | None, Option(help="Stop after this many steps.")] = None,
    start_from: Annotated[
        str | None,
        Option(metavar="MODEL", help="Initial weights: a path or a shipped model's name."),
    ] = None,
    teacher: Annotated[
        str | None,
        Option(metavar="MODEL", help="A model to distil from: a path or a shipped model's name."),
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32, help="The random seed.")] = 0,
) -> None:
    """Train a model on directories of images. To resume a stopped run, repeat its command."""
    from unscatter.models.torch_extra import import_torch_module
    from unscatter.training.config import TrainingLimits
    from unscatter.training.presets import get_training_config

    loop = import_torch_module("unscatter.torch_backend.training.loop", "unscatter train")
    from unscatter.torch_backend.training.distributed import configure_training_process

    if variant and start_from:
        raise ValueError("--start-from determines the variant; omit --variant")
    config = get_training_config(network, preset, variant)
    config = replace(config, seed=seed, losses=dict(map(_parse_loss, loss or ())) or config.losses)
    if minutes is None and steps is None:
        steps = config.published_steps
    if minutes is None:
        minutes = _DEFAULT_MINUTES if steps is None else math.inf
    start_from = start_from or ("default" if preset == "fine-tune" else None)
    with configure_training_process():
        loop.train(
            directories,
            output,
            config,
            TrainingLimits(minutes, math.inf if steps is None else steps),
            start_from=find_model_path(start_from) if start_from else None,
            teacher_path=find_model_path(teacher) if teacher else None,
            report=partial(print, flush=True),
        )


def _parse_loss(argument: str) -> tuple[str, float]:
    name, _, weight = argument.partition("=")
    try:
        return name, float(weight or 1)
    except ValueError:
        raise ValueError(
            f"--loss is {argument!r}, but must be a name and a weight, such as pixel=0.5"
        ) from None
