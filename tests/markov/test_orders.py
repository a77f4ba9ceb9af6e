import numpy as np
import pytest
from scipy import sparse

from exact_chains import stop_losses, tails
from fjperf import markov


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("order", "measure"), [("st", tails), ("icx", stop_losses)])
def test_verdicts_follow_the_definitions(layout, order, measure):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(500):
        P, Q = rng.multinomial(2, [1 / 3] * 3, (2, 3)) / 2
        differences = [np.diff(measure(P), k, axis=0) for k in ([1] if order == "st" else [1, 2])]
        verdicts.append(
            (markov.is_monotone(layout(P), order), markov.dominates(Q, layout(P), order))
        )
        assert verdicts[-1] == (
            min(map(np.min, differences)) >= 0,
            np.all(measure(Q) >= measure(P)),
        )
    assert np.all(np.sum(verdicts, axis=0) > 10)


def test_rare_events_count_at_both_ends():
    assert markov.dominates([1, 2e-30], [1, 1e-30])
    assert not markov.dominates([1, 1e-30], [1, 2e-30])
    assert not markov.dominates([1, 1e-30], [1, 2e-30], "icx")
    assert not markov.dominates([2e-30, 1], [1e-30, 1])
    assert markov.dominates([0.5, 0.5], [0.499, 0.501], rtol=0.01)
