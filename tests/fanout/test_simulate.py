"""The simulator against exact answers, long reference runs and an event-by-event simulation."""

import math
import pickle
import random
import signal
import threading
import tracemalloc
from collections import deque

import numpy as np
import pytest
from scipy import stats

from fjperf import ShortRunWarning, Unequal, fanout
from fjperf._results import variables
from reference_cases import cases

KINDS = ["", "_random_k", "_placement", "_nonpurging", "_purging", "_split_merge", "_general"]
RUNS = [case for kind in [*KINDS, "_heterogeneous"] for case in cases("fanout", f"sim{kind}")]


def agrees(found, value, noise=0.0):
    """Within two half-widths, which is four standard errors."""
    half_width = (found.upper - found.lower) / 2
    return np.all(
        np.isfinite(half_width) & (abs(found.value - value) <= 2 * np.hypot(half_width, noise))
    )


def is_quick(case):
    source = case["input"]
    return source.get("K", 1) <= 48 and case["expected"]["mean"] < 20


@pytest.mark.parametrize("case", list(filter(is_quick, RUNS)))
def test_against_long_runs(case, given):
    source = case["input"]
    if "placement" in source:
        given["placement"] = source["placement"].replace("_", "-")
    if source.get("service") == "lognormal":
        spread = 1 + given.pop("scv")
        law = stats.lognorm(math.sqrt(math.log(spread)), scale=spread**-0.5)
        given |= {"service_time": None, "service": law}
    run = fanout.simulate(**given, jobs=1_200_000, rng=0)
    assert agrees(run.mean, case["expected"]["mean"], case["ci95"]["mean"])
    if "p99" in case["expected"]:
        assert agrees(run.quantile(0.99), case["expected"]["p99"], case["ci95"]["p99"])


def event_by_event(rate, times, width, quorum, policy, jobs, rng):
    """Response times under exponential service, by jumping between states of explicit queues."""
    queues, held = [deque() for _ in times], [False] * len(times)
    arrived, finished, responses, clock = [], [], [], 0.0
    while len(responses) < jobs:
        speeds = [1 / t if q and not h else 0 for t, q, h in zip(times, queues, held, strict=True)]
        clock += rng.expovariate(rate + sum(speeds))
        (branch,) = rng.choices(range(len(times) + 1), [*speeds, rate])
        if branch == len(times):
            for queue in rng.sample(queues, width):
                queue.append(len(arrived))
            arrived.append(clock)
            finished.append(0)
            continue
        job = queues[branch][0]
        finished[job] += 1
        if policy == "split-merge":
            held[branch] = True
        else:
            queues[branch].popleft()
        if finished[job] == quorum:
            responses.append(clock - arrived[job])
            for other, queue in enumerate(queues if policy != "fork-join" else []):
                if job in queue:
                    held[other] &= queue[0] != job
                    queue.remove(job)
    return np.array(responses)


@pytest.mark.parametrize(
    ("policy", "quorum", "rate"),
    [("fork-join", 2, 0.8), ("cancel", 2, 1.5), ("split-merge", 2, 1.0), ("split-merge", 3, 0.4)],
)
def test_partial_width_on_unequal_branches_against_explicit_queues(policy, quorum, rate):
    times = [1.0, 0.5, 0.8, 0.8, 0.3]
    responses = event_by_event(rate, times, 3, quorum, policy, 40_000, random.Random(0))
    noise = 2 * stats.sem(responses.reshape(40, -1).mean(axis=1))
    run = fanout.simulate(
        arrival_rate=rate, service_time=Unequal(times), width=3, quorum=quorum, policy=policy, rng=0
    )
    assert agrees(run.mean, responses.mean(), noise)


@pytest.mark.parametrize("branches", [7, 12, 60])
def test_every_quorum_of_an_idle_system(branches):
    quorum = np.arange(1, branches + 1)
    run = fanout.simulate(
        arrival_rate=0, service_time=1, branches=branches, quorum=quorum, jobs=20_000, rng=0
    )
    assert agrees(run.mean, np.cumsum(1 / quorum[::-1]))


