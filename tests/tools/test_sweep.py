import functools
import pickle
import sys

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fjperf as fj

AXES = {"disks": [2, 4, 8], "population": range(1, 8), "think_time": [0.0, 1.0]}


def disk_array(disks, population, think_time):
    stations = {"cpu": fj.Queue(0.005), "array": fj.ForkJoin(0.08 / disks, branches=disks)}
    return fj.Network(stations, think_time=think_time).solve(population)


def test_axes_and_stations_are_labelled():
    data = fj.sweep(disk_array, AXES)
    assert data.utilization.dims == ("disks", "population", "think_time", "station")
    point = data.sel(disks=4, population=5, think_time=1.0)
    expected = disk_array(4, 5, 1.0)
    assert point.throughput == pytest.approx(expected.throughput)
    assert point.queue_length.sel(station="array") == pytest.approx(
        expected.stations["array"].queue_length
    )


def test_bare_arrays_intervals_mappings_and_fixed_values():
    axes = {"q": 0.99, "arrival_rate": [0.1, 0.5], "service_time": 1.0, "branches": [2, 4, 8]}
    tails = fj.sweep(fj.fanout.quantile, axes | {"policy": "fork-join"})
    assert tails["quantile"].shape == (2, 3) and tails.q == 0.99
    bounds = fj.sweep(fj.fanout.bounds, axes)
    assert ((bounds.lower <= tails["quantile"]) & (tails["quantile"] <= bounds.upper)).all()
    both = fj.sweep(
        lambda **k: {"p99": fj.fanout.quantile(**k), "band": fj.fanout.bounds(**k)}, axes
    )
    assert list(both) == ["p99", "band_lower", "band_upper"]
    assert list(fj.sweep(lambda x: 2 * x, {"x": [1, 2]})) == ["value"]


def test_classes_get_their_own_axis():
    def model(think_time):
        return fj.closed.multiclass([1.0, 0.5, 0.2], [2, 3], think_time=think_time[..., None])

    assert dict(fj.sweep(model, {"think_time": [1, 2, 3, 4]}).sizes) == {
        "think_time": 4,
        "class": 2,
        "station": 3,
    }


@pytest.mark.parametrize("options", [{}, {"chunks": 1}, {"progress": True}])
def test_a_result_is_never_broadcast_to_the_grid(options):
    with pytest.raises(ValueError, match="must use every axis"):
        fj.sweep(lambda a, b: a * 1.0, {"a": range(3), "b": [1, 2]}, **options)
    # The last axis of service_times is the stations: this would sweep nothing.
    with pytest.raises(ValueError, match="none as its axis of stations"):
        fj.sweep(fj.closed.mva, {"service_times": [1, 2], "population": 3}, **options)


@pytest.mark.parametrize(
    ("axes", "options", "error", "message"),
    [
        ({"x": [[1, 2]]}, {}, ValueError, "axis 'x' must be a list of values"),
        ({"x": [[1], [1, 2]]}, {}, ValueError, "axis 'x' must be a list of values"),
        ({"x": np.ma.array([1])}, {}, TypeError, "mask would be lost"),
        ([1, 2], {}, TypeError, "axes must map"),
        ({"x": [1]}, {"chunks": {"y": 1}}, ValueError, "chunks names 'y'"),
        ({"x": [1]}, {"chunks": 0}, ValueError, "chunks must be a whole number"),
        ({"x": range(2000), "y": range(2000)}, {"chunks": 1}, ValueError, "4,000,000 chunks"),
    ],
)
def test_bad_axes_are_named(axes, options, error, message):
    with pytest.raises(error, match=message):
        fj.sweep(lambda x, y=0: x + y, axes, **options)


@pytest.mark.parametrize("options", [{}, {"chunks": 2}, {"progress": True}])
def test_an_empty_axis(options):
    assert fj.sweep(disk_array, AXES | {"disks": []}, **options).utilization.shape == (0, 7, 2, 2)


