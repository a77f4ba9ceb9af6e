"""waits against a truncated chain and textbook queues; waits and capacity against simulation."""

import heapq
from collections import deque

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import spsolve

from fjperf import mapreduce
from reference import mapreduce as reference
from reference_cases import cases

NAMES = ["map_queue", "blocked", "reduce_buffer"]
ONES = {"mappers": 1, "map_time": 1.0, "reducers": 1, "reduce_time": 1.0}


def three(found):
    return np.array([getattr(found, name) for name in NAMES])


def truncated_chain(arrival_rate, mappers, map_time, reducers, reduce_time, buffer, levels=250):
    phases = mappers + reducers + buffer + 1
    state = np.arange(levels * phases)
    unmapped, mapped = np.divmod(state, phases)
    blocked = np.maximum(mapped - reducers - buffer, 0)
    mapping, reducing = np.minimum(unmapped, mappers - blocked), np.minimum(mapped, reducers)
    rates = np.concatenate(
        [arrival_rate * (unmapped < levels - 1), mapping / map_time, reducing / reduce_time]
    )
    targets = np.concatenate([state + phases, state - phases + 1, state - 1]) % state.size
    flows = sparse.csc_array((rates, (targets, np.tile(state, 3))))
    balance = sparse.csc_array(flows - sparse.diags(flows.sum(axis=0)))
    weights = np.append(1, spsolve(balance[1:, 1:], -balance[1:, [0]].toarray().ravel()))
    waiting = np.array([unmapped - mapping, blocked, mapped - blocked - reducing])
    return waiting @ weights / weights.sum() / arrival_rate


def simulate(arrival_rate, mappers, map_time, reducers, reduce_time, buffer, jobs=60_000):
    """The three mean waits and the throughput, from events."""
    rng = np.random.default_rng(0)
    draws = iter(rng.exponential(size=2 * jobs).tolist())
    arrivals = np.cumsum(rng.exponential(1 / arrival_rate, jobs)).tolist()
    events, totals = [(arrivals.pop(0), "arrive")], [0.0, 0.0, 0.0]
    arrivals.reverse()
    lines = queue, blocked, waiting = deque(), deque(), deque()
    while events:
        now, kind = heapq.heappop(events)
        if kind == "arrive":
            queue.append(now)
            if arrivals:
                heapq.heappush(events, (arrivals.pop(), "arrive"))
        elif kind == "mapped":
            blocked.append(now)
        else:
            reducers += 1
        if blocked and len(waiting) < buffer + reducers:
            totals[1] += now - blocked.popleft()
            waiting.append(now)
            mappers += 1
        if waiting and reducers:
            totals[2] += now - waiting.popleft()
            reducers -= 1
            heapq.heappush(events, (now + reduce_time * next(draws), "reduced"))
        if queue and mappers:
            totals[0] += now - queue.popleft()
            mappers -= 1
            heapq.heappush(events, (now + map_time * next(draws), "mapped"))
    assert not any(lines)
    return np.array(totals) / jobs, jobs / now


def erlang_wait(arrival_rate, servers, time):
    load = arrival_rate * time
    loss = reference.erlang(servers, load)
    return loss / (1 - (1 - loss) * load / servers) * time / (servers - load)


@pytest.mark.parametrize(("kind", "method"), [("waits_exact", "exact"), ("waits_model", "lin")])
def test_reference_values(kind, method, arguments):
    for case in cases("mapreduce", kind):
        system = arguments(case)
        found = mapreduce.waits(**system, method=method)
        expected = [case["expected"][name] for name in NAMES]
        assert_allclose(three(found), expected, rtol=1e-12)
        service = system["map_time"] + system["reduce_time"]
        assert_allclose(found.response_time, sum(expected) + service, rtol=1e-12)


@settings(max_examples=25)
@given(
    st.integers(1, 9), st.floats(0.1, 10), st.integers(1, 9), st.integers(0, 6), st.floats(0.1, 0.8)
)
def test_against_a_truncated_chain(mappers, map_time, reducers, buffer, load):
    system = ONES | {"mappers": mappers, "map_time": map_time, "reducers": reducers}
    system["buffer"] = buffer
    system["arrival_rate"] = load * mapreduce.capacity(**system)
    found = three(mapreduce.waits(**system))
    assert_allclose(found, truncated_chain(**system), rtol=1e-8, atol=1e-12)


