import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import unscatter
from unscatter.methods import find_model_path
from unscatter.torch_backend.serialization import Model, load_model, save_model
from unscatter.torch_backend.training import distributed
from unscatter.torch_backend.training.loop import train
from unscatter.torch_backend.training.trainer import Trainer
from unscatter.training.config import TrainingLimits
from unscatter.training.presets import PRESETS

pytestmark = pytest.mark.usefixtures("use_cpu")

TINY = PRESETS["default"]["tiny"]
FOUR_STEPS = TrainingLimits(steps=4)


def assert_equal_weights(first_path, second_path):
    torch.testing.assert_close(load_file(first_path), load_file(second_path), rtol=0, atol=0)


def train_until_interrupted(directories, output_path, config, **options):
    """Leave the checkpoint of a four-step run after two steps."""
    run_step = Trainer.run_step

    def interrupt_third_step(trainer, step, progress):
        if step == 2:
            raise KeyboardInterrupt
        run_step(trainer, step, progress)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "run_step", interrupt_third_step)
        with pytest.raises(KeyboardInterrupt):
            train(directories, output_path, config, FOUR_STEPS, checkpoint_seconds=0, **options)


def test_training_improves_validation_score(image_directory, tmp_path):
    scores = []
    for steps in (1, 60):
        train([image_directory], tmp_path / "model", TINY, TrainingLimits(steps=steps))
        (record,) = load_model(tmp_path / "model")[0].runs
        assert record["steps"] == steps
        scores.append(record["validation"][-1]["off-grid 0.8"])
    assert scores[1] > scores[0] + 0.3


def test_killed_run_resumes_exactly(image_directory, tmp_path):
    script = (
        "import sys; from pathlib import Path\n"
        "from unscatter.torch_backend.training.loop import train\n"
        "from unscatter.training import config, presets\n"
        "train([Path(sys.argv[1])], Path(sys.argv[2]), presets.PRESETS['default']['tiny'], "
        "config.TrainingLimits(steps=8), checkpoint_seconds=0)"
    )
    output_path, checkpoint_path = tmp_path / "resumed", tmp_path / "resumed.checkpoint"
    with subprocess.Popen([sys.executable, "-c", script, image_directory, output_path]) as child:
        while not checkpoint_path.exists() and child.poll() is None:
            time.sleep(0.005)
        child.kill()
    lines, limits = [], TrainingLimits(steps=8)
    train([image_directory], output_path, TINY, limits, report=lines.append)
    train([image_directory], tmp_path / "uninterrupted", TINY, limits)
    assert lines[0].startswith("Resuming at step")
    assert not checkpoint_path.exists()
    assert_equal_weights(output_path, tmp_path / "uninterrupted")


@pytest.mark.parametrize("is_published", [False, True])
@pytest.mark.parametrize("name", PRESETS)
def test_each_network_resumes_exactly(name, is_published, image_directory, tmp_path):
    config = PRESETS[name]["tiny"]
    if is_published:
        config = replace(
            config, plain_crops=True, batch_statistics=True, muon_rate=0, rate_stages=(1, 0.1)
        )
    train([image_directory], tmp_path / "uninterrupted", config, FOUR_STEPS)
    train_until_interrupted([image_directory], tmp_path / "resumed", config)
    assert load_model(tmp_path / "resumed.checkpoint")[0].runs[0]["steps"] == 2
    train([image_directory], tmp_path / "resumed", config, FOUR_STEPS)
    assert_equal_weights(tmp_path / "resumed", tmp_path / "uninterrupted")


@pytest.mark.parametrize("change", ["seed", "losses", "preset", "images", "teacher", "network"])
def test_checkpoint_of_another_command_is_rejected(change, image_directory, tmp_path):
    train_until_interrupted([image_directory], tmp_path / "model", TINY)
    config = {
        "seed": replace(TINY, seed=1),
        "losses": replace(TINY, losses={"pixel": 1}),
        "preset": PRESETS["default"]["gpu"],
        "network": PRESETS["srresnet"]["tiny"],
    }.get(change, TINY)
    directories = [image_directory] * (2 if change == "images" else 1)
    teacher_path = find_model_path("default") if change == "teacher" else None
    with pytest.raises(ValueError, match="other images or options"):
        train(directories, tmp_path / "model", config, FOUR_STEPS, teacher_path=teacher_path)


def test_version_1_checkpoint_keeps_its_hyperparameters_and_split(image_directory, tmp_path):
    for index in range(22):
        shutil.copy(image_directory / "0.png", image_directory / f"copy-{index}.png")
    directories, lines = [image_directory] * 2, []
    stored = replace(TINY, version=1, crop_sizes=(16,), muon_rate=0.01)
    train(directories, tmp_path / "uninterrupted", stored, FOUR_STEPS)
    train_until_interrupted(directories, tmp_path / "resumed", stored)
    train(directories, tmp_path / "resumed", TINY, FOUR_STEPS, report=lines.append)
    assert lines[0].endswith("on 49 images, validating on 3")
    assert_equal_weights(tmp_path / "resumed", tmp_path / "uninterrupted")


