import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fjperf import mapreduce
from reference_cases import cases


def pairs(front):
    return np.column_stack([front.mappers, front.reducers]).tolist()


@pytest.mark.parametrize("case", cases("mapreduce", "frontier"))
def test_reference_fronts(case, arguments):
    assert pairs(mapreduce.sizing(**arguments(case))) == case["expected"]["exact"]
    assert pairs(mapreduce.sizing(**arguments(case), method="lin")) == case["expected"]["model"]


@given(
    st.floats(0, 12),
    st.floats(0.1, 3),
    st.floats(0.1, 3),
    st.integers(0, 5),
    st.sampled_from([("exact", 1), ("lin", 1), ("lin", 0), ("lin", 0.5)]),
)
def test_the_front_is_what_enumeration_finds(rate, map_time, reduce_time, buffer, model):
    system = {"arrival_rate": rate * 0.999983, "map_time": map_time, "reduce_time": reduce_time}
    system |= {"buffer": buffer, "method": model[0], "reduce_scv": model[1]}
    counts = np.arange(1, 90)
    stable = np.pad(mapreduce.is_stable(mappers=counts[:, None], reducers=counts, **system), (1, 0))
    corners = np.argwhere(stable[1:, 1:] & ~stable[:-1, 1:] & ~stable[1:, :-1]) + 1
    assert pairs(mapreduce.sizing(**system)) == corners[::-1].tolist()


def test_a_load_that_is_whole_up_to_rounding_needs_a_spare_device():
    front = mapreduce.sizing(arrival_rate=4.3, map_time=10, reduce_time=1 / 0.1)
    assert front.mappers[-1] == front.reducers[0] == 44


def test_the_front_pickles():
    front = mapreduce.sizing(arrival_rate=999.5, map_time=1, reduce_time=1)
    assert pairs(pickle.loads(pickle.dumps(front))) == pairs(front)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arrival_rate": 1e8}, "over the limit of 1e"),
        ({"arrival_rate": [1, 2]}, "arrival_rate must be a single number"),
        ({"reduce_scv": 2}, "no exact capacity"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        mapreduce.sizing(**{"arrival_rate": 1, "map_time": 1, "reduce_time": 1} | change)
