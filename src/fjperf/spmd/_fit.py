"""A program's numbers from measured run times."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core.arguments import NON_NEGATIVE, choice
from fjperf._results import Array, Result, result, unlisted
from fjperf._tables import format_cell, format_table
from fjperf.spmd._fit_problem import FITTABLE, Problem
from fjperf.spmd._program import Program
from fjperf.spmd._surface import cycle_time


@result
class Fit(Result):
    """What `fit` returns.

    Attributes
    ----------
    program : Program
        The start, with the free numbers fitted.
    standard_errors : dict of str to float
        One per free number, from the residuals and the local slopes. They are only a guide for a
        number that ends at the edge of its range, and infinite if no run is to spare.
    rms : float
        The root mean square of the errors in log time: 0.05 is a typical error of 5%.
    """

    program: Program = unlisted()
    standard_errors: dict[str, float] = unlisted()
    rms: float

    def __repr__(self) -> str:
        errors = self.standard_errors
        rows = [(name, getattr(self.program, name), errors[name]) for name in errors]
        table = format_table(["parameter", "value", "standard_error"], rows)
        return f"Fit\n{table}\n\nrms {format_cell(self.rms)}"


def fit(
    processors: ArrayLike,
    io_nodes: ArrayLike,
    times: ArrayLike,
    *,
    io: str = "sync",
    free: Iterable[str],
    start: Program | None = None,
) -> Fit:
    """Fit a program to measured run times, by least squares on their logarithms.

    A whole run counts as one cycle, so the fitted times are totals for a run. The search starts
    from several points, always the same ones. Free few numbers: queues that never fill look like
    more delay, and the standard errors show how little the runs say about them.

    Parameters
    ----------
    processors, io_nodes : array_like
        The machine of each run.
    times : array_like
        The time of each run. For throughputs, pass their reciprocals.
    io : {"sync", "bus", "cluster"}
        The kind of I/O; see `fjperf.spmd`. Compare kinds by `rms`.
    free : sequence of str
        The fields of `Program` to fit: any but `bursts`, `group_size` and `work`.
    start : Program, optional
        Fixes the other fields, and adds a starting point. By default they have their defaults.

    Returns
    -------
    Fit
        `program`, `standard_errors` and `rms`.

    Raises
    ------
    ValueError
        If the runs cannot tell some of the free numbers apart. The message names them.

    Examples
    --------
    >>> from fjperf import spmd
    >>> times = [100.9, 54.2, 32.9, 21.1, 15.7]
    >>> found = spmd.fit([1, 2, 4, 8, 16], 1, times, free=["cpu_parallel", "cpu_serial"])
    >>> round(found.program.cpu_serial, 1), round(found.standard_errors["cpu_serial"], 1)
    (10.0, 0.2)
    """
    from scipy.optimize import least_squares

    start = Program(cpu_parallel=0) if start is None else start
    problem = Problem(processors, io_nodes, times, io, _free_names(free), start)
    solutions = [
        least_squares(
            problem.residuals,
            point,
            problem.jacobian,
            (problem.low, problem.high),
            ftol=1e-12,
            xtol=1e-12,
            gtol=1e-14,
            max_nfev=200,
        )
        for point in problem.starting_points()
    ]
    point = problem.snap_to_edges(min(solutions, key=lambda solution: solution.cost).x)
    residuals = problem.residuals(point)
    errors = _standard_errors(problem.jacobian(point), residuals, problem.names) * problem.units
    values = np.minimum(point * problem.units, NON_NEGATIVE.high).tolist()
    program = replace(start, **dict(zip(problem.names, values, strict=True)))
    cycle_time(program, program.group_size)  # refuses a program that ended with no work
    return Fit(
        program,
        dict(zip(problem.names, errors.tolist(), strict=True)),
        math.sqrt(np.mean(residuals**2)),
    )


def _free_names(free: Iterable[str]) -> list[str]:
    if isinstance(free, str):
        free = [free]
    if not np.iterable(free):
        raise TypeError(f"free must be a sequence of names of fields, got {free!r}")
    names = [FITTABLE[choice("each name in free", name, FITTABLE)] for name in free]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"free must name at least one field, and each only once, got {names!r}")
    return names


def _standard_errors(jacobian: Array, residuals: Array, names: list[str]) -> Array:
    lengths = np.linalg.norm(jacobian, axis=0)
    if (idle := lengths < 1e-7 * math.sqrt(residuals.size)).any():
        raise ValueError(
            f"these runs cannot determine {_listed(names, idle)}: at the best fit, a change"
            " has no effect on any run's time; leave that out of free, or add other runs"
        )
    _, singular, directions = np.linalg.svd(jacobian / lengths, full_matrices=False)
    if (flat := singular < 1e-5).any():
        tangled = np.linalg.norm(directions[flat], axis=0) > 1e-3
        raise ValueError(
            f"these runs cannot tell {_listed(names, tangled)} apart: a change in one can be made"
            f" up by the rest; leave {flat.sum()} of them out of free, or add other runs"
        )
    spare = residuals.size - len(names)
    noise = math.sqrt(np.sum(residuals**2) / spare) if spare else math.inf
    return np.asarray(noise * np.linalg.norm(directions / singular[:, None], axis=0) / lengths)


def _listed(names: list[str], chosen: ArrayLike) -> str:
    *others, last = (names[k] for k in np.flatnonzero(chosen))
    return f"{', '.join(others)} and {last}" if others else last
