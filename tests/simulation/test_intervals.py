import numpy as np
import pytest
from scipy import signal, stats

from fjperf._intervals import (
    BATCHES,
    SLICES,
    ShortRunWarning,
    batch_means,
    mean_estimate,
    warn_short_run,
)


def autoregressive(memory, runs):
    noise = np.random.default_rng(0).normal(size=(runs, 2 * SLICES))
    return 1000 + signal.lfilter([1], [1, -memory], noise)[:, SLICES:]


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_equal_weights_give_students_interval(unit):
    totals = autoregressive(0, 1)[0]
    batches = totals.reshape(BATCHES, -1).mean(axis=1)
    expected = stats.ttest_1samp(batches, 0).confidence_interval()
    found = mean_estimate(batch_means(totals * unit, 1))
    assert (found.lower / unit, found.upper / unit) == pytest.approx(expected, rel=1e-13)
    assert type(found.value) is float


def test_a_ratio_is_covered_95_times_in_100():
    rng = np.random.default_rng(1)
    durations = rng.exponential(size=(2000, SLICES))
    found = mean_estimate(batch_means(rng.poisson(3 * durations), durations))
    assert np.mean((found.lower < 3) & (found.upper > 3)) == pytest.approx(0.95, abs=0.015)


def test_only_a_long_memory_is_too_short():
    assert not batch_means(autoregressive(0.25, 200), 1).too_short.any()
    found = mean_estimate(batch_means(autoregressive(0.8, 200), 1))
    assert (found.lower == 0).all()
    assert np.isinf(found.upper).all()


def test_constants_are_exact_and_nothing_is_too_short():
    weights = np.arange(SLICES) * 0.1
    assert batch_means(weights * 0.3, weights) == pytest.approx((0.3, 0, False))
    assert batch_means(0, weights) == (0, 0, False)
    assert batch_means(0, np.zeros(SLICES)) == (0, 0, True)


def test_the_warning_names_the_first_point():
    warn_short_run([False, False], "the mean", "raise jobs")
    with pytest.warns(ShortRunWarning, match=r"1 of 2 points, first at index \[1\].*raise jobs"):
        warn_short_run([False, True], "the mean", "raise jobs")
