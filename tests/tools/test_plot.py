import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fjperf as fj

NETWORK = fj.Network({"cpu": fj.Queue(0.5), "array": fj.ForkJoin(1.0, 4)}, think_time=5)
PROGRAM = fj.spmd.Program(cpu_parallel=100, comm_transfer=1, contention=1, io_transfer=10)


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), dpi=20)


def band(ax, x):
    corners = ax.collections[0].get_paths()[0].vertices
    heights = corners[corners[:, 0] == x, 1]
    return heights.min(), heights.max()


@pytest.mark.parametrize("field", ["throughput", "response_time"])
def test_a_curve_and_its_bounds(ax, field):
    assert getattr(fj.plot, field)(NETWORK, [9, 1, 5], label="_$a^$", ax=ax) is ax
    assert_allclose(ax.lines[0].get_ydata(), getattr(NETWORK.solve([1, 5, 9]), field))
    bounds = getattr(NETWORK.bounds(5), field)
    assert_allclose(band(ax, 5), [bounds.lower, bounds.upper])
    assert len(ax.get_legend().texts) == 1


def test_latency_marks_where_the_target_is_met(ax):
    fj.plot.latency(
        arrival_rate=np.linspace(0, 1.2, 13), service_time=1, branches=1, target=4, ax=ax
    )
    curve, target, mark = ax.lines
    assert curve.get_ydata()[5] == pytest.approx(2) and np.isinf(curve.get_ydata()[-1])
    assert_array_equal(target.get_ydata(), 4)
    assert_allclose(mark.get_xydata(), [[0.75, 4]])


def test_latency_with_a_target_that_cannot_be_met(ax):
    fj.plot.latency(arrival_rate=[0.1, 0.5], q=0.99, service_time=1, branches=4, target=1, ax=ax)
    assert len(ax.lines) == 2 and ax.get_ylim()[1] > ax.lines[0].get_ydata()[0]


def test_the_star_is_on_the_best_machine(ax):
    fj.plot.speedup(PROGRAM, range(1, 33), range(1, 17), budget=20, ax=ax)
    best = fj.spmd.best(PROGRAM, 32, 16, budget=20)
    assert_array_equal(ax.lines[0].get_xydata(), [[best.processors, best.io_nodes]])


def test_the_stability_region_shows_where_lin_is_wrong(ax):
    fj.plot.stability(
        mappers=[3, 4, 9], reducers=[4], arrival_rate=3.5, map_time=1, reduce_time=1, ax=ax
    )
    assert_array_equal(ax.collections[0].get_array(), [[2, 1, 0]])


@pytest.mark.parametrize("levels", [None, [0, 1, 1]])
def test_a_tail_lies_between_its_bounds(ax, levels):
    P = [[0.2, 0.2, 0.6], [0.8, 0.1, 0.1], [0.2, 0.4, 0.4]]
    fj.plot.tail(P, levels=levels, ax=ax)
    lower, upper = band(ax, 1)
    assert lower < ax.lines[0].get_ydata()[1] == pytest.approx(1 - fj.markov.stationary(P)[0])
    assert ax.lines[0].get_ydata()[1] < upper


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda ax: fj.plot.throughput(NETWORK, [], ax=ax), "population must be a list"),
        (
            lambda ax: fj.plot.throughput(fj.Network({"a": fj.Queue([1, 2])}), [1, 2], ax=ax),
            "one at a time",
        ),
        (lambda ax: fj.plot.speedup(PROGRAM, [4], [4], budget=3, ax=ax), "no machine"),
        (lambda ax: fj.plot.tail([[0.5, 0.4], [0, 1]], ax=ax), "row 0"),
    ],
)
def test_bad_input_draws_nothing(ax, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(ax)
    assert not ax.has_data()


def test_a_pipeline_with_no_verdict_is_left_blank(ax):
    system = {"arrival_rate": 99, "map_time": 1, "reduce_time": 1, "reduce_scv": 2}
    with pytest.warns(UserWarning, match="No artists"):
        fj.plot.stability(mappers=[5, 9], reducers=[5], undefined="nan", ax=ax, **system)
    assert ax.collections[0].get_array().mask.all()
