import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fjperf as fj
from fjperf._results import variables

NETWORK = fj.Network({"cpu": fj.Queue(1.0), "disks": fj.ForkJoin(0.5, 2)})


def test_one_model_prints_as_tables():
    assert repr(NETWORK.solve(1)).splitlines() == [
        "NetworkSolution",
        "throughput  response_time",
        "  0.571429           1.75",
        "",
        "station  residence_time  queue_length  utilization",
        "cpu                   1      0.571429     0.571429",
        "disks              0.75      0.428571     0.285714",
    ]


def test_a_large_batch_prints_its_ends_and_its_shape():
    text = repr(NETWORK.bounds(np.arange(10_000).reshape(100, 100)))
    assert "99, 99" in text and "[shape (100, 100, 2)]" in text and len(text.splitlines()) < 30


def test_an_empty_batch_prints_its_columns():
    assert "throughput" in repr(NETWORK.solve([]))


@pytest.mark.parametrize(
    "result",
    [
        NETWORK.solve([1, 2]),
        NETWORK.bounds(3),
        fj.closed.gradient([1, 2], 3),
        fj.closed.multiclass([1, 2], [3, 4]),
    ],
)
def test_results_pickle_and_are_not_tuples(result):
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result) and not isinstance(result, tuple)
    for name, variable in variables(result).items():
        assert_array_equal(variables(copy)[name].values, variable.values)
