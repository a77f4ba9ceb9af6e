import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fjperf as fj
from closed_models import arguments_of, models
from reference import closed as reference
from reference_cases import cases

FAMILIES = ["gsb", "gb", "pb", "bjb", "aba"]
FIELDS = ["throughput", "response_time", "queue_length"]


def ends(interval):
    return np.array([interval.lower, interval.upper])


@pytest.mark.parametrize("case", cases("closed", "bounds"))
def test_reference_values(case):
    given, expected, model = case["input"], case["expected"], arguments_of(case)
    families, queues = reference.bound_families(
        given["N"], given["Z"], np.c_[given["D"]], np.c_[given["h"]]
    )
    if "Qgeo" in expected:
        assert_allclose(np.array(queues)[..., 0], expected["Qgeo"], rtol=case["rtol"])
    for family in set(FAMILIES) & set(expected):
        assert_allclose(np.ravel(families[family]), expected[family], rtol=case["rtol"])
        lower, upper = ends(fj.closed.bounds(**model, method=family).throughput)
        assert lower == pytest.approx(expected[family][0], rel=case["rtol"], abs=0)
        # With forks the cases bound Varki's recursion from above, and not the real network.
        if max(model["width"]) == 1:
            assert upper == pytest.approx(expected[family][1], rel=case["rtol"], abs=0)
    if set(FAMILIES) <= set(expected):
        lower, upper = np.array([expected[family] for family in FAMILIES]).T
        mean = 2 / (1 / lower.max() + 1 / upper.min())
        geometric = fj.closed.throughput(**model, method="geometric")
        assert geometric == pytest.approx(mean, rel=case["rtol"], abs=0)


def test_inputs_that_other_tools_get_wrong():
    times = [0.1, 0.1, 0.09, 0.08]
    lower, upper = ends(fj.closed.bounds(times, 400, method="pb").throughput)
    assert 9.9 < lower <= fj.closed.throughput(times, 400) <= upper < 10.01
    lower, upper = ends(fj.closed.bounds([1, 2, 3], 10, think_time=5).response_time)
    assert 24 < lower <= 25.56 <= upper < 29


@pytest.mark.parametrize("count", [1, 7, 33, 100])
def test_full_and_partial_tiles_match_numpy(count):
    rng = np.random.default_rng(count)
    times, think = rng.uniform(0, 1, (count, 6)), rng.uniform(0, 20, count)
    bounds = fj.closed.bounds(times, 17, think_time=think)
    x0, x1, r0, r1, q0, q1 = reference.bounds(17, think, times, 1.0)
    assert_allclose(ends(bounds.throughput), [x0, x1], rtol=1e-12)
    assert_allclose(ends(bounds.response_time), [r0, r1], rtol=1e-11)
    # The kernel also knows that a station holds at least its utilization.
    assert (bounds.queue_length.lower >= q0 - 1e-11).all()
    assert (bounds.queue_length.upper <= q1 + 1e-11).all()


@given(models(forks=False), st.sampled_from([1, 1, 10**4, 10**12]), st.booleans())
def test_bounds_enclose_exact_mva_even_after_rounding(model, crowd, grouped):
    model["population"] *= crowd
    if grouped:  # a fork of width 1 is a group of plain queues, for which MVA is exact too
        model["branches"] = np.where(model["servers"] == 1, 3, 1)
    solution, best = fj.closed.mva(**model), fj.closed.bounds(**model)
    for method in ["best", *FAMILIES]:
        bounds = fj.closed.bounds(**model, method=method)
        for name in FIELDS:
            lower, upper = ends(getattr(bounds, name))
            # The solver's own queue lengths are good to 2e-13.
            truth, slack = getattr(solution, name), 0 if name == "throughput" else 3e-13
            assert np.all(lower <= truth * (1 + slack)), (method, name)
            assert np.all(truth * (1 - slack) <= upper), (method, name)
        assert bounds.throughput.lower * (1 - 1e-13) <= best.throughput.lower
        assert bounds.throughput.upper * (1 + 1e-13) >= best.throughput.upper


@given(models())
def test_bounds_with_forks_are_ordered_and_enclose_varki(model):
    bounds = fj.closed.bounds(**model)
    for name in FIELDS:
        lower, upper = ends(getattr(bounds, name))
        assert np.all((lower >= 0) & (lower <= upper) & np.isfinite(upper))
    varki = fj.closed.throughput(**model, method="varki")
    assert bounds.throughput.lower <= varki <= bounds.throughput.upper
    assert fj.closed.throughput(**model, method="geometric") == pytest.approx(varki, rel=0.3)


def test_a_batch_may_mix_every_kind_of_network():
    kinds = [{}, {"branches": 4}, {"branches": 4, "width": 2}, {"servers": 3}]
    columns = {
        name: np.c_[[kind.get(name, 1) for kind in kinds]] for name in ("branches", "servers")
    }
    batch = fj.closed.bounds([1.0, 0.7], [9, 0, 5, 30], width=[[1], [4], [2], [1]], **columns)
    for k, (jobs, kind) in enumerate(zip([9, 0, 5, 30], kinds, strict=True)):
        alone = fj.closed.bounds([1.0, 0.7], jobs, **kind)
        for name in FIELDS:
            assert_allclose(
                ends(getattr(batch, name))[:, k], ends(getattr(alone, name)), rtol=1e-12
            )
