"""Speedups and cycle times over grids of machines."""

from typing import SupportsIndex

from numpy.typing import ArrayLike

from fjperf._core.spmd_surface import speedup_kernels, time_kernels
from fjperf._results import Values
from fjperf.spmd._program import Program, kernel_arguments


def speedup(
    program: Program,
    processors: ArrayLike,
    io_nodes: ArrayLike = 1,
    *,
    io: str = "sync",
    workers: SupportsIndex = 1,
    undefined: str = "raise",
) -> Values:
    """How many times faster the program runs than on one processor and one I/O node.

    With only `cpu_parallel` and `cpu_serial` this is Amdahl's law.

    Parameters
    ----------
    program : Program
        What runs.
    processors, io_nodes : array_like
        The machine. Processors that fill no group idle, and with ``io="cluster"`` so do the groups
        or nodes that an equal split leaves over.
    io : {"sync", "bus", "cluster"}
        The kind of I/O; see `fjperf.spmd`.
    workers : int
        Threads to use; -1 is every core.
    undefined : {"raise", "nan"}
        What to do at a point with too few processors for one group, or with no work.

    Returns
    -------
    float or ndarray

    Examples
    --------
    >>> from fjperf import spmd
    >>> program = spmd.Program(cpu_parallel=0.75, cpu_serial=0.05, io_transfer=0.2)
    >>> spmd.speedup(program, [[1], [8], [64]], [1, 4]).round(2)
    array([[1.  , 1.18],
           [2.91, 5.16],
           [3.82, 8.95]])
    """
    arguments = (*kernel_arguments(program, io), processors, io_nodes)
    ratio: Values = speedup_kernels[_nodes_are_curve(processors, io)].run(
        arguments, io, workers, undefined
    )
    return ratio


def cycle_time(
    program: Program,
    processors: ArrayLike,
    io_nodes: ArrayLike = 1,
    *,
    io: str = "sync",
    workers: SupportsIndex = 1,
    undefined: str = "raise",
) -> Values:
    """The mean time of one cycle. A run takes this times its number of cycles.

    Parameters
    ----------
    program : Program
        What runs.
    processors, io_nodes : array_like
        The machine. Processors that fill no group idle, and with ``io="cluster"`` so do the groups
        or nodes that an equal split leaves over.
    io : {"sync", "bus", "cluster"}
        The kind of I/O; see `fjperf.spmd`.
    workers : int
        Threads to use; -1 is every core.
    undefined : {"raise", "nan"}
        What to do at a point with too few processors for one group, or with no work.

    Returns
    -------
    float or ndarray

    Examples
    --------
    >>> from fjperf import spmd
    >>> program = spmd.Program(cpu_parallel=8.0, cpu_serial=0.5, io_transfer=2.0)
    >>> spmd.cycle_time(program, 16, 4)
    1.5
    >>> round(spmd.cycle_time(program, 16, 4, io="bus"), 3)
    1.054
    """
    arguments = (*kernel_arguments(program, io), processors, io_nodes)
    time: Values = time_kernels[_nodes_are_curve(processors, io)].run(
        arguments, io, workers, undefined
    )
    return time


def _nodes_are_curve(processors: ArrayLike, io: str) -> bool:
    # With one number of processors, only the I/O nodes can fill a vector.
    return io == "sync" or getattr(processors, "size", 1) != 1
