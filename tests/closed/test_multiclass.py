import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fjperf as fj
from closed_models import arguments_of
from reference import closed as reference
from reference_cases import cases

METHODS = ["refined", "varki", "linearizer", "schweitzer"]


@pytest.mark.parametrize("case", cases("closed", "multiclass") + cases("closed", "schweitzer"))
def test_reference_values(case):
    model = arguments_of(case)
    solution = fj.closed.multiclass(
        np.ones(len(model["branches"])),
        model["population"],
        think_time=model["think_time"],
        branches=model["branches"],
        visits=model["service_times"],
        method="varki" if case["kind"] == "multiclass" else "schweitzer",
    )
    assert_allclose(solution.throughput, case["expected"]["X"], rtol=case["rtol"])
    assert_allclose(solution.queue_length, case["expected"]["Q"], rtol=case["rtol"])


def test_the_default_is_close_to_the_exact_chain():
    (case,) = [c for c in cases("closed", "ctmc") if isinstance(c["input"]["N"], list)]
    times, branches = zip(*((s["s"], s["K"]) for s in case["input"]["stations"]), strict=True)
    jobs, think = case["input"]["N"], case["input"]["Z"]
    solution = fj.closed.multiclass(times, jobs, think_time=think, branches=branches)
    assert_allclose(solution.throughput, case["expected"]["X"], rtol=0.005)


@st.composite
def models(draw, count=1):
    classes, stations = draw(st.integers(1, 4)), draw(st.integers(1, 5))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    visits = rng.uniform(0.1, 2, (count, classes, stations))
    visits[..., 1:] *= rng.random(visits[..., 1:].shape) < 0.8
    same = draw(st.booleans())
    return {
        "service_times": rng.uniform(0.1, 1, stations),
        "population": rng.integers(0, 20 // classes, classes if same else (count, classes)),
        "think_time": rng.choice([0, 1, 10], classes),
        "branches": rng.choice([1, 2, 9], stations),
        "visits": visits,
    }


@given(st.sampled_from([1, 3, 19]).flatmap(models), st.sampled_from(METHODS[:2]))
def test_the_lattice_matches_a_plain_loop(model, method):
    solution = fj.closed.multiclass(**model, method=method)
    _, *constants = reference.reduce_stations(1, model["branches"])
    jobs = np.broadcast_to(model["population"], solution.throughput.shape)
    for k in {0, len(jobs) - 1}:
        demands = model["service_times"] * model["visits"][k]
        x, q = reference.multiclass(
            jobs[k], model["think_time"], demands, *constants[: 3 if method == "refined" else 1]
        )
        overload = max((x @ demands).max() - 1, 0)
        assert_allclose(solution.throughput[k], x, rtol=1e-12 + overload)
        assert_allclose(solution.queue_length[k], q, rtol=1e-12 + 100 * overload)


@given(models(count=11), st.sampled_from(METHODS))
def test_littles_law_and_capacity(model, method):
    solution = fj.closed.multiclass(**model, method=method)
    jobs = solution.throughput * model["think_time"] + solution.queue_length.sum(axis=-1)
    assert_allclose(jobs, np.broadcast_to(model["population"], jobs.shape), rtol=1e-12)
    assert_allclose(solution.response_time, solution.residence_time.sum(axis=-1), rtol=1e-12)
    assert (solution.utilization.sum(axis=-2) <= 1 + 1e-14).all()


@pytest.mark.parametrize("method", METHODS[:2])
def test_identical_classes_add_up_to_one_class(method):
    model = {
        "service_times": [0.4, 1.0, 0.9],
        "think_time": 5,
        "branches": [1, 4, 16],
        "method": method,
    }
    split = fj.closed.multiclass(population=[30, 17, 21], **model)
    whole = fj.closed.mva(population=68, **model)
    assert_allclose(split.queue_length.sum(axis=0), whole.queue_length, rtol=1e-12)


@pytest.mark.parametrize("count", [1, 5, 40])
def test_the_linearizer_matches_a_plain_loop(count):
    rng, branches = np.random.default_rng(count), [1, 4, 1, 2]
    visits, jobs = rng.uniform(0.1, 1, (count, 3, 4)), rng.integers(1, 11, (count, 3))
    model = {"think_time": 3, "branches": branches, "visits": visits}
    actual = fj.closed.multiclass(np.ones(4), jobs, **model, method="linearizer").throughput
    expected = reference.linearizer(jobs[-1], 3, visits[-1], reference.harmonic(branches))
    assert_allclose(actual[-1], expected, rtol=1e-10)
    recursion = fj.closed.multiclass(np.ones(4), jobs, **model, method="varki").throughput
    assert_allclose(actual, recursion, rtol=0.006)


def test_times_that_differ_between_classes_need_processor_sharing():
    model = {"service_times": [[0.01], [1.0]], "population": [1, 1], "think_time": 1}
    with pytest.raises(ValueError, match=r'differ between classes at station 0.*discipline="ps"'):
        fj.closed.multiclass(**model)
    assert np.isnan(fj.closed.multiclass(**model, undefined="nan").throughput).all()
    assert fj.closed.multiclass(**model, discipline="ps").response_time[0] == pytest.approx(0.015)
    with pytest.raises(ValueError, match="a fork-join station"):
        fj.closed.multiclass(**model, discipline="ps", branches=2)


def test_a_class_with_no_demand_is_named():
    with pytest.raises(ValueError, match="class 0 takes no time"):
        fj.closed.multiclass([1.5], [4, 1], visits=[[0], [1]])
    assert_array_equal(fj.closed.multiclass([2.0], [0, 1], visits=[[0], [1]]).throughput, [0, 0.5])


def test_a_huge_lattice_is_refused_and_the_linearizer_solves_it():
    model = {"service_times": [1.0, 0.5], "population": [10**6] * 4}
    with pytest.raises(ValueError, match='method="linearizer"'):
        fj.closed.multiclass(**model)
    with pytest.raises(ValueError, match="to hold at once"):
        fj.closed.multiclass([1.0, 0.5], [1] * 26)
    assert_allclose(fj.closed.multiclass(**model, method="linearizer").throughput, 0.25)


def test_an_iteration_that_does_not_converge_raises():
    with pytest.raises(ValueError, match="did not converge"):
        fj.closed.multiclass([1.0, 1 - 1e-8], [10**9, 10**9], method="schweitzer")
