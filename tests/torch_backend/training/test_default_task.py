import copy

import pytest
import torch
from PIL import Image

from unscatter.torch_backend.training.tasks import default
from unscatter.torch_backend.training.tasks.default import compute_error_loss, compute_relative_loss

pytestmark = pytest.mark.usefixtures("use_float32")


@pytest.fixture
def images():
    """An image, its base and its target, in float64."""
    return torch.rand(3, 2, 3, 4, 4, generator=torch.Generator().manual_seed(0)).double().unbind()


def test_relative_loss_and_gradient_match_closed_form(images):
    image, base, target = images
    image = image.clone().requires_grad_()
    loss = compute_relative_loss(image, base, target, target, torch.tensor(1 / 16))
    mse, base_mse = ((tensor - target).square().mean((1, 2, 3)) for tensor in (image, base))
    expected = (mse**0.5 / base_mse**0.25).mean()
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, image) for each in (loss, expected)))


def test_relative_loss_gradient_vanishes_at_soft_target(images):
    soft_target, base, target = images
    image = soft_target.clone().requires_grad_()
    compute_relative_loss(image, base, target, soft_target, torch.tensor(1 / 16)).backward()
    assert not image.grad.any()


def test_error_loss_is_laplace_likelihood_with_bounded_gradient():
    log_scale = torch.zeros(2, requires_grad=True)
    loss = compute_error_loss(log_scale, torch.tensor([0.1, 1e9]))
    loss.sum().backward()
    assert loss[0].item() == pytest.approx(0.1, rel=0.01)
    assert log_scale.grad[1].item() == pytest.approx(1 - 30)


def test_margin_receives_no_gradient(build_task, monkeypatch):
    network, task = build_task()
    batch, predictions, predict_crops = task[0], [], network.predict_crops

    def record_prediction(crops, size):
        predictions.append(predict_crops(crops, size))
        return predictions[-1]

    monkeypatch.setattr(network, "predict_crops", record_prediction)
    output = task.forward_batch(network, batch)
    loss = output.task_losses["relative"] + (output.image - output.target).square().sum()
    (gradients,) = torch.autograd.grad(loss, predictions[0].image)
    assert (batch.layout.plan.shapes < 32).any()
    for gradient, (height, width) in zip(gradients, batch.layout.plan.shapes, strict=True):
        assert gradient[:, :height, :width].count_nonzero() == gradient.count_nonzero() > 0


def test_teacher_is_blended_into_target(build_task):
    network, task = build_task()
    output = task.forward_batch(network, task[0])
    task.set_teacher(copy.deepcopy(network))
    expected = 0.3 * output.target + 0.7 * output.image
    is_inside = output.image != output.target
    actual = task.forward_batch(network, task[0]).target
    torch.testing.assert_close(actual[is_inside], expected[is_inside])


def test_padding_to_static_shapes_keeps_the_output(build_task, monkeypatch):
    monkeypatch.setattr(default, "_MAX_CACHED_LAYOUTS", 3)
    network, task = build_task()
    expected = [task.forward_batch(network, task[step]) for step in range(3)]
    task.has_static_shapes = True
    assert len({len(task[step].layout.plan.drift) for step in range(5)}) == 1
    torch.testing.assert_close([task.forward_batch(network, task[s]) for s in range(3)], expected)


def test_crop_size_is_rounded_down_to_size_multiple(build_task, image_directory, rgb_image):
    for index in range(4):
        Image.fromarray(rgb_image[:45, :50]).save(image_directory / f"{index}.png")
    network, task = build_task(crop_sizes=(96,))
    assert task.forward_batch(network, task[0]).image.shape[2:] == (32, 32)
    assert min(task.validate(network).values()) > 10