def test_distillation_resumes_exactly(build_task, image_directory, tmp_path):
    save_model(tmp_path / "teacher", Model(build_task()[0], []))
    options = {"teacher_path": tmp_path / "teacher"}
    train([image_directory], tmp_path / "uninterrupted", TINY, FOUR_STEPS, **options)
    train_until_interrupted([image_directory], tmp_path / "resumed", TINY, **options)
    train([image_directory], tmp_path / "resumed", TINY, FOUR_STEPS, **options)
    assert_equal_weights(tmp_path / "resumed", tmp_path / "uninterrupted")


def test_diverged_run_writes_nothing(image_directory, tmp_path):
    with pytest.raises(ValueError, match="diverged"):
        train([image_directory], tmp_path / "model", replace(TINY, adam_rate=1e30), FOUR_STEPS)
    assert not list(tmp_path.glob("model*"))


@pytest.mark.usefixtures("image_directory")
def test_command_writes_usable_model_at_time_limit(run_cli, rgb_image):
    output = run_cli("train images -o model.safetensors --preset tiny --minutes 0.002")
    assert "Validation PSNR" in output
    assert load_model(Path("model.safetensors"))[0].runs[0]["seconds"] >= 0.12
    assert unscatter.upscale(rgb_image, 2, method="model.safetensors").shape == (186, 222, 3)


@pytest.mark.usefixtures("image_directory")
def test_fine_tuning_starts_from_shipped_model(run_cli, monkeypatch):
    presets = PRESETS["default"]
    monkeypatch.setitem(presets, "fine-tune", replace(presets["fine-tune"], pixels_per_step=8192))
    run_cli("train images -o model --preset fine-tune --steps 1")
    model, shipped = (load_model(path)[0] for path in (Path("model"), find_model_path("default")))
    assert model.runs[:-1] == shipped.runs
    torch.testing.assert_close(
        model.network.state_dict(), shipped.network.state_dict(), atol=1e-3, rtol=0
    )


@pytest.mark.usefixtures("image_directory")
def test_accurate_preset_grows_start_model(run_cli, monkeypatch):
    config = replace(PRESETS["default"]["accurate"], pixels_per_step=1, crop_sizes=(16,))
    network_config = replace(config.network_config, widths=(8, 48, 16), depths=(2, 1, 1))
    config = replace(config, network_config=network_config, synthetic_fraction=0)
    monkeypatch.setitem(PRESETS["default"], "accurate", config)
    run_cli("train images -o small --preset tiny --steps 1")
    run_cli("train images -o large --preset accurate --start-from small --teacher small --steps 1")
    model = load_model(Path("large"))[0]
    assert model.network.settings.widths == (16, 48, 16)
    assert [bool(run["recipe"]["teacher_fingerprint"]) for run in model.runs] == [False, True]


@pytest.mark.usefixtures("image_directory", "use_float32")
def test_two_processes_match_one_process(run_cli):
    command = "train images --preset tiny --steps 3 -o"
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    result = subprocess.run(
        [*launcher, "-m", "unscatter", *command.split(), "two"], capture_output=True, text=True
    )
    assert result.stdout.count("Wrote two") == 1
    run_cli(f"{command} one")
    assert load_file("one")["weights.heads.0.weight"].abs().max() > 3e-4
    torch.testing.assert_close(load_file("two"), load_file("one"), atol=3e-5, rtol=0)


def test_more_processes_than_gpus_are_rejected(monkeypatch):
    monkeypatch.setattr(distributed, "choose_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "any")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(ValueError, match=r"2 processes.* 1 GPU"), distributed.init_distributed():
        pass


@pytest.mark.parametrize("name", ["default", "isp2hrnet", "srresnet"])
@pytest.mark.usefixtures("image_directory", "small_backbones")
def test_each_network_accepts_each_loss(run_cli, name):
    losses = {"pixel": 1, "feature": 0.1, "vgg": 0.1, "style": 2, "wgan": 0.01, "adversarial": 0.01}
    options = " ".join(f"--loss {loss}={weight}" for loss, weight in losses.items())
    run_cli(f"train images -o model --network {name} --preset tiny --steps 1 {options}")
    assert load_model(Path("model"))[0].runs[0]["recipe"]["losses"] == losses


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--loss heatmap=1", "must be one of pixel"),
        ("--loss pixel=much", "such as pixel=0.5"),
        ("--loss pixel=-1", "above 0"),
        ("--network srresnet --start-from default", "pass --network default"),
        ("--network srresnet --teacher default", "default network for both"),
        ("--preset distil", "pass --teacher"),
        ("--teacher isp2hrnet", "default network for both"),
        ("--variant a", "only isp2hrnet"),
        ("--network lstm", "must be one of default"),
    ],
)
@pytest.mark.usefixtures("image_directory")
def test_invalid_options_are_rejected(run_failing_cli, options, message):
    assert message in run_failing_cli(f"train images -o model --preset tiny --steps 1 {options}")
