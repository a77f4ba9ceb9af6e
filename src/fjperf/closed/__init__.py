"""Closed networks on bare arrays, for the largest sweeps and for optimizers.

A fixed `population` of jobs cycles between a think stage and first-come-first-served stations with
exponential service. A station is a queue with one or more `servers`, or a fork-join station whose
`branches` each have a queue: a job puts a sub-task on `width` of them and waits for the last.

The last axis of `service_times` is the stations. `branches`, `width`, `servers` and `visits`
broadcast against it but never add or stretch that axis. `population` and `think_time` broadcast
against the other axes. For named stations, routing and unequal branches, see `fjperf.Network`.
"""

from fjperf.closed._multiclass import multiclass
from fjperf.closed._results import Bounds, Gradient, MulticlassSolution, Solution
from fjperf.closed._single_class import bounds, gradient, mva, throughput

__all__ = [
    "Bounds",
    "Gradient",
    "MulticlassSolution",
    "Solution",
    "bounds",
    "gradient",
    "multiclass",
    "mva",
    "throughput",
]
