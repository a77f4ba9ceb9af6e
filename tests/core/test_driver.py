"""What the batch driver does for every family, seen through the closed-network functions."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose, assert_array_equal

import fjperf as fj

TIMES = np.arange(1, 121).reshape(40, 3)


@given(mutually_broadcastable_shapes(num_shapes=4, max_dims=4, max_side=5), st.integers(0, 99))
def test_broadcasting_equals_a_loop_of_scalar_calls(shapes, seed):
    rng, (a, b, c, d) = np.random.default_rng(seed), shapes.input_shapes
    times, branches = rng.random((*a, 2)), rng.integers(1, 5, (*b, 1))
    jobs, think = rng.integers(0, 9, c), rng.random(d)
    solution = fj.closed.mva(times, jobs, think_time=think, branches=branches)
    shape = shapes.result_shape
    assert solution.queue_length.shape == (*shape, 2) and np.shape(solution.throughput) == shape
    times, branches = np.broadcast_to(times, (*shape, 2)), np.broadcast_to(branches, (*shape, 1))
    jobs, think = np.broadcast_to(jobs, shape), np.broadcast_to(think, shape)
    for i in np.ndindex(shape):
        alone = fj.closed.mva(times[i], jobs[i], think_time=think[i], branches=branches[i])
        assert_allclose(solution.queue_length[i], alone.queue_length, rtol=1e-13)
        assert_allclose(np.asarray(solution.throughput)[i], alone.throughput, rtol=1e-13)


@pytest.mark.parametrize("shape", [(300, 3), (3, 300), (5, 70, 2), (33, 33)])
def test_grids_that_cut_across_tiles(shape):
    axes = np.ix_(*(np.linspace(1, 2, size) for size in shape))
    actual = fj.closed.throughput(
        axes[0][..., None], 1, think_time=axes[1], visits=axes[-1][..., None]
    )
    assert_allclose(actual, 1 / (axes[0] * axes[-1] + axes[1]), rtol=1e-14)


def unaligned(array):
    return np.frombuffer(b"\0" + array.astype(float).tobytes(), offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "times",
    [
        *(TIMES.astype(dtype) for dtype in [*"bBhHiIlLqQefg", ">f8", ">i4", object]),
        TIMES.tolist(),
        np.asfortranarray(TIMES),
        np.repeat(TIMES[::-1, ::-1], 2, axis=0)[::-2, ::-1],
        unaligned(TIMES),
        pd.DataFrame(TIMES),
        pd.DataFrame(TIMES, dtype="Int64"),
        [[Fraction(int(x)) for x in row] for row in TIMES],
    ],
)
def test_every_kind_of_array_gives_the_same_result(times):
    assert_array_equal(fj.closed.throughput(times, 7.0), fj.closed.throughput(TIMES * 1.0, 7))


@pytest.mark.parametrize("jobs", [3, 3.0, np.int8(3), np.float32(3), np.array(3)])
def test_scalars_in_give_floats_out(jobs):
    result = fj.closed.throughput([1, 1], jobs)
    assert type(result) is float and result == pytest.approx(0.75)


def test_empty_batches_keep_their_shape_and_are_still_checked():
    assert fj.closed.mva(np.ones((0, 3)), 5).queue_length.shape == (0, 3)
    assert fj.closed.throughput(np.ones((4, 1, 3)), []).shape == (4, 0)
    with pytest.raises(ValueError, match="population must be"):
        fj.closed.throughput(np.ones((0, 3)), -1)


@pytest.mark.parametrize("value", [xr.DataArray([1.0, 2.0]), np.ma.array([1.0, 2.0], mask=[0, 1])])
def test_labels_and_masks_are_not_dropped(value):
    with pytest.raises(TypeError, match=r"think_time is a .*fjperf\.sweep"):
        fj.closed.throughput([1.0], 3, think_time=value)


@pytest.mark.parametrize(
    "value",
    ["3", None, 1j, True, [1, None], [True], {}, np.timedelta64(1, "s"), pd.Series([1, pd.NA])],
)
def test_what_is_not_a_number_is_named(value):
    with pytest.raises(TypeError, match=r"think_time(\[\d\])? must be a real number, got"):
        fj.closed.throughput([1.0], 3, think_time=value)


@pytest.mark.parametrize("value", [[[1], [1, 2]], 10**400, 10**30, -1e-320])
def test_ragged_and_huge_values_are_named(value):
    with pytest.raises(ValueError, match="population"):
        fj.closed.throughput([1.0], value)


@pytest.mark.parametrize("workers", [1, 2])
def test_an_invalid_value_deep_in_a_batch_is_located(workers):
    times = np.ones((100_000, 2), np.float32)
    times[99_990, 1] = -0.5
    with pytest.raises(ValueError, match=r"service_times\[99990, 1\] must be .* got -0.5"):
        fj.closed.throughput(times, 50, workers=workers)


@pytest.mark.parametrize("workers", [2, -1, 1000])
def test_workers_never_change_a_result(workers):
    rng = np.random.default_rng(0)
    model = {"service_times": rng.random((30_011, 4)), "population": rng.integers(0, 90, 30_011)}
    threaded = fj.closed.mva(**model, branches=4, workers=workers)
    assert_array_equal(threaded.queue_length, fj.closed.mva(**model, branches=4).queue_length)


@pytest.mark.parametrize(
    ("workers", "error"), [(0, ValueError), (-9999, ValueError), (1.5, TypeError)]
)
def test_bad_workers(workers, error):
    with pytest.raises(error, match="workers must be"):
        fj.closed.throughput([1.0], 3, workers=workers)


def threaded_sum(seed):
    return fj.closed.throughput(
        np.random.default_rng(seed).random((20_000, 4)), 99, workers=2
    ).sum()


def test_calls_are_safe_from_many_threads():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(threaded_sum, range(16))) == list(map(threaded_sum, range(16)))


def check_in_child(expected):
    sys.exit(int(threaded_sum(0) != expected))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_calls_are_safe_after_fork():
    child = multiprocessing.get_context("fork").Process(
        target=check_in_child, args=[threaded_sum(0)]
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


LONG_CALLS = {
    "one long model": lambda **k: fj.closed.throughput([1.0, 1.0], 10**8, branches=4, **k),
    "long tiles": lambda **k: fj.closed.gradient(np.ones((99, 2)), 10**8, branches=4, **k),
    "many tiles": lambda **k: fj.closed.throughput(
        np.ones(99), 9999, think_time=np.arange(1e6), **k
    ),
    "servers": lambda **k: fj.closed.throughput(np.ones((99, 2)), 10**5, servers=20_000, **k),
    "lattice": lambda **k: fj.closed.multiclass(np.ones((9, 1, 8)), [1000] * 3, **k),
}


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call_and_its_threads(name, workers):
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt) as stop:
        timer.start()
        LONG_CALLS[name](workers=workers)
        time.sleep(5)
    # Raised inside the driver, and not by Python once the call had ended.
    assert any(entry.name.endswith("driver.execute") for entry in stop.traceback)
    for thread in threading.enumerate():
        if thread.name == "fjperf worker":
            thread.join(5)
            assert not thread.is_alive()


def test_inputs_are_not_copied_to_their_broadcast_size():
    times, think = np.ones((1000, 1, 8), np.float32), np.arange(1000)
    network = fj.Network({"a": fj.Queue(times[..., 0]), "b": fj.Queue(think)})
    for call, outputs in [
        (lambda: fj.closed.throughput(times, 3, think_time=think, branches=[2] * 8), 1),
        (lambda: network.solve(3), 8),
    ]:
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 8e6 * outputs + 1e6


def test_a_result_too_large_for_memory_is_refused():
    axis = np.ones(10**6)
    with pytest.raises(ValueError, match=r"shape \(1000000, 1000000\) would take .* chunks"):
        fj.closed.throughput([1.0], axis, think_time=axis[:, None])


def test_a_dense_grid_of_populations_is_a_curve():
    # Solved point by point this would be 2e11 steps.
    jobs, think = np.meshgrid(np.arange(1, 200_001), np.linspace(1e5, 2e5, 10))
    network = fj.Network({"a": fj.ForkJoin(np.ones_like(think), 2)}, think_time=think)
    expected = fj.closed.throughput([1.0], jobs[0], think_time=think[:, :1], branches=2)
    assert_array_equal(network.solve(jobs).throughput, expected)


@pytest.mark.parametrize("shape", [(700,), (100, 7)])
def test_widely_mixed_populations_keep_their_places(shape):
    rng = np.random.default_rng(0)
    times, jobs = rng.random((*shape, 2)), np.round(10 ** rng.uniform(0, 4, shape))
    model = {"think_time": np.arange(shape[-1]), "branches": 2}
    queues = fj.closed.mva(times, jobs, workers=2, **model).queue_length
    for i in list(np.ndindex(shape))[::13]:
        alone = fj.closed.mva(times[i], jobs[i], think_time=i[-1], branches=2)
        assert_allclose(queues[i], alone.queue_length, rtol=1e-9)


def test_the_largest_population_is_refused_before_the_rest_are_solved():
    jobs = np.r_[np.full(9_999, 10**8), 10**9]
    with pytest.raises(ValueError, match=r"at index \[9999\]: population=1000000000"):
        fj.closed.throughput(np.random.default_rng(0).random((10_000, 2)), jobs, branches=2)
