"""Every function gives a sound answer or a clear error, whatever it is given."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fjperf import mapreduce
from fjperf._results import Result, variables

GOOD = {"arrival_rate": 1.5, "mappers": 3, "map_time": 1.0, "reducers": 2, "reduce_time": 0.5}
GOOD |= {"buffer": 1, "reduce_scv": 1}
CALLS = [
    (mapreduce.effective_rate, {"method": "newton"}, []),
    (mapreduce.effective_rate, {"method": "bisect"}, []),
    (mapreduce.effective_rate, {"blocking": lambda rate: rate / (1 + rate)}, []),
    (mapreduce.is_stable, {"blocking": lambda rate: 0.5, "method": "lin"}, []),
]
for method in ["exact", "lin"]:
    CALLS += [
        (mapreduce.capacity, {"method": method}, ["arrival_rate"]),
        (mapreduce.is_stable, {"method": method}, []),
        (mapreduce.waits, {"method": method}, []),
        (mapreduce.sizing, {"method": method}, ["mappers", "reducers"]),
    ]

odd_values = st.sampled_from(
    [
        *[None, "1", True, 1j, {}, [], [[]], [1, [2]], [1, 2], [1, 2, 3], [[1], [2]], range(1, 4)],
        *[-1, -0.0, 0, 2.5, np.nan, np.inf, 5e-324, 1e-100, 1e100, 1e308, 10**400],
        *[np.float32(2), np.uint8(200), np.array(2), np.ones((0, 2)), np.arange(1, 9)[::-4]],
        *[np.ones(2, np.float16), np.ones(2, ">f8"), np.ma.array([1, 2]), np.uint8([1, 255])],
    ]
)
times = st.sampled_from([1e-100, 1e-20, 1e-3, 1.0, 7.0, 1e20, 1e100])
counts = st.sampled_from([1, 2, 17, 10**4, 10**9])
extreme_systems = st.fixed_dictionaries(
    {
        "arrival_rate": times | st.sampled_from([0, 5e-324, 1e-101, 0.5e-20]),
        "mappers": counts,
        "map_time": times,
        "reducers": counts,
        "reduce_time": times,
        "buffer": st.sampled_from([0, 1, 30, 10**15]),
        "reduce_scv": st.sampled_from([1, 1, 1, 0, 1e-300, 1e-13, 1000]),
    }
)


def check(call, system):
    function, options, absent = call
    found = function(**{k: v for k, v in system.items() if k not in absent}, **options)
    fields = variables(found).values() if isinstance(found, Result) else [(found, ())]
    for values, _ in fields:
        assert np.all(np.asarray(values) >= 0)
        assert function is mapreduce.waits or np.isfinite(values).all()


@pytest.mark.parametrize("call", CALLS)
@given(changes=st.dictionaries(st.sampled_from(list(GOOD)), odd_values, min_size=1, max_size=2))
def test_odd_values(call, changes):
    try:
        check(call, GOOD | changes)
    except (TypeError, ValueError) as error:
        assert any(name in str(error) for name in [*changes, "over the limit"])


@pytest.mark.parametrize("call", CALLS)
@given(system=extreme_systems)
def test_extreme_values(call, system):
    try:
        check(call, system)
    except ValueError as error:
        assert "over the limit" in str(error) or "exponential reduce times" in str(error)


@pytest.mark.parametrize("call", CALLS)
def test_an_unknown_method(call):
    with pytest.raises(ValueError, match="method must be one of"):
        check((call[0], call[1] | {"method": "best"}, call[2]), GOOD)
