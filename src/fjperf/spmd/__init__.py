"""Speedup of an SPMD (single program, multiple data) program over processors and I/O nodes.

A `Program` repeats a cycle: bursts of computation and communication, and then I/O. There are
three kinds of I/O:

``io="sync"``
    All processors meet at a barrier, and then do one collective I/O, striped over the I/O nodes.
``io="bus"``
    Groups of processors do their I/O when they are ready, striped over the nodes through one path.
``io="cluster"``
    Likewise, but each I/O node serves its own equal share of the groups.

The outline, a closed queueing network that gives a speedup surface, is that of Cremonesi and
Gennaro (IEEE TPDS 13(12), 2002). Every formula here is reconstructed or derived, and none was
compared with that paper's equations or figures.
"""

from fjperf.spmd._best import Best, best
from fjperf.spmd._fit import Fit, fit
from fjperf.spmd._program import Program
from fjperf.spmd._surface import cycle_time, speedup

__all__ = ["Best", "Fit", "Program", "best", "cycle_time", "fit", "speedup"]