def test_waits_and_capacity_against_simulation():
    pipeline = {"mappers": 3, "map_time": 1.0, "reducers": 2, "reduce_time": 0.8, "buffer": 1}
    simulated = simulate(1.3, **pipeline)[0]
    assert_allclose(three(mapreduce.waits(arrival_rate=1.3, **pipeline)), simulated, rtol=0.08)
    # The paper's test passes this rate, but the pipeline delivers only its exact capacity.
    rate = 0.999 * mapreduce.capacity(**pipeline, method="lin")
    throughput = simulate(rate, **pipeline)[1]
    assert_allclose(throughput, mapreduce.capacity(**pipeline), rtol=0.01)
    assert throughput < 0.92 * rate


@pytest.mark.parametrize("method", ["exact", "lin"])
@pytest.mark.parametrize("buffer", [150, 10**6, 10**15])
def test_a_large_buffer_leaves_two_queues_in_tandem(buffer, method):
    found = mapreduce.waits(
        arrival_rate=4, mappers=5, map_time=1, reducers=10, reduce_time=2, buffer=buffer,
        method=method,
    )  # fmt: skip
    expected = [erlang_wait(4, 5, 1), 0, erlang_wait(4, 10, 2)]
    assert_allclose(three(found), expected, rtol=1e-11, atol=1e-13)


def test_a_stage_that_takes_no_time_leaves_one_queue():
    found = mapreduce.waits(arrival_rate=3, mappers=2, map_time=1e-90, reducers=4, reduce_time=1)
    assert_allclose(three(found).sum(), erlang_wait(3, 4, 1), rtol=1e-12)
    found = mapreduce.waits(arrival_rate=3, mappers=4, map_time=1, reducers=1, reduce_time=1e-14)
    assert_allclose(found.map_queue, erlang_wait(3, 4, 1), rtol=1e-12)


def test_a_chain_that_is_almost_never_empty():
    found = mapreduce.waits(
        arrival_rate=740, mappers=1, map_time=1e-14, reducers=760, reduce_time=1
    )
    assert_allclose(three(found).sum(), erlang_wait(740, 760, 1), rtol=1e-9)


def test_the_queue_diverges_at_the_capacity():
    pipeline = {"mappers": 3, "map_time": 1.0, "reducers": 4, "reduce_time": 1.5, "buffer": 2}
    gaps = np.array([1e-5, 1e-7, 1e-9, 1e-15, 2e-16, 0, -1])
    found = mapreduce.waits(arrival_rate=(1 - gaps) * mapreduce.capacity(**pipeline), **pipeline)
    assert_allclose(found.map_queue[:3] * gaps[:3], found.map_queue[1] * gaps[1], rtol=1e-4)
    assert (found.map_queue[3:] > 1e13).all()
    assert_array_equal(three(found)[:, 5:], np.inf)
    assert_array_equal(found.response_time[5:], np.inf)


@pytest.mark.parametrize("method", ["exact", "lin"])
def test_no_arrivals_no_waits(method):
    found = mapreduce.waits(arrival_rate=0, **ONES, buffer=[0, 3], method=method)
    assert_array_equal(three(found), 0)
    assert_array_equal(found.response_time, 2)


def test_a_batch_matches_single_calls_and_the_verdicts():
    systems = reference.random_systems(150, most=8)
    exact = mapreduce.waits(**systems, workers=2)
    singles = [mapreduce.waits(**{k: v[i] for k, v in systems.items()}) for i in range(150)]
    assert_allclose(three(exact).T, [three(one) for one in singles], rtol=1e-13)
    assert_array_equal(np.isfinite(exact.response_time), mapreduce.is_stable(**systems))
    lin = mapreduce.waits(**systems, method="lin")
    assert_array_equal(np.isfinite(lin.response_time), mapreduce.is_stable(**systems, method="lin"))


def test_points_with_no_answer():
    large = ONES | {"arrival_rate": [0.5, 950], "mappers": 1000, "reducers": 1000}
    with pytest.raises(ValueError, match=r"index \[1\].*over the limit.*method='lin'"):
        mapreduce.waits(**large)
    assert_array_equal(mapreduce.waits(**large, undefined="nan").response_time, [2, np.nan])
    for method in ["exact", "lin"]:
        with pytest.raises(ValueError, match="only for exponential"):
            mapreduce.waits(**ONES, arrival_rate=0.1, reduce_scv=2, method=method)
