"""The open fork-join queue: a request fans out to several servers and waits for them.

Jobs arrive as a Poisson stream. Each puts one sub-task on `width` of the `branches`, chosen at
random, and every branch serves its own queue in order of arrival. Every function takes these
keyword-only arguments, of which all but `policy` broadcast:

arrival_rate
    Jobs per unit of time, into the whole system.
service_time
    The mean time of one sub-task, or `fjperf.Unequal` for one per branch.
branches
    The number of servers. It may be left out with `fjperf.Unequal`.
width
    Sub-tasks per job; by default, one on every branch. ``{width: probability}`` makes it random.
quorum
    The job ends when this many sub-tasks have; by default, all of them.
policy
    ``"fork-join"`` serves every sub-task. ``"cancel"`` removes those left when the job ends.
    ``"split-merge"`` does too, and a branch that has finished waits for the job to end.
scv
    The variance of a service time over its squared mean. Service times are gamma, so 1 is
    exponential and 0 is constant.
workers
    The number of threads; -1 is every core. It never changes a result.

An overloaded system has infinite times. Where no formula is accurate the error says so, and
`simulate` answers; ``undefined="nan"`` gives NaN for such points instead.
"""

from fjperf.fanout._formulas import (
    bounds,
    max_arrival_rate,
    miss_probability,
    quantile,
    response_time,
)
from fjperf.fanout._simulation import Simulation, simulate

__all__ = [
    "Simulation",
    "bounds",
    "max_arrival_rate",
    "miss_probability",
    "quantile",
    "response_time",
    "simulate",
]
