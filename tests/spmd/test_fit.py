import pickle
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fjperf import spmd
from reference_cases import cases

AMDAHL = ["cpu_parallel", "cpu_serial"]
PROCESSORS, NODES = 2 ** np.arange(9)[:, None], 2 ** np.arange(4)
TRUTH = spmd.Program(
    cpu_parallel=100,
    cpu_serial=0.5,
    comm_transfer=0.2,
    contention=0.7,
    dimension=2,
    io_startup=0.05,
    io_transfer=20,
    barrier_weight=0.3,
)
(RAY_TRACER,) = cases("spmd", "fit")
RUNS = [RAY_TRACER["input"][name] for name in ("p", "d", "time")]


@pytest.mark.parametrize("io", ["sync", "bus", "cluster"])
def test_the_ray_tracer(io):
    found, expected = spmd.fit(*RUNS, io=io, free=AMDAHL), RAY_TRACER["expected"]
    values = [found.program.cpu_parallel, found.program.cpu_serial, found.rms]
    assert_allclose(values, [expected[k] for k in ("cpu_par", "cpu_ser", "rms")], rtol=1e-6)


def test_standard_errors_match_scipys():
    from scipy.optimize import curve_fit

    def log_time(processors, parallel, serial):
        return np.log(serial + parallel / processors)

    covariance = curve_fit(log_time, np.array(RUNS[0], float), np.log(RUNS[2]), (0.04, 0.003))[1]
    errors = spmd.fit(*RUNS, free=AMDAHL).standard_errors
    assert_allclose([errors[name] for name in AMDAHL], np.sqrt(np.diag(covariance)), rtol=1e-5)


def test_a_number_that_is_not_needed_ends_at_zero():
    times = (0.05 + 1 / PROCESSORS) * np.where(PROCESSORS > 1, 1, 1.1)
    found = spmd.fit(PROCESSORS, 1, times, free=[*AMDAHL, "comm_startup"])
    assert found.program.comm_startup == 0


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("io", ["sync", "bus", "cluster"])
def test_exact_times_give_back_the_program(io, scale):
    free = [*AMDAHL, "comm_transfer", "io_startup", "io_transfer"]
    times = scale * spmd.cycle_time(TRUTH, PROCESSORS, NODES, io=io)
    start = replace(TRUTH, **dict.fromkeys(free, 0))
    found = spmd.fit(PROCESSORS, NODES, times, io=io, free=free, start=start)
    for name in free:
        assert_allclose(getattr(found.program, name), scale * getattr(TRUTH, name), rtol=1e-6)
    assert found.rms < 1e-9


def test_the_shape_of_a_program_can_be_fitted():
    times = spmd.cycle_time(TRUTH, PROCESSORS, NODES)
    wrong = {"contention": 0, "dimension": np.inf, "barrier_weight": None, "cpu_parallel": 1}
    found = spmd.fit(PROCESSORS, NODES, times, free=wrong, start=replace(TRUTH, **wrong))
    for name in wrong:
        assert_allclose(getattr(found.program, name), getattr(TRUTH, name), rtol=1e-6)


@pytest.mark.parametrize(
    ("runs", "free", "message"),
    [
        ((PROCESSORS, NODES), ["cpu_serial", "io_startup"], "tell cpu_serial and io_startup apart"),
        ((PROCESSORS[1:], NODES), ["cpu_serial", "comm_startup"], "cpu_serial and comm_startup ap"),
        ((PROCESSORS, 2), ["io_startup", "io_transfer"], "tell io_startup and io_transfer apart"),
        ((PROCESSORS, 1), ["comm_startup", "comm_transfer"], "comm_startup and comm_transfer ap"),
        ((PROCESSORS, 1), ["contention"], "cannot determine contention"),
        ((1, NODES), ["comm_startup"], "cannot determine comm_startup"),
    ],
)
def test_numbers_that_the_runs_cannot_tell_apart(runs, free, message):
    times = spmd.cycle_time(TRUTH, *runs)
    with pytest.raises(ValueError, match=message):
        spmd.fit(*runs, times, free=["cpu_parallel", *free])


def test_no_run_to_spare():
    found = spmd.fit([1, 4], 1, [10, 4], free=AMDAHL)
    assert_allclose([found.program.cpu_parallel, found.program.cpu_serial], [8, 2])
    assert found.standard_errors == dict.fromkeys(AMDAHL, np.inf)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"times": [3, 0, 1]}, r"times\[1\] must be"),
        ({"times": [3, 2]}, "shapes do not fit"),
        ({"processors": [[1], [2], [4]]}, "one entry per run"),
        ({"processors": [2], "times": [3]}, "too few"),
        ({"free": ["bursts"]}, "each name in free must be one of"),
        ({"free": []}, "at least one"),
        ({"free": AMDAHL * 2}, "only once"),
        ({"start": spmd.Program(cpu_parallel=[1, 2])}, "cpu_parallel of start"),
        ({"start": spmd.Program(cpu_parallel=1, group_size=2)}, "cannot fill one group"),
        ({"free": ["comm_startup"]}, "takes no time"),
    ],
)
def test_bad_input(change, message):
    good = {"processors": [1, 2, 4], "io_nodes": 1, "times": [3, 2, 1.4], "free": AMDAHL}
    with pytest.raises(ValueError, match=message):
        spmd.fit(**good | change)


def test_a_fit_prints_and_pickles():
    found = spmd.fit(*RUNS, free=AMDAHL)
    copy = pickle.loads(pickle.dumps(found))
    assert copy.program == found.program
    assert repr(copy).splitlines()[1].split() == ["parameter", "value", "standard_error"]


def test_the_example():
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "ray_tracer.py")
    assert_allclose(example["found"].rms, RAY_TRACER["expected"]["rms"], rtol=1e-6)
