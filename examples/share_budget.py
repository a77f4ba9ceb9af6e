"""Share a budget among stations for the most throughput: in any amounts, then in whole units."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize

from fjperf import closed

# With a share c of the budget, a station takes WORK / c per job.
WORK = np.array([9.0, 7.0, 5.0, 3.0, 2.0, 1.0, 0.5, 0.2]) / 1000
MODEL = {"population": 400, "think_time": 12.0}


def share_budget(objective, has_gradient=True):
    """Search over log times: an optimizer may step past a bound, but never to a negative time."""
    spare = {
        "type": "eq",
        "fun": lambda log_times: 1 - (WORK / np.exp(log_times)).sum(),
        "jac": lambda log_times: WORK / np.exp(log_times),
    }
    equal_shares = np.log(WORK * len(WORK))
    return minimize(objective, equal_shares, jac=has_gradient, constraints=spare, tol=1e-9)


def negative_throughput(log_times):
    times = np.exp(log_times)
    found = closed.gradient(times, **MODEL)
    return -found.throughput, -found.d_service_times * times


def share_units(work, units, **model):
    """Try every way to give each station at least one unit, and solve only those that might win."""
    cuts = np.array(list(combinations(range(1, units), len(work) - 1)))
    splits = np.diff(cuts, prepend=0, append=units)
    times = work * units / splits
    band = closed.bounds(times, **model).throughput
    contenders = np.flatnonzero(band.upper >= band.lower.max())
    solved = closed.throughput(times[contenders], **model)
    print(f"\nThe bounds leave {len(contenders):,} of {len(splits):,} splits to solve.")
    print("chosen by  units             promised  real")
    print(
        f"exact MVA  {splits[contenders[solved.argmax()]]}  {solved.max():8.2f}  {solved.max():.2f}"
    )
    for method in "gsb", "bjb":
        promised = closed.bounds(times, **model, method=method).throughput.lower
        choice = promised.argmax()
        real = closed.throughput(times[choice], **model)
        print(f"{method:9}  {splits[choice]}  {promised[choice]:8.2f}  {real:.2f}")


if __name__ == "__main__":
    best = share_budget(negative_throughput)
    equal = closed.throughput(WORK * len(WORK), **MODEL)
    print(f"Equal shares give {equal:.2f} jobs/s, and the best give {-best.fun:.2f}:")
    print((WORK / np.exp(best.x)).round(3))
    share_units(WORK[:5], units=50, population=30, think_time=0.5)
