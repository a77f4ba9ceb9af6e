import numpy as np
import pytest

from fjperf import mapreduce
from reference import mapreduce as reference

SYSTEMS = reference.random_systems(100_000)


def without_arrivals(systems):
    return {name: values for name, values in systems.items() if name != "arrival_rate"}


@pytest.mark.floors(scipy_find_root=10)
def test_effective_rate_of_100000_systems(race):
    race(
        fjperf=lambda: mapreduce.effective_rate(**SYSTEMS),
        scipy_find_root=lambda: reference.effective_rate(**SYSTEMS, solve=reference.find_root),
    )


@pytest.mark.floors(numpy=5)
def test_effective_rate_by_bisection(race):
    race(
        fjperf=lambda: mapreduce.effective_rate(**SYSTEMS, method="bisect"),
        numpy=lambda: reference.effective_rate(**SYSTEMS),
    )


@pytest.mark.floors(numpy=10)
def test_capacity_of_100000_systems(race):
    pipelines = without_arrivals(SYSTEMS)
    race(
        fjperf=lambda: mapreduce.capacity(**pipelines),
        numpy=lambda: reference.capacity(**pipelines),
    )


@pytest.mark.floors(numpy=None)
@pytest.mark.parametrize("most", [8, 10_000])
def test_capacity_with_stages_of_up_to(race, most):
    pipelines = without_arrivals(reference.random_systems(20_000, most))
    race(
        fjperf=lambda: mapreduce.capacity(**pipelines),
        numpy=lambda: reference.capacity(**pipelines),
    )


@pytest.mark.floors(numpy=None)
def test_capacity_of_a_grid(race):
    counts = np.arange(1, 301)
    grid = {"mappers": counts[:, None], "map_time": 1.0, "reducers": counts, "reduce_time": 1.3}
    race(
        fjperf=lambda: mapreduce.capacity(**grid),
        numpy=lambda: reference.capacity(**grid, buffer=0),
    )


@pytest.mark.floors(numpy=None)
def test_capacity_of_one_system(race):
    pipeline = {"mappers": 40, "map_time": 1.0, "reducers": 30, "reduce_time": 0.7, "buffer": 5}
    race(
        fjperf=lambda: mapreduce.capacity(**pipeline),
        numpy=lambda: reference.capacity(**pipeline),
    )
