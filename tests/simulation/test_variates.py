import numpy as np
import pytest
from scipy import stats

from fjperf._core.variates import draw


def test_each_generator_gives_the_bits_of_numpys_sfc64():
    seeds = np.random.default_rng(1).integers(2**64, size=(3, 16), dtype=np.uint64)
    bits = draw("words", 3200, np.random.default_rng(1)).view(np.uint64).reshape(-1, 16)
    for column, state in zip(bits.T, seeds.T, strict=True):
        generator = np.random.SFC64()
        counted = np.append(state, np.uint64(1))
        generator.state = generator.state | {"state": {"state": counted}}
        np.testing.assert_array_equal(column, generator.random_raw(116)[16:])


def test_exponentials_are_the_logarithms_of_the_words():
    words = draw("words", 50_000, np.random.default_rng(2))
    variates = draw("exponentials", 50_000, np.random.default_rng(2))
    expected = -np.log(((words >> 1) | 1) / 2**31)
    np.testing.assert_allclose(variates, expected, rtol=3e-7, atol=1e-7)


@pytest.mark.parametrize(("kind", "law"), [("uniforms", "uniform"), ("exponentials", "expon")])
def test_law(kind, law):
    variates = draw(kind, 200_001, np.random.default_rng(3))
    assert stats.kstest(variates, law).pvalue > 0.01
    assert variates.min() >= 0


def test_the_far_tail_is_exponential():
    rng = np.random.default_rng(4)
    blocks = (draw("exponentials", 100_000, rng) for _ in range(2000))
    excess = np.concatenate([block[block > 13.5] - 13.5 for block in blocks])
    assert stats.binomtest(excess.size, 200_000_000, np.exp(-13.5)).pvalue > 0.01
    assert stats.kstest(excess, "expon").pvalue > 0.01
