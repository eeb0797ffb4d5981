import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import unscatter
from unscatter.core.samples import InMemorySampleSource, Samples, SampleSource
from unscatter.reconstruction.execution import ExecutionConfig, use_execution_config
from unscatter.reconstruction.sample_statistics import draw_subsample


class PartitionedSource(SampleSource):
    def __init__(self, parts):
        self.parts = parts

    def map(self, function):
        return PartitionedSource(list(map(function, self.parts)))

    def map_reduce(self, summarise, merge):
        return merge(list(map(summarise, self.parts)))


@given(seed=st.integers(0, 99), count=st.integers(1, 900), part_count=st.integers(1, 12))
def test_subsample_ignores_order_and_partitioning(seed, count, part_count):
    rng = np.random.default_rng(seed)
    samples = Samples(rng.uniform(-5, 60, (count, 2)).round(1), rng.random((count, 2)))
    parts = [samples[indices] for indices in np.array_split(rng.permutation(count), part_count)]
    with use_execution_config(ExecutionConfig(subsample_size=300)):
        expected = draw_subsample(InMemorySampleSource(samples), count, 65**2)
        actual = draw_subsample(PartitionedSource(parts), count, 65**2)
    assert len(actual.xy) == min(count, 300)
    assert_array_equal(actual.values, expected.values)


def test_peak_outside_subsample_is_reconstructed(rng):
    xy = rng.uniform(0, 63, (3000, 2))
    values = np.where(np.hypot(*(xy - 40).T) < 2, 1e-3, 0)
    source = InMemorySampleSource(Samples(xy, values[:, None]))
    with use_execution_config(ExecutionConfig(subsample_size=100)):
        assert not draw_subsample(source, 3000, 64**2).values.any()
        assert unscatter.reconstruct(xy, values, (64, 64))[40, 40] == pytest.approx(1e-3, rel=0.3)
