"""The description of a program."""

from dataclasses import dataclass, fields
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core.arguments import broadcast_shape, checked, choice
from fjperf._core.spmd_inputs import IO, NUMBERS, WORK

_numbers_of = attrgetter(*(spec.name for spec in NUMBERS))
_RANGES = [(spec.valid.low, spec.valid.high, spec.valid.whole) for spec in NUMBERS]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Program:
    """One cycle of an SPMD program: `bursts` rounds of computation and communication, then I/O.

    Times are in any one unit. Any number may be an array, which broadcasts against the others and
    against the machine. Fields cannot be set: `dataclasses.replace` makes a changed copy.

    Parameters
    ----------
    cpu_parallel, cpu_serial : array_like
        CPU time per burst: the part that is divided among the processors, and the part that is not.
    comm_startup, comm_transfer : array_like
        Start-up and transfer time of one group's exchange, per burst. One processor exchanges
        nothing.
    contention : array_like
        The share of the transfer that queues for one shared medium: 0 is none, and 1 is a bus.
    dimension : array_like
        The data's dimension r, from 1 to ``inf``. On p processors the transfer takes
        ``comm_transfer * p**(1/r - 1)``, like the surface of a block.
    io_startup, io_transfer : array_like
        Start-up time of an I/O request, and the time for a whole cycle's data on one I/O node.
    bursts : array_like
        Bursts per cycle.
    group_size : array_like
        Processors that wait for each other in every burst. Those that fill no group idle.
    work : {"deterministic", "exponential", "uniform"}
        The distribution of a processor's CPU time in a burst. It sets how long a group waits for
        its slowest member, and the default `barrier_weight`.
    barrier_weight : array_like, optional
        For ``io="sync"``: from 0, when all groups reach the barrier together, to 1, when their
        times are exponential. By default it is the coefficient of variation of a group's time,
        which is 0 for deterministic work.

    Examples
    --------
    >>> from fjperf import spmd
    >>> spmd.Program(cpu_parallel=0.95, cpu_serial=0.05)
    Program(cpu_parallel=0.95, cpu_serial=0.05)
    """

    cpu_parallel: ArrayLike
    cpu_serial: ArrayLike = 0
    comm_startup: ArrayLike = 0
    comm_transfer: ArrayLike = 0
    contention: ArrayLike = 0
    dimension: ArrayLike = 1
    io_startup: ArrayLike = 0
    io_transfer: ArrayLike = 0
    bursts: ArrayLike = 1
    group_size: ArrayLike = 1
    work: str = "deterministic"
    barrier_weight: ArrayLike | None = None

    def __post_init__(self) -> None:
        arrays = {}
        for spec, (low, high, whole), value in zip(
            NUMBERS, _RANGES, _numbers_of(self), strict=True
        ):
            # Optimizers make a program per step, so plain numbers in range skip NumPy.
            kind = type(value)
            if (kind is int and value < 2**53) or (kind is float and not whole):
                if low <= value <= high:
                    continue
            elif value is None and spec.optional:
                continue
            array = checked(spec.name, value, spec.valid)
            if array.ndim:
                arrays[spec.name] = array
            self.__dict__[spec.name] = array if array.ndim else array.item()
        if len(arrays) > 1:
            broadcast_shape(arrays)
        self.__dict__["_arguments"] = (*_numbers_of(self), choice("work", self.work, WORK))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Program):
            return NotImplemented
        return all(map(np.array_equal, self.__dict__["_arguments"], other.__dict__["_arguments"]))

    def __repr__(self) -> str:
        given = ((item.name, getattr(self, item.name), item.default) for item in fields(self))
        shown = (f"{n}={v!r}" for n, v, default in given if np.ndim(v) or v != default)
        return f"Program({', '.join(shown)})"


def kernel_arguments(program: Program, io: str) -> tuple[ArrayLike | None, ...]:
    """The program as the kernels' first arguments, once it and `io` are checked."""
    if not isinstance(program, Program):
        raise TypeError(f"program must be a fjperf.spmd.Program, got {program!r}")
    if type(io) is not str or io not in IO:
        choice("io", io, IO)
    arguments: tuple[ArrayLike | None, ...] = program.__dict__["_arguments"]
    return arguments
