"""A program's numbers as kernel arguments, in the order in which spmd_model.pxd names them."""

import math

from fjperf._core.arguments import DEVICES, FRACTION, NON_NEGATIVE, Range, counts
from fjperf._core.signature import Input

IO = ("sync", "bus", "cluster")
WORK = ("deterministic", "exponential", "uniform")
NUMBERS = (
    Input("cpu_parallel", NON_NEGATIVE),
    Input("cpu_serial", NON_NEGATIVE),
    Input("comm_startup", NON_NEGATIVE),
    Input("comm_transfer", NON_NEGATIVE),
    Input("contention", FRACTION),
    Input("dimension", Range(1, math.inf, False, "a number from 1 up")),
    Input("io_startup", NON_NEGATIVE),
    Input("io_transfer", NON_NEGATIVE),
    Input("bursts", DEVICES),
    Input("group_size", DEVICES),
    Input("barrier_weight", FRACTION, optional=True),
)
PROGRAM = (*NUMBERS, Input("work", counts(0, len(WORK) - 1)))
