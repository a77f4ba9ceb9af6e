"""Whatever the input, a sane answer or a clear error."""

import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fjperf as fj
from fjperf._results import variables

TIMES = st.sampled_from([0, -0.0, 5e-324, 1e-300, 1e-119, 1e-60, 1e-9, 1, 1, 3.5, 1e9, 1e100])
COUNTS = st.sampled_from([1, 1, 1, 2, 7, 1e9])
JOBS = st.sampled_from([0, 1, 2, 9, 1e15])
VISITS = st.sampled_from([0, 5e-324, 1e-15, 1, 1, 1e15])
JUNK = st.sampled_from(
    [np.nan, np.inf, -1, 2.5, 1e308, 10**400, "1", None, 1j, True, [[1], []], {}, {2: 1}]
)
SHAPES = st.sampled_from([(), (), (2,), (2,), (1,), (0,), (3,), (2, 2), (19, 1), (0, 2), (2, 1, 2)])
CLEAR = "must|fit together|no time|exceeds|limit|lattice|servers|differ|converge|too large"
many = settings(max_examples=5 * settings().max_examples)


def shaped(elements, shapes=SHAPES):
    return arrays.arrays(float, shapes, elements=elements)


@st.composite
def arguments(draw, required, optional):
    """Mostly valid but extreme values, so that the kernels run; sometimes one piece of junk."""
    values = draw(st.fixed_dictionaries(required, optional=optional))
    if draw(st.integers(0, 4)) == 0:
        values[draw(st.sampled_from(sorted(required | optional)))] = draw(JUNK)
    return values


def check(call):
    try:
        result = call()
    except (TypeError, ValueError) as error:
        assert re.search(CLEAR, str(error))
        return None
    fields = variables(result) if hasattr(result, "throughput") else {"": [result]}
    for name, (values, *_) in fields.items():
        assert np.isfinite(values).all(), name
        assert name.startswith("d_") or np.all(np.greater_equal(values, 0)), name
    return result


COMMON = {"think_time": shaped(TIMES), "branches": shaped(COUNTS), "visits": shaped(VISITS)}
REQUIRED = {"service_times": shaped(TIMES, SHAPES.filter(len)), "population": shaped(JOBS)}
SINGLE_CLASS = arguments(REQUIRED, COMMON | {"width": shaped(COUNTS), "servers": shaped(COUNTS)})


@many
@given(SINGLE_CLASS, st.sampled_from(["refined", "varki"]))
def test_single_class(model, method):
    solution = check(lambda: fj.closed.mva(**model, method=method))
    bounds = check(lambda: fj.closed.bounds(**model))
    check(lambda: fj.closed.gradient(**model, method=method))
    check(lambda: fj.closed.throughput(**model, method="geometric"))
    if solution:
        jobs = solution.throughput * model.get("think_time", 0) + solution.queue_length.sum(axis=-1)
        np.testing.assert_allclose(*np.broadcast_arrays(jobs, model["population"]), rtol=1e-9)
        assert np.all(bounds.throughput.lower <= solution.throughput * 1.1)
        assert np.all(solution.throughput <= bounds.throughput.upper * 1.1)


@many
@given(
    arguments(REQUIRED, COMMON), st.sampled_from(["refined", "varki", "linearizer", "schweitzer"])
)
def test_multiclass(model, method):
    if solution := check(lambda: fj.closed.multiclass(**model, discipline="ps", method=method)):
        jobs = solution.throughput * model.get("think_time", 0) + solution.queue_length.sum(axis=-1)
        np.testing.assert_allclose(*np.broadcast_arrays(jobs, model["population"]), rtol=1e-9)


@many
@given(
    arguments(
        {name: shaped(TIMES, st.sampled_from([(), (), (2,), (0,)])) for name in "abcd"}
        | {"jobs": shaped(JOBS)},
        {},
    )
)
def test_network(model):
    def network():
        uneven = fj.ForkJoin(fj.Unequal([model["a"], model["b"], 1e-9]))
        return fj.Network({"uneven": uneven, "delay": fj.Delay(model["c"])}, think_time=model["d"])

    check(lambda: network().solve(model["jobs"]))
    check(lambda: network().bounds(model["jobs"]))
    check(lambda: network().max_population(model["a"], method="varki"))
