from dataclasses import replace

import pytest

from unscatter.training.config import TrainingConfig
from unscatter.training.presets import PRESETS


def test_learning_rate_warms_up_holds_and_decays():
    config = replace(PRESETS["default"]["tiny"], warmup_steps=10, decay_fraction=0.2)
    factors = [config.compute_learning_rate_factor(step, step / 100) for step in (0, 9, 80, 90)]
    assert factors == pytest.approx([0.1, 1, 1, 0.5])


def test_published_learning_rate_halves_every_200_epochs():
    config = PRESETS["isp2hrnet"]["paper"]
    factors = [config.compute_learning_rate_factor(0, epoch / 1000) for epoch in (0, 199, 200, 999)]
    assert [config.adam_rate * f for f in factors] == pytest.approx([1e-4, 1e-4, 5e-5, 6.25e-6])


def test_every_preset_round_trips_through_its_recipe():
    for config in (config for presets in PRESETS.values() for config in presets.values()):
        assert TrainingConfig.from_recipe(config.to_recipe(), config.network_config) == config
