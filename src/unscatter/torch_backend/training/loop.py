"""The training loop: start or resume a run, validate, and write checkpoints and the model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from torch import Tensor

from unscatter.core.files import check_output_path
from unscatter.core.progress import ignore_progress, report_progress
from unscatter.torch_backend.device import use_seed
from unscatter.torch_backend.networks.layers import Network
from unscatter.torch_backend.serialization import Model, build_network, load_model, save_model
from unscatter.torch_backend.training.checkpoints import (
    RunRecord,
    load_checkpoint,
    make_mismatch_error,
)
from unscatter.torch_backend.training.distributed import init_distributed
from unscatter.torch_backend.training.growth import grow_network
from unscatter.torch_backend.training.objective import check_losses
from unscatter.torch_backend.training.tasks.base import TrainingTask
from unscatter.torch_backend.training.tasks.default import DefaultTask
from unscatter.torch_backend.training.tasks.isp2hrnet import Isp2HrNetTask
from unscatter.torch_backend.training.tasks.superfan import SuperFanTask
from unscatter.torch_backend.training.tasks.upscaling import UpscalingTask
from unscatter.torch_backend.training.trainer import Trainer
from unscatter.training.config import TrainingConfig, TrainingLimits
from unscatter.training.datasets import compute_fingerprint

_CHECKPOINT_INTERVAL_SECONDS = 30
_VALIDATION_INTERVAL_STEPS = 2500
TASK_CLASSES: dict[str, type[TrainingTask]] = {
    "default": DefaultTask,
    "isp2hrnet": Isp2HrNetTask,
    "srresnet": UpscalingTask,
    "superfan": SuperFanTask,
}


def train(
    directories: Sequence[Path],
    output_path: Path,
    config: TrainingConfig,
    limits: TrainingLimits,
    *,
    start_from: Path | None = None,
    teacher_path: Path | None = None,
    report: Callable[[str], None] = print,
    checkpoint_seconds: float = _CHECKPOINT_INTERVAL_SECONDS,
) -> None:
    """Train a model and write it to `output_path`, resuming from its checkpoint if one exists."""
    check_output_path(output_path, [start_from, teacher_path])
    checkpoint_path = output_path.with_name(output_path.name + ".checkpoint")
    model = _load_start_model(config, start_from)
    task_class = TASK_CLASSES[model.network.kind]
    check_losses(config.losses, task_class.task_losses)
    config = replace(config, network_config=model.network.settings)
    teacher = _load_teacher(teacher_path, model.network) if teacher_path else None
    if config.batch_repeat_count > 1 and not teacher:
        raise ValueError("this preset repeats batches for distillation; pass --teacher MODEL")
    if teacher:
        weights = (weight.numpy() for weight in teacher.state_dict().values())
        config = replace(config, teacher_fingerprint=compute_fingerprint(weights))
    stored_record, optimizer_state = None, None
    if checkpoint_path.exists():
        model, config, stored_record, optimizer_state = load_checkpoint(
            checkpoint_path, model, config
        )

    def validate() -> None:
        scores = trainer.validate()
        record.validation.append({"step": record.steps, **scores})
        summary = ", ".join(f"{name}: {score:.2f}" for name, score in scores.items())
        report(f"Step {record.steps}, {record.seconds / 60:.1f} min. Validation PSNR: {summary}")

    def save(path: Path, state: dict[str, Tensor] | None = None) -> None:
        trainer.optimizers.check_convergence()  # not in every step, since it synchronizes a GPU
        save_model(path, Model(model.network, [*model.runs, asdict(record)]), state)

    with init_distributed() as context:
        task = task_class(directories, config, context)
        if teacher and isinstance(task, DefaultTask):
            task.set_teacher(teacher)
        record = stored_record or RunRecord(config.to_recipe(), task.fingerprint)
        if record.pictures != task.fingerprint:
            raise make_mismatch_error(checkpoint_path)
        trainer, action = Trainer(model.network, task, record.steps), "Training"
        if optimizer_state:
            trainer.load_state_dict(optimizer_state)
            action = f"Resuming at step {record.steps} of {checkpoint_path}"
        is_main = context.is_main_process
        if is_main:
            report("{} on {} images, validating on {}".format(action, *task.image_counts))
        start_time, saved_seconds = time.monotonic() - record.seconds, record.seconds
        with (report_progress if is_main else ignore_progress)("Training") as show_progress:
            while (progress := limits.compute_progress(record.steps, record.seconds)) < 1:
                show_progress(progress)
                if is_main and record.steps and record.steps % _VALIDATION_INTERVAL_STEPS == 0:
                    validate()
                trainer.run_step(record.steps, progress)
                record.steps += 1
                record.seconds = context.broadcast_scalar(time.monotonic() - start_time)
                if is_main and record.seconds - saved_seconds >= checkpoint_seconds:
                    save(checkpoint_path, trainer.state_dict())
                    saved_seconds = record.seconds
    if is_main:
        validate()
        save(output_path)
        checkpoint_path.unlink(missing_ok=True)
        report(f"Wrote {output_path}; use it with --method {output_path}")


def _load_start_model(config: TrainingConfig, path: Path | None) -> Model:
    with use_seed(config.seed):
        untrained = build_network(config.network_config)
        if not path:
            return Model(untrained, [])
        model = load_model(path)[0]
        if model.network.kind != untrained.kind:
            raise ValueError(
                f"{path} contains the {model.network.kind} network, but this run trains "
                f"{untrained.kind}; pass --network {model.network.kind} or another model"
            )
        if config.grows_start_model:
            return Model(grow_network(model.network, config.network_config), model.runs)
    return model


def _load_teacher(path: Path, student: Network) -> Network:
    teacher = load_model(path)[0].network
    if {teacher.kind, student.kind} != {"default"}:
        raise ValueError(
            f"--teacher {path} contains the {teacher.kind} network and this run trains "
            f"{student.kind}; distillation needs the default network for both"
        )
    return teacher
