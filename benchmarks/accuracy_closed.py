"""Print the manual's section on the accuracy of closed networks, as Markdown.

    python benchmarks/accuracy_closed.py

The truth is `Network.exact`, or `Network.simulate` for forks too wide for it. The networks are
random, from fixed seeds, and played no part in fitting the default's constants.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np

import fjperf as fj
from fjperf._core import closed_bounds

EXACT_NETWORKS, SIMULATED_NETWORKS = 400, 30
MOST_STATES, CYCLES = 15_000, 400_000
COVERAGE_NETWORKS, COVERAGE_RUNS, COVERAGE_CYCLES = 10, 100, 100_000


# Each kind makes a station whose busiest device has the demand `time` per visit.
def full(rng, time, branches):
    return fj.ForkJoin(time, branches)


def partial(rng, time, branches):
    width = rng.integers(2, max(branches, 3))
    return fj.ForkJoin(time * max(branches, 3) / width, max(branches, 3), width=width)


def random_width(rng, time, branches):
    narrow, chance = int(rng.integers(1, branches)), rng.uniform(0.05, 0.95)
    mean = narrow + chance * (branches - narrow)
    return fj.ForkJoin(
        time * branches / mean, branches, width={narrow: 1 - chance, branches: chance}
    )


def rare_wide(rng, time, branches):
    chance = rng.uniform(0.01, 0.05)
    mean = 1 + chance * (branches - 1)
    return fj.ForkJoin(time * branches / mean, branches, width={1: 1 - chance, branches: chance})


def unequal(rng, time, branches):
    ratios = rng.uniform(rng.random(), 1, branches - 1)
    return fj.ForkJoin(fj.Unequal([time, *time * ratios]))


def queue(rng, time, branches):
    return fj.Queue(time)


def servers(rng, time, branches):
    count = rng.integers(2, 9)
    return fj.Queue(time * count, servers=count)


class Family(NamedTuple):
    """Networks that have the `first` kinds of station, and up to three of the `others`."""

    name: str
    first: list
    others: list
    branches: tuple[int, int]
    most_jobs: int


EXACT = [
    Family("full forks, 2-8 branches", [full], [full, queue, queue], (2, 8), 60),
    Family("partial forks, 3-5", [partial], [queue], (3, 5), 5),
    Family("random widths, 2-5", [random_width], [queue], (2, 5), 5),
    Family("unequal branches, 2-5", [unequal], [queue], (2, 5), 40),
    Family("full forks and multi-server queues", [full, servers], [queue, servers], (2, 8), 40),
]
SIMULATED = [
    Family("full forks, 9-64", [full], [full, queue, queue], (9, 64), 60),
    Family("full forks, 65-512", [full], [full, queue, queue], (65, 512), 60),
    Family("five or more full forks in series, 128-256", [full] * 5, [full], (128, 256), 60),
    Family("partial forks, 8-128", [partial], [queue], (8, 128), 60),
    Family("random widths, 8-128", [random_width], [queue], (8, 128), 60),
    Family("width 1, but 1-5% on all of 16-256", [rare_wide], [queue], (16, 256), 200),
    Family("unequal branches, 8-128", [unequal], [queue], (8, 128), 60),
    Family("forks, 9-64, and multi-server queues", [full, servers], [queue, servers], (9, 64), 60),
]


def random_routing(rng, count):
    """A cycle, a central server or anything; and the visits that follow."""
    matrix = np.roll(np.eye(count + 1), 1, axis=1)
    if (style := rng.integers(3)) == 1 and count > 1:
        hub = rng.integers(1, count + 1)
        matrix = np.tile(np.eye(count + 1)[hub], (count + 1, 1))
        matrix[hub] = rng.uniform(0.2, 1, count + 1) * (np.arange(count + 1) != hub)
    elif style == 2:
        matrix = 0.3 * matrix + rng.random(matrix.shape)
    matrix /= matrix.sum(axis=1, keepdims=True)
    return matrix, np.linalg.solve((np.eye(count) - matrix[1:, 1:]).T, matrix[0, 1:])


def most_jobs(stations, family):
    """About as many as keep the chain small."""
    forks = [station for station in stations if isinstance(station, fj.ForkJoin)]
    slots = len(stations) + sum(int(fork.branches) - 1 for fork in forks)
    orders = math.factorial(slots - len(stations) + 1) if unequal in family.first else 1
    fits = (
        n for n in range(family.most_jobs, 3, -1) if orders * math.comb(n + slots, n) < MOST_STATES
    )
    return next(fits, 3)


def random_network(rng, family):
    """A network, and a population from light load to saturation."""
    kinds = [*family.first, *rng.choice(family.others, rng.integers(4))]
    in_series = len(family.first) > 2
    matrix, visits = random_routing(rng, len(kinds))
    if in_series:
        matrix, visits = np.roll(np.eye(len(kinds) + 1), 1, axis=1), np.ones(len(kinds))
    demands, (low, high) = rng.uniform(0.2, 1, len(kinds)), family.branches
    branches = np.exp(rng.uniform(np.log(low), np.log(high + 1), len(kinds))).astype(int)
    stations = [
        kind(rng, *rest) for kind, *rest in zip(kinds, demands / visits, branches, strict=True)
    ]
    most = most_jobs(stations, family) if family in EXACT else family.most_jobs
    population = int(rng.integers(2, most + 1))
    think_time = rng.choice([0, 1, 1]) * rng.uniform(0, 1.5) * population * demands.max()
    names = ["think", *map(str, range(len(kinds)))]
    routing = {a: dict(zip(names, row, strict=True)) for a, row in zip(names, matrix, strict=True)}
    named = dict(zip(names[1:], stations, strict=True))
    return fj.Network(named, think_time=think_time, routing=routing), population


def simulated(network, population, rng):
    """A run long enough for an interval."""
    for cycles in CYCLES // 4, CYCLES, 10 * CYCLES:
        with warnings.catch_warnings(action="ignore", category=fj.ShortRunWarning):
            run = network.simulate(population, cycles=cycles, rng=rng)
        if run.throughput.upper < 1.006 * run.throughput.lower:
            break
    return run


def measure(family, seed):
    """Relative errors, and other figures, by name; each has a value for every network."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(EXACT_NETWORKS if family in EXACT else SIMULATED_NETWORKS):
        network, population = random_network(rng, family)
        if family in EXACT:
            exact = network.exact(population)
            truth, residence, noise = exact.throughput, exact.residence_time, 1e-9
        else:
            run = simulated(network, population, rng)
            truth, residence = run.throughput.value, run.residence_time.value
            noise = run.throughput.upper / truth - 1
        default, varki = (network.solve(population, method=m) for m in ("refined", "varki"))
        # `Network` has no such method, and `closed.throughput` takes no unequal branches.
        geometric = closed_bounds.geometric.run(network._arguments(population))
        bounds = network.bounds(population).throughput
        rows.append(
            {
                "default": default.throughput / truth - 1,
                "varki": varki.throughput / truth - 1,
                "geometric": geometric / truth - 1,
                "default residence": default.residence_time[0] / residence[0] - 1,
                "varki residence": varki.residence_time[0] / residence[0] - 1,
                "any residence": abs(default.residence_time / residence - 1).max(),
                "half-gap": (bounds.upper - bounds.lower) / (bounds.upper + bounds.lower),
                "miss": max(bounds.lower / truth - 1, 1 - bounds.upper / truth) > 2 * noise,
                "noise": noise,
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def mean_and_worst(errors):
    return f"{100 * abs(errors).mean():.2f} / {100 * abs(errors).max():.1f}"


def error_table(results, columns):
    rows = [
        [name, *(mean_and_worst(figures[key]) for key in columns.values())]
        for name, figures in results.items()
    ]
    return table(["networks", *columns], rows)


def claims_table(results):
    rows = []
    for name, figures in results.items():
        lower = figures["varki"] <= 2 * figures["noise"]
        within = (abs(figures[key]) < 0.05 for key in ("varki", "varki residence"))
        rows.append([name, *(f"{share.mean():.0%}" for share in (lower, *within))])
    header = [
        "networks",
        "throughput not overstated",
        "throughput within 5%",
        "residence within 5%",
    ]
    return table(header, rows)


def population_table():
    populations, rows = np.array([1, 2, 4, 8, 16, 32, 64]), []
    for branches in 2, 3, 32:
        network = fj.Network({"fork": fj.ForkJoin(1.0, branches)}, think_time=10)
        if branches < 4:
            name, truth = f"{branches}", network.exact(populations).throughput
        else:
            run = network.simulate(populations, cycles=8 * CYCLES, rng=0)
            name, truth = f"{branches}, simulated", run.throughput.value
        errors = network.solve(populations, method="varki").throughput / truth - 1
        rows.append([name, *(f"{round(100 * error, 1) + 0:.1f}" for error in errors)])
    return table(["branches", *(f"N = {n}" for n in populations)], rows)


def plain_bounds_table():
    rng, methods = np.random.default_rng(0), ["aba", "bjb", "pb", "gb", "gsb", "best"]
    columns = {}
    for most, solver, jobs in (3, "exact", 30), (50, "solve", 500):
        for thinks in False, True:
            worst, populations = [], np.arange(1, jobs + 1)
            for _ in range(40 if solver == "exact" else 250):
                times = rng.random(rng.integers(2, most + 1))
                queues = {str(i): fj.Queue(time) for i, time in enumerate(times)}
                network = fj.Network(queues, think_time=thinks * rng.uniform(0, 4) * times.sum())
                truth = getattr(network, solver)(populations).throughput
                ends = [network.bounds(populations, method=m).throughput for m in methods]
                worst.append(
                    [np.maximum(e.upper / truth - 1, 1 - e.lower / truth).max() for e in ends]
                )
            name = f"2-{most} queues, {'some' if thinks else 'no'} think time"
            columns[name] = [
                f"{100 * np.median(errors):.1f} / {100 * max(errors):.0f}"
                for errors in np.transpose(worst)
            ]
    names = [f'`"{method}"`' for method in methods]
    return table(["method", *columns], zip(names, *columns.values(), strict=True))


def coverage_table():
    """How often the intervals of `simulate` hold the result of `exact`."""
    rng, rows = np.random.default_rng(100), []
    fields = "throughput", "response_time", "residence_time"
    for family in EXACT:
        covered, finite = {field: [] for field in fields}, []
        for _ in range(COVERAGE_NETWORKS):
            network, population = random_network(rng, family)
            exact = network.exact(population)
            with warnings.catch_warnings(action="ignore", category=fj.ShortRunWarning):
                runs = network.simulate(
                    [population] * COVERAGE_RUNS, cycles=COVERAGE_CYCLES, rng=rng
                )
            finite += list(runs.throughput.upper < np.inf)
            for field in fields:
                found, truth = getattr(runs, field), getattr(exact, field)
                holds = (found.lower <= truth) & (truth <= found.upper)
                covered[field] += list(holds[found.upper < np.inf])
        shares = (f"{np.mean(hits):.1%}" for hits in (finite, *covered.values()))
        rows.append([family.name, *shares])
    return table(["networks", "runs given an interval", *(f"`{name}`" for name in fields)], rows)


def main():
    results = {
        family.name + ", simulated" * (family in SIMULATED): measure(family, seed)
        for seed, family in enumerate(EXACT + SIMULATED)
    }
    noise = max(figures["noise"].max() for figures in results.values())
    misses = sum(figures["miss"].sum() for figures in results.values())
    throughputs = {"default": "default", '`"varki"`': "varki", '`"geometric"`': "geometric"}
    residences = {
        "a fork, default": "default residence",
        'a fork, `"varki"`': "varki residence",
        "the worst station, default": "any residence",
    }
    claims = {name: figures for name, figures in results.items() if "series" not in name}
    print(f"""## Closed networks

Without forks `solve` is exact. With forks it is an approximation, measured here on random networks
that played no part in fitting it: cyclic, central-server and random routing, from light load to
saturation. `python benchmarks/accuracy_closed.py` prints this section.

A row has {EXACT_NETWORKS} networks solved by `Network.exact`, with at most 5 jobs where forks are
partial. A simulated row has {SIMULATED_NETWORKS}, each with a throughput good to {noise:.1%};
its smallest errors are partly that noise, and a larger sample would have worse worst cases.

### Throughput

Mean / worst error, in percent. The last column is half the distance between the ends of `bounds`.
They missed the true throughput (by over twice the margin, if simulated) in {misses} networks.

{error_table(results, throughputs | {"`bounds`": "half-gap"})}

### Residence times

Mean / worst error, in percent. One station's figures are less accurate than the throughput.

{error_table(results, residences)}

Use `Network.simulate` for long series of wide forks, and where a few jobs are very wide.

### Varki's recursion

Its throughput is said to be a lower bound, within 5% in most cases, with an error that does not
keep growing with the population. The share of networks for which the first two hold:

{claims_table(claims)}

Its error in throughput, in percent, peaks near saturation and then falls. This is one fork with a
service time of 1 and a think time of 10:

{population_table()}

### Bounds without forks

The geometric bounds are reported to err by 5-13% where the balanced-job bounds err by 15-35%. Here
the error of a network is that of the worse end at the worst population, and entries are the
median / largest, in percent. The truth is `Network.exact` for 2-3 queues, and `solve` for more.

{plain_bounds_table()}

### Simulated intervals

The share of the 95% intervals of `Network.simulate` that hold the exact answer. A row has
{COVERAGE_RUNS} runs of {COVERAGE_CYCLES:,} cycles on each of {COVERAGE_NETWORKS} networks.

{coverage_table()}""")


if __name__ == "__main__":
    main()
