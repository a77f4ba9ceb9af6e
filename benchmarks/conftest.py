"""The `race` fixture: time fjperf and its peers side by side.

    @pytest.mark.floors(numpy=10, numba=2.5)
    def test_something(race):
        race(fjperf=lambda: ..., numpy=lambda: ..., numba=lambda: ...)

The test runs once per contender. A target of "at most three times as long" is a floor of 1/3.
A peer that is not installed is skipped: import it inside its callable.
"""

import pytest


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("floors"):
        metafunc.parametrize("contender", ["fjperf", *marker.kwargs])


@pytest.fixture
def race(request, benchmark, contender):
    def run(**contenders):
        function = contenders[contender]
        try:
            function()  # compiles a peer and warms the caches
        except ModuleNotFoundError as error:
            pytest.skip(str(error))
        family = request.path.stem.removeprefix("bench_")
        name, _, variant = request.node.name.removeprefix("test_").partition("[")
        variant = " ".join(part for part in variant[:-1].split("-") if part != contender)
        benchmark.group = f"{family}: {name.replace('_', ' ')} {variant}".strip()
        floors = request.node.get_closest_marker("floors").kwargs
        benchmark.extra_info.update(contender=contender, floor=floors.get(contender))
        benchmark(function)

    return run
