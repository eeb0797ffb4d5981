import copy
import itertools
from collections import defaultdict

import numpy as np
import pytest
import torch

from unscatter.torch_backend.training import distillation
from unscatter.torch_backend.training.distillation import (
    PredictionCache,
    blend_targets,
    get_batch_index,
)


def test_single_use_keeps_each_steps_batch():
    assert [get_batch_index(step, 1) for step in range(5)] == list(range(5))


@pytest.mark.parametrize("repeat_count", [2, 5])
def test_each_batch_is_repeated_far_apart(repeat_count):
    steps_by_batch = defaultdict(list)
    for step in range(5000):
        steps_by_batch[get_batch_index(step, repeat_count)].append(step)
    for batch_index in range(400, 900):
        assert len(steps_by_batch[batch_index]) == repeat_count
        assert np.diff(steps_by_batch[batch_index]).min() > 80 * repeat_count


@pytest.mark.parametrize("first_step", [0, 1234])
def test_cache_predicts_each_batch_once(first_step):
    cache, predicted = PredictionCache(5), []
    for step in range(first_step, first_step + 5000):
        key = torch.tensor(get_batch_index(step, 5))
        prediction = cache.get_prediction(key, lambda key=key: predicted.append(int(key)) or -key)
        assert prediction == -key
    assert len(predicted) == len(set(predicted))
    assert len(cache._predictions) < len(predicted) / 2


def test_teacher_is_ignored_in_crops_where_student_is_better():
    target, mask = torch.zeros(2, 3, 4, 4), torch.ones(2, 1, 4, 4, dtype=torch.bool)
    image = target + torch.tensor([2.0, 0.5]).view(2, 1, 1, 1)
    blended = blend_targets(target, target + 1, image, mask, 0.75)
    assert blended.mean((1, 2, 3)).tolist() == [0.75, 0]


def test_repeated_batch_has_same_target_without_running_teacher(build_task, monkeypatch):
    monkeypatch.setattr(distillation, "_REPEAT_INTERVAL", 1)
    network, task = build_task(batch_repeat_count=2)
    teacher, calls = copy.deepcopy(network), []
    teacher.register_forward_hook(lambda *arguments: calls.append(None))
    task.set_teacher(teacher)
    batches = itertools.islice(task.iterate_batches(0), 4)  # 1, 0, 2, 1
    targets = [task.forward_batch(network, batch).target for batch in batches]
    assert len(calls) == 3
    assert torch.equal(targets[3], targets[0])
