"""The machine on which a program runs fastest."""

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.spmd_best import kernel
from fjperf._results import Result, Values, result
from fjperf.spmd._program import Program, kernel_arguments


@result
class Best(Result):
    """What `best` returns.

    Attributes
    ----------
    processors, io_nodes : int or ndarray
        The machine. With ``undefined="nan"`` they are floats.
    speedup : float or ndarray
        The speedup on it.
    """

    processors: int | NDArray[Any]
    io_nodes: int | NDArray[Any]
    speedup: Values


def best(
    program: Program,
    max_processors: ArrayLike,
    max_io_nodes: ArrayLike,
    *,
    io: str = "sync",
    budget: ArrayLike | None = None,
    workers: SupportsIndex = 1,
    undefined: str = "raise",
) -> Best:
    """The machine with the highest speedup, among all that are within the limits.

    Speedups within a relative 1e-9 of the highest are tied. The tie goes to the fewest
    processors, and then to the fewest I/O nodes.

    Parameters
    ----------
    program : Program
        What runs.
    max_processors, max_io_nodes : array_like
        The most of each. `max_processors` may be up to 1e7.
    io : {"sync", "bus", "cluster"}
        The kind of I/O; see `fjperf.spmd`.
    budget : array_like, optional
        The most processors and I/O nodes together.
    workers : int
        Threads to use; -1 is every core.
    undefined : {"raise", "nan"}
        What to do at a point with too few processors for one group, or with no work.

    Returns
    -------
    Best
        `processors`, `io_nodes` and `speedup`.

    Examples
    --------
    >>> from fjperf import spmd
    >>> program = spmd.Program(cpu_parallel=9.0, io_transfer=1.0)
    >>> spmd.best(program, 128, 32, budget=40)
    Best
    processors  io_nodes  speedup
            30        10       25
    """
    arguments = (*kernel_arguments(program, io), max_processors, max_io_nodes, budget)
    processors, io_nodes, speedup = kernel.run(arguments, io, workers, undefined)
    if undefined == "nan":
        return Best(processors, io_nodes, speedup)
    if type(speedup) is float:
        return Best(int(processors), int(io_nodes), speedup)
    return Best(processors.astype(np.int64), io_nodes.astype(np.int64), speedup)
