"""Program, and a sound answer or a clear error from every function, whatever it is given."""

import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fjperf import spmd

KINDS = ["sync", "bus", "cluster"]
GOOD = {"cpu_parallel": 1.0, "cpu_serial": 0.1, "comm_startup": 0.1, "comm_transfer": 0.1}
GOOD |= {"contention": 0.5, "dimension": 2, "io_startup": 0.1, "io_transfer": 1.0, "bursts": 2}
GOOD |= {"group_size": 1, "work": "exponential", "barrier_weight": None}

odd_values = st.sampled_from(
    [
        *[None, "1", True, 1j, {}, [], [[]], [1, [2]], [1, 2], [1, 2, 3], [[1], [2]], range(1, 4)],
        *[-1, -0.0, 0, 2.5, np.nan, np.inf, 5e-324, 1e-100, 1e100, 1e308, 10**30, 10**400],
        *[np.float32(2), np.uint8(200), np.array(2), np.ones((0, 2)), np.arange(1, 9)[::-4]],
        *[np.ones(2, np.float16), np.ones(2, ">f8"), np.ma.array([1, 2]), np.array(["bus"] * 2)],
    ]
)
times = st.sampled_from([0, 5e-324, 1e-210, 1e-100, 1e-18, 1e-4, 1.0, 3.0, 1e18, 1e100])
counts = st.sampled_from([1, 2, 7, 1000, 10**6])
extreme_programs = st.builds(
    spmd.Program,
    **dict.fromkeys(["cpu_parallel", "cpu_serial", "comm_startup", "comm_transfer"], times),
    **dict.fromkeys(["io_startup", "io_transfer"], times),
    contention=st.sampled_from([0, 5e-324, 0.5, 1]),
    dimension=st.sampled_from([1, 2, 1e300, np.inf]),
    bursts=st.sampled_from([1, 10**9]),
    group_size=st.sampled_from([1, 1, 2, 1000]),
    work=st.sampled_from(["deterministic", "exponential", "uniform"]),
    barrier_weight=st.sampled_from([None, 0, 1e-300, 1]),
)


def assert_positive(values):
    assert np.all((np.asarray(values) > 0) & np.isfinite(values))


def has_no_answer(error):
    return any(cause in str(error) for cause in ["takes no time", "cannot fill", "cannot pay"])


@pytest.mark.parametrize("function", [spmd.speedup, spmd.cycle_time, spmd.best])
@pytest.mark.parametrize("io", KINDS)
@given(
    changes=st.dictionaries(
        st.sampled_from([*GOOD, "processors", "io_nodes", "io", "program"]), odd_values, max_size=2
    )
)
def test_odd_values(function, io, changes):
    values = GOOD | {"processors": 12, "io_nodes": 3, "io": io} | changes
    try:
        program = values.get("program", spmd.Program(**{name: values[name] for name in GOOD}))
        found = function(program, values["processors"], values["io_nodes"], io=values["io"])
    except (TypeError, ValueError) as error:
        assert any(name in str(error) for name in changes)
    else:
        assert_positive(getattr(found, "speedup", found))


@pytest.mark.parametrize("io", KINDS)
@given(program=extreme_programs, processors=counts, nodes=counts)
def test_extreme_values(program, processors, nodes, io):
    try:
        assert_positive(spmd.cycle_time(program, processors, nodes, io=io))
        processors = min(processors, 3000)
        speedup = spmd.speedup(program, processors, nodes, io=io)
        assert_positive(speedup)
        assert spmd.best(program, processors, nodes, io=io).speedup >= speedup * (1 - 2e-9)
    except ValueError as error:
        assert has_no_answer(error)


@given(st.dictionaries(st.sampled_from(["processors", "times", "free", "start"]), odd_values))
def test_odd_values_in_a_fit(changes):
    good = {"processors": [1, 2, 4], "io_nodes": 1, "times": [3, 2, 1.4], "free": "cpu_parallel"}
    try:
        assert spmd.fit(**good | changes).rms >= 0
    except (TypeError, ValueError) as error:
        assert any(name in str(error) for name in changes)


@settings(max_examples=settings().max_examples // 2)
@given(
    st.lists(st.sampled_from([1e-30, 1e-3, 1.0, 2.0, 1e30]), min_size=4, max_size=4),
    st.sets(st.sampled_from(sorted(GOOD.keys() - {"bursts", "group_size", "work"})), max_size=2),
    st.none() | extreme_programs,
    st.sampled_from(KINDS),
)
def test_extreme_values_in_a_fit(times, free, start, io):
    free = sorted(free | {"cpu_parallel"})
    try:
        found = spmd.fit([2, 4, 8, 2000], [1, 2, 1, 5], times, io=io, free=free, start=start)
    except ValueError as error:
        assert has_no_answer(error) or "these runs cannot" in str(error)
    else:
        assert np.isfinite([found.rms, *found.standard_errors.values()]).all()


def test_a_program_is_a_frozen_value_that_pickles():
    program = spmd.Program(**GOOD | {"cpu_serial": [0.1, 0.2]})
    copy = pickle.loads(pickle.dumps(program))
    assert copy == program != replace(program, work="uniform")
    assert spmd.speedup(copy, 4).tolist() == spmd.speedup(program, 4).tolist()
    with pytest.raises(FrozenInstanceError):
        program.cpu_serial = 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cpu_serial": [1, -1]}, r"cpu_serial\[1\] must be .* got -1"),
        ({"group_size": 2.5}, "group_size must be a whole number"),
        ({"dimension": 0.5}, "dimension must be a number from 1"),
        ({"work": "normal"}, "work must be one of"),
        ({"bursts": [1, 2], "contention": [0, 0.5, 1]}, r"contention \(3,\), bursts \(2,\)"),
    ],
)
def test_a_bad_program_is_refused_when_it_is_made(change, message):
    with pytest.raises(ValueError, match=message):
        spmd.Program(**GOOD | change)
