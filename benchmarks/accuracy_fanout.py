"""Print, in Markdown, the error of every fan-out formula against simulation.

    python benchmarks/accuracy_fanout.py [effort]

None of these points was used to fit a constant. An effort of 1 takes a few minutes.
"""

import math
import sys
import warnings
from collections import defaultdict

import numpy as np

import fjperf as fj
from fjperf import fanout

LOADS = (0.15, 0.45, 0.7, 0.85)
LEVELS = {"p10": 0.1, "p50": 0.5, "p90": 0.9, "p99": 0.99, "p99.9": 0.999}
METHODS = ("refined", "varki", "nelson-tantawi", "varma-makowski")


def system(branches, width=None, capacity=None, **options):
    """Its arguments, the arrival rate that overloads it, and its sub-tasks per job."""
    tasks = sum(k * p for k, p in width.items()) if isinstance(width, dict) else width or branches
    arguments = {"service_time": 1.0, "branches": branches, "width": width} | options
    return arguments, capacity or branches / tasks, tasks


def unequal(times):
    return system(len(times), service_time=fj.Unequal(times))


def split_merge(branches, quorum):
    idle = sum(1 / (branches - j) for j in range(quorum))
    return system(branches, capacity=1 / idle, quorum=quorum, policy="split-merge")


# Each has the systems, and the sub-tasks to simulate at the highest load.
GROUPS = {
    "every branch, 4 to 100": ([system(n) for n in (4, 7, 20, 100)], 1.5e10),
    "4 of 6 to 30 of 50": ([system(6, 4), system(20, 7), system(100, 10), system(50, 30)], 8e9),
    "random width": (
        [system(12, {1: 0.6, 12: 0.4}), system(30, {2: 0.5, 6: 0.3, 20: 0.2})],
        4e9,
    ),
    "quorum, 1 of 3 to 12 of 24": (
        [system(n, quorum=k) for k, n in [(1, 3), (1, 10), (4, 7), (2, 20), (12, 24)]],
        5e8,
    ),
    "quorum, 18 of 35 to 900 of 1,000": (
        [
            system(n, quorum=k)
            for k, n in [(18, 35), (45, 70), (120, 150), (500, 1000), (900, 1000)]
        ],
        2e9,
    ),
    "quorum with partial width": (
        [system(n, width, quorum=k) for k, width, n in [(2, 3, 9), (1, 10, 12), (2, 20, 40)]],
        5e8,
    ),
    "split-merge (exact)": ([split_merge(6, 6), split_merge(6, 4)], 5e8),
    "scv 0.25 to 2": (
        [system(n, k, scv=s) for s in (0.25, 0.5, 2) for n, k in [(6, 6), (40, 10), (100, 100)]],
        5e8,
    ),
    "unequal branches": (
        [unequal(t) for t in ([1, 0.9], [1] + [0.9] * 7, [1, 0.7, 0.4], [1, 1] + [0.1] * 60)],
        5e8,
    ),
}


def predictions(arguments, run):
    """Each formula's name and value, and the estimate to compare it with."""
    arguments = arguments | {"undefined": "nan"}
    for method in METHODS:
        yield f"mean, `{method}`", fanout.response_time(**arguments, method=method), run.mean
    for name, q in LEVELS.items():
        yield name, fanout.quantile(**arguments, q=q), run.quantile(q)
    for name, q, truth in [("mean", None, run.mean), ("p99", 0.99, run.quantile(0.99))]:
        limits = fanout.bounds(**arguments, q=q)
        yield f"lower bound on {name}", limits.lower, truth
        yield f"upper bound on {name}", limits.upper, truth


def errors(systems, work, rng):
    found = defaultdict(list)
    for arguments, capacity, tasks in systems:
        for load in LOADS:
            point = arguments | {"arrival_rate": load * capacity}
            jobs = work / (tasks + 8) * max(((1 - LOADS[-1]) / (1 - load)) ** 2, 0.1)
            run = fanout.simulate(**point, jobs=math.ceil(jobs), rng=rng)
            for name, value, truth in predictions(point, run):
                if math.isfinite(value) and math.isfinite(truth.upper):
                    noise = (truth.upper - truth.lower) / 2 / truth.value
                    found[name].append((value / truth.value - 1, noise))
    return found


def main(effort=1.0):
    warnings.simplefilter("ignore", fj.ShortRunWarning)  # such estimates are left out
    rng = np.random.default_rng(0)
    print("| system | formula | points | lowest error | highest error | noise |")
    print("|---|---|--:|--:|--:|--:|")
    for group, (systems, work) in GROUPS.items():
        for row, (name, pairs) in enumerate(errors(systems, work * effort, rng).items()):
            error, noise = np.transpose(pairs)
            cells = ["" if row else group, name, str(len(pairs)), f"{error.min():+.2%}"]
            cells += [f"{error.max():+.2%}", f"{noise.max():.2%}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