def test_least_work_with_one_sub_task_is_a_shared_queue():
    terms = [5.6**n / math.factorial(n) for n in range(8)]
    waiting = terms[7] / (terms[7] + 0.2 * sum(terms[:7]))
    run = fanout.simulate(
        arrival_rate=5.6, service_time=1, branches=7, width=1, placement="least-work", rng=0
    )
    assert agrees(run.mean, 1 + waiting / (7 - 5.6))


@pytest.mark.parametrize("scv", [0.001, 0.3, 1, 1.01, 6])
def test_service_times_are_gamma(scv):
    q = np.array([0.2, 0.5, 0.9, 0.999])
    run = fanout.simulate(arrival_rate=0, service_time=3, branches=1, scv=scv, rng=0)
    exact = stats.gamma(1 / scv, scale=3 * scv).ppf(q)
    assert agrees(run.mean, 3)
    assert agrees(run.quantile(q), exact)


LAWS = [stats.uniform(1, 2), stats.poisson(2), stats.rv_histogram(([3, 1], [0, 1, 2]))]
if hasattr(stats, "Uniform"):
    LAWS.append(stats.Uniform(a=1, b=3))


@pytest.mark.parametrize("service", [*LAWS, [0.5, 0.5, 0, 7], np.float32([2])])
def test_any_service_against_pollaczek_khinchine(service):
    if hasattr(service, "moment"):
        mean, square = service.moment(1), service.moment(2)
    else:
        mean, square = np.mean(service), np.mean(np.square(service))
    run = fanout.simulate(arrival_rate=0.3, service=service, branches=1, jobs=300_000, rng=0)
    assert agrees(run.mean, mean + 0.3 * square / (2 * (1 - 0.3 * mean)))


def test_intervals_hold_an_atom():
    run = fanout.simulate(arrival_rate=0.05, service=[1, 1, 1, 2.3], branches=1, rng=0)
    found = run.quantile([0.1, 0.6, 0.85])
    assert ((found.lower <= [1, 1, 2.3]) & (found.upper >= [1, 1, 2.3])).all()
    assert (found.upper < 1.02 * found.lower).all()
    # A job meets a deadline of 1 if it finds no queue and is short.
    missed = run.miss_probability(1)
    assert missed.lower < 1 - (1 - 0.05 * 1.325) * 0.75 < missed.upper


def covered(found, exact):
    honest = np.isfinite(found.upper)
    assert honest.mean() > 0.9
    return np.mean(((found.lower <= exact) & (exact <= found.upper))[honest])


@pytest.mark.filterwarnings("ignore::fjperf.ShortRunWarning")
@pytest.mark.parametrize(("load", "jobs"), [(0.3, 20_000), (0.8, 150_000)])
def test_intervals_cover_95_times_in_100(load, jobs):
    rates = np.full(600, load)
    run = fanout.simulate(arrival_rate=rates, service_time=1, branches=2, jobs=jobs, rng=0)
    assert 0.92 <= covered(run.mean, (12 - load) / (8 * (1 - load))) <= 0.98
    run = fanout.simulate(arrival_rate=rates, service_time=1, branches=1, jobs=jobs, rng=1)
    for q in [0.5, 0.99]:
        assert 0.92 <= covered(run.quantile(q), -math.log1p(-q) / (1 - load)) <= 0.98
    assert 0.92 <= covered(run.miss_probability(2 / (1 - load)), math.exp(-2)) <= 0.98


def test_a_short_run_says_so():
    with pytest.warns(ShortRunWarning, match=r"first at index \[1\].*try jobs=") as caught:
        run = fanout.simulate(
            arrival_rate=[0.1, 0.95], service_time=1, branches=4, jobs=20_000, rng=0
        )
    assert caught[0].filename == __file__
    assert np.isinf(run.mean.upper).tolist() == [False, True]
    with pytest.warns(ShortRunWarning, match="the quantile at 3 of 4 points"):
        assert run.quantile([[0.9], [0.9999]]).lower[1, 0] == 0
    with pytest.warns(ShortRunWarning, match="0 to 1"):
        assert run.miss_probability(1e3).upper.tolist() == [1, 1]