@pytest.mark.parametrize("chunks", [2, "auto", {"population": 3}])
def test_chunks_are_lazy_and_give_the_same_dataset(chunks):
    sizes = []

    def model(**axes):
        sizes.append(np.broadcast(*axes.values()).size)
        return disk_array(**axes)

    lazy = fj.sweep(model, AXES, chunks=chunks)
    assert sizes == [8] and lazy.throughput.chunks
    xr.testing.assert_allclose(lazy.compute(), fj.sweep(disk_array, AXES), rtol=1e-13)
    assert sum(sizes) == 8 + 42  # every field comes from one call per chunk


def test_many_chunks_on_each_axis_give_no_warning():
    values = np.arange(24)
    lazy = fj.sweep(lambda a, b: a - b, {"a": values, "b": values}, chunks=2)
    np.testing.assert_array_equal(lazy.value, np.subtract.outer(values, values))


def test_an_error_in_a_chunk_says_which():
    lazy = fj.sweep(disk_array, AXES | {"disks": [2, 4, 2.5]}, chunks={"disks": 2})
    with pytest.raises(ValueError, match=r"starts at disks=2\.5"):
        lazy.compute()


def test_a_cluster_of_processes_writes_zarr(tmp_path):
    from dask.distributed import Client, LocalCluster

    model = pickle.loads(pickle.dumps(fj.load("examples/disk-array.toml")))
    axes = {"population": np.arange(1, 41), "think_time": np.linspace(0, 2, 30)}
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(processes=True, **settings) as cluster, Client(cluster) as client:
        fj.sweep(model.solve, axes, chunks=10).to_zarr(tmp_path / "grid.zarr", consolidated=False)
        assert any(client.run(lambda: "fjperf._core.closed_mva" in sys.modules).values())
    stored = xr.open_zarr(tmp_path / "grid.zarr", consolidated=False)
    assert list(stored.station.values) == ["cpu", "array"]
    assert_allclose(stored.utilization, fj.sweep(model.solve, axes).utilization, rtol=1e-13)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_on_a_terminal_only(terminal, capsys, monkeypatch):
    import tqdm.auto

    def at_once(**options):
        return tqdm.tqdm(**options | {"delay": 0})

    monkeypatch.setattr(tqdm.auto, "tqdm", at_once)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    xr.testing.assert_allclose(
        fj.sweep(disk_array, AXES, progress=True), fj.sweep(disk_array, AXES)
    )
    assert ("sweeping" in capsys.readouterr().err) == terminal


def test_simulations_sweep_too():
    model = functools.partial(fj.fanout.simulate, service_time=1.0, branches=2, rng=0)
    data = fj.sweep(model, {"arrival_rate": [0.3, 1.5]})
    assert_array_equal(data.overloaded, [False, True])
    assert data.mean_value[0] == pytest.approx((12 - 0.3) / 8 / 0.7, rel=0.01)


@pytest.mark.parametrize(
    ("missing", "call"),
    [
        ("xarray", lambda: fj.sweep(disk_array, AXES)),
        ("dask.array", lambda: fj.sweep(disk_array, AXES, chunks=2)),
        ("matplotlib.pyplot", lambda: fj.plot.tail([[1.0]])),
    ],
)
def test_a_missing_extra_gives_the_install_command(missing, call, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[(sweep|dask|plot)\]"'):
        call()


@pytest.mark.parametrize("options", [{"chunks": 2}, {"progress": True}])
def test_every_block_must_have_the_same_fields_and_types(options):
    with pytest.raises(ValueError, match="for only part of the grid"):
        fj.sweep(lambda x: {f"from_{x[0]}": x}, {"x": range(4)}, **options).compute()
    with pytest.raises(ValueError, match="use one type"):
        fj.sweep(lambda x: x / 2 if x[0] else x, {"x": range(4)}, **options).compute()


def test_fixed_arguments_of_any_kind():
    program = fj.spmd.Program(cpu_parallel=1)
    data = fj.sweep(fj.spmd.speedup, {"program": program, "processors": [1, 4], "io": "bus"})
    assert_allclose(data.speedup, [1, 4])
