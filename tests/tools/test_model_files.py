import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fjperf as fj

CLOSED = 'family = "closed"\npopulation = 5\n[stations.cpu]\nservice_time = 0.5\n'
FANOUT = 'family = "fanout"\narrival_rate = 0.5\nservice_time = 1\nbranches = 8\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "model.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return fj.load(path)

    return load


def test_each_swept_key_has_its_own_axis(load):
    model = load("""
        family = "closed"
        think_time = 1.0
        [stations.cpu]
        service_time = 0.005
        [stations.array]
        service_time = 0.01
        branches = 8
        [sweep]
        population = [1, 10, 50, 100, 200]
        stations.cpu.service_time = { start = 0.002, stop = 0.008, count = 4 }
    """)
    stations = {"cpu": fj.Queue([0.002, 0.004, 0.006, 0.008]), "array": fj.ForkJoin(0.01, 8)}
    expected = fj.Network(stations, think_time=1).solve(np.c_[[1, 10, 50, 100, 200]])
    assert_allclose(model.solve().queue_length, expected.queue_length)
    assert_allclose(model.solve(population=50).throughput, expected.throughput[2])
    assert_allclose(model.solve(population=[1, 10, 50, 100]).throughput, expected.throughput[:4].T)
    assert_allclose(model.network.solve(50).throughput, expected.throughput[[2]])
    assert fj.sweep(model.bounds, model.axes).throughput_lower.dims == tuple(model.axes)
    with pytest.raises(TypeError, match="'users' is not a top-level or swept key"):
        model.solve(users=3)


def test_every_kind_of_station_and_routing(load):
    model = load("""
        format = 1
        family = "closed"
        population = 7
        method = "varki"
        [stations]
        pool = { service_time = 1, servers = 3 }
        link = { service_time = 2, kind = "delay" }
        mirror = { service_time = [0.5, 0.25] }
        "disk 1.0" = { service_time = 1, branches = 4, width = { 1 = 0.5, 4 = 0.5 } }
        [routing]
        think = { pool = 1 }
        pool = { link = 0.5, think = 0.5 }
        link = { mirror = 1 }
        mirror = { "disk 1.0" = 1 }
        "disk 1.0" = { pool = 1 }
    """)
    stations = {
        "pool": fj.Queue(1, servers=3, visits=2),
        "link": fj.Delay(2),
        "mirror": fj.ForkJoin(fj.Unequal([0.5, 0.25])),
        "disk 1.0": fj.ForkJoin(1, 4, width={1: 0.5, 4: 0.5}),
    }
    assert_allclose(
        model.solve().queue_length, fj.Network(stations).solve(7, method="varki").queue_length
    )


def test_the_other_families(load):
    answers = load(FANOUT + "deadline = 20\ntarget = 30\n[sweep]\nq = [0.9, 0.99]").solve()
    system = {"service_time": 1, "branches": 8}
    assert_array_equal(
        answers.response_time, [fj.fanout.response_time(arrival_rate=0.5, **system)] * 2
    )
    assert_array_equal(
        answers.quantile, fj.fanout.quantile(q=[0.9, 0.99], arrival_rate=0.5, **system)
    )
    assert_array_equal(
        answers.max_arrival_rate, fj.fanout.max_arrival_rate(q=[0.9, 0.99], target=30, **system)
    )
    pipeline = 'family = "mapreduce"\nmappers = 1\nreducers = 1\nmap_time = 1\nreduce_time = 1\n'
    assert load(pipeline).solve().capacity == pytest.approx(2 / 3)
    assert_array_equal(
        load(pipeline + "sweep.arrival_rate = [0.6, 0.7]").solve().is_stable, [True, False]
    )
    large = pipeline.replace("ers = 1", "ers = 1000") + "arrival_rate = 800\n"
    with pytest.raises(ValueError, match="set waits = false"):
        load(large).solve()
    assert load(large + "waits = false").solve().is_stable
    amdahl = load('family = "spmd"\ncpu_parallel = 9\ncpu_serial = 1\nprocessors = 9').solve()
    assert (amdahl.speedup, amdahl.cycle_time) == pytest.approx((5, 2))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("{ start = 1, stop = 4 }", [1, 2, 3, 4]),
        ("{ start = 0.1, stop = 0.3, step = 0.1 }", [0.1, 0.2, 0.3]),
        ("{ start = 0.3, stop = 0, step = -0.1 }", [0.3, 0.2, 0.1, 0.0]),
        ("{ start = 0.1, stop = 0.7, count = 4 }", [0.1, 0.3, 0.5, 0.7]),
        ("{ start = 10, stop = 1, step = -4 }", [10, 6, 2]),
        ('{ start = 1, stop = 64, count = 4, scale = "log" }', [1, 4, 16, 64]),
    ],
)
def test_ranges_include_their_ends(load, written, values):
    axis = load(f"{CLOSED}[sweep]\nthink_time = {written}").axes["think_time"]
    assert_array_equal(axis, values)
    assert axis.dtype.kind == np.array(values).dtype.kind


def test_a_file_saved_on_windows(load):
    assert load(
        CLOSED.replace("\n", "\r\n").encode("utf-8-sig")
    ).solve().throughput == pytest.approx(2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLOSED + "servce_time = 1",
            "unknown key stations.cpu.servce_time; did you mean service_time",
        ),
        (CLOSED + "think_time = 1", "unknown key stations.cpu.think_time"),
        (CLOSED + 'servers = "2"', "stations.cpu.servers must be a number, got '2'"),
        (CLOSED + "servers = true", "stations.cpu.servers must be a number, got True"),
        (CLOSED + "servers = [1, 2]", r"stations.cpu.servers must be .* go under \[sweep\]"),
        (CLOSED + "servers = -1", "stations.cpu: servers must be a whole number"),
        (
            CLOSED + "servers = 2\nbranches = 2",
            "stations.cpu: a fork-join station does not take servers",
        ),
        (
            CLOSED + "branches = 2\nwidth = { one = 1 }",
            "each key of stations.cpu.width must be a width",
        ),
        (CLOSED + "[stations.disk]", "stations.disk: the key service_time is missing"),
        (
            CLOSED + "[sweep]\npopulaton = [1]",
            "unknown key sweep.populaton; did you mean population",
        ),
        (
            CLOSED + "[sweep]\nstations.gpu.visits = [1]",
            "sweep.stations.gpu.visits names no station",
        ),
        (CLOSED + "[sweep]\npopulation = []", "sweep.population must be a list of numbers"),
        (CLOSED + '[sweep]\nmethod = ["varki"]', "sweep.method is not a number"),
        (
            CLOSED + "[sweep]\npopulation = { start = 1, stop = 1e12, step = 1 }",
            "under 1e\\+07 steps",
        ),
        (
            CLOSED + "[sweep]\npopulation = { start = 1, stop = 2, count = 3 }",
            r"population\[1\] must be a whole",
        ),
        (CLOSED.replace("population = 5", ""), "the key population is missing"),
        (CLOSED.replace("closed", "open"), "family must be one of"),
        ("format = 2\n" + CLOSED, "format is 2, but this version of fjperf reads 1"),
        ("", "the key family is missing"),
        ("family = closed", "line 1"),
        ("a = " + "[" * 5000, "nested"),
        (CLOSED.encode("utf-16"), "not UTF-8"),
        (FANOUT + 'placement = "least-work"', "no formula holds for placement 'least-work'"),
    ],
)
def test_errors_name_the_file_and_the_key(load, text, message):
    with pytest.raises(ValueError, match=rf"model\.toml: .*{message}"):
        load(text).solve()