def test_the_default_length_grows_with_the_load():
    run = fanout.simulate(arrival_rate=[0.5, 0.97], service_time=1, branches=2, rng=0)
    assert run.jobs[1] > 10 * run.jobs[0]
    assert agrees(run.mean, [11.5 / 4, 11.03 / 0.24])


def test_heavy_tails():
    system = {"arrival_rate": 0.1, "branches": 2, "jobs": 300_000, "rng": 0}
    assert fanout.simulate(service=stats.pareto(0.9), **system).overloaded
    assert not fanout.simulate(
        service=stats.pareto(0.9), quorum=1, policy="cancel", **system | {"branches": 9}
    ).overloaded
    run = fanout.simulate(service=stats.pareto(1.9), **system)
    assert (run.overloaded, run.mean.lower) == (False, math.inf)
    assert run.quantile(0.5).upper < 3
    with pytest.warns(ShortRunWarning):
        fanout.simulate(service=stats.pareto(2.1), **system)


@pytest.mark.parametrize(
    ("system", "capacity"),
    [
        ({"service_time": 1, "branches": 4}, 1),
        ({"service_time": 1, "branches": 8, "width": {1: 0.5, 3: 0.5}}, 4),
        ({"service_time": 1, "branches": 6, "quorum": 2, "policy": "cancel"}, 3),
        ({"service_time": 1, "branches": 2, "policy": "split-merge"}, 1 / 1.5),
        ({"service": stats.uniform(), "branches": 3, "quorum": 1, "policy": "cancel"}, 4),
        ({"service_time": Unequal([1, 0.25]), "width": 1}, 2),
        ({"service_time": Unequal([1, 0.25]), "width": 1, "placement": "least-work"}, 5),
    ],
)
def test_overload_is_never_a_finite_estimate(system, capacity):
    with pytest.warns(ShortRunWarning):
        run = fanout.simulate(
            arrival_rate=capacity * np.array([0.98, 1, 1.0001, 1.02]), jobs=100, rng=0, **system
        )
        p99 = run.quantile(0.99)
    assert run.overloaded[[0, 3]].tolist() == [False, True]
    assert np.isinf([run.mean.value, p99.value]).tolist() == [[False, True, True, True]] * 2
    assert run.mean.lower[3] == p99.lower[3] == math.inf


def test_points_are_independent_and_threads_change_nothing():
    system = {"arrival_rate": np.full((2, 3), 0.3), "service": stats.expon(), "branches": 3}
    alone = fanout.simulate(**system, jobs=20_000, rng=5)
    shared = fanout.simulate(**system, jobs=20_000, rng=np.random.default_rng(5), workers=2)
    assert np.unique(alone.mean.value).size == 6
    np.testing.assert_array_equal(alone.mean.upper, shared.mean.upper)
    np.testing.assert_array_equal(alone.quantile(0.9).lower, shared.quantile(0.9).lower)


def test_results_pickle_print_and_list_their_fields():
    run = fanout.simulate(arrival_rate=[0.2, 2], service_time=1, branches=3, jobs=20_000, rng=0)
    copy = pickle.loads(pickle.dumps(run))
    np.testing.assert_array_equal(copy.quantile(0.9).value, run.quantile(0.9).value)
    assert list(variables(run)) == ["mean_lower", "mean_upper", "mean_value", "overloaded", "jobs"]
    assert "True" in repr(run)


def test_memory_does_not_grow_with_the_jobs():
    peaks = []
    for jobs in [50_000, 5_000_000]:
        tracemalloc.start()
        fanout.simulate(arrival_rate=0.2, service_time=1, branches=8, jobs=jobs, rng=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_run_of_hours(workers):
    main = threading.main_thread().ident
    threading.Timer(0.1, signal.pthread_kill, [main, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fanout.simulate(
            arrival_rate=[0.1] * 3, service_time=1, branches=2, jobs=1e12, workers=workers
        )
    assert not [thread for thread in threading.enumerate() if "fjperf" in thread.name]
