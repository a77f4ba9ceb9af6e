"""A program's numbers from measured run times."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core.arguments import DEVICES, NON_NEGATIVE, checked, choice, reals
from fjperf._core.machine import require_memory
from fjperf._core.spmd_inputs import NUMBERS
from fjperf._core.spmd_surface import time_kernel
from fjperf._forks import broadcast_shape
from fjperf._results import Array, Result, result, unlisted
from fjperf._tables import format_cell, format_table
from fjperf.spmd._program import Program, kernel_arguments
from fjperf.spmd._surface import cycle_time

_TIMES = (
    "cpu_parallel",
    "cpu_serial",
    "comm_startup",
    "comm_transfer",
    "io_startup",
    "io_transfer",
)
_FITTABLE = (*_TIMES, "contention", "dimension", "barrier_weight")
_POSITION = {spec.name: k for k, spec in enumerate(NUMBERS)}
_MEASURED = reals(1e-30, 1e30)
_TRIALS, _STARTS = 256, 8
_STEP = 1e-7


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
    problem = _Problem(processors, io_nodes, times, io, _free_names(free), start)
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
    names = [_FITTABLE[choice("each name in free", name, _FITTABLE)] for name in free]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"free must name at least one field, and each only once, got {names!r}")
    return names


class _Problem:
    """The runs, and the model's times as a function of the free numbers, each in its own unit."""

    def __init__(
        self,
        processors: ArrayLike,
        io_nodes: ArrayLike,
        times: ArrayLike,
        io: str,
        names: list[str],
        start: Program,
    ) -> None:
        if not isinstance(start, Program):
            raise TypeError(f"start must be a fjperf.spmd.Program, got {start!r}")
        self.io, self.names, self.fixed = io, names, kernel_arguments(start, io)
        for spec, value in zip(NUMBERS, self.fixed, strict=False):
            if isinstance(value, np.ndarray):
                raise ValueError(f"{spec.name} of start must be a single number, got an array")
        runs = {
            "processors": checked("processors", processors, DEVICES),
            "io_nodes": checked("io_nodes", io_nodes, DEVICES),
            "times": checked("times", times, _MEASURED),
        }
        shape = broadcast_shape(runs)
        if runs["times"].shape != shape:
            raise ValueError(
                f"times must have one entry per run: it has shape {runs['times'].shape},"
                f" but with processors and io_nodes it broadcasts to {shape}"
            )
        if (count := math.prod(shape)) < len(names):
            raise ValueError(f"times has {count} runs, too few to fit {len(names)} free numbers")
        require_memory(24.0 * _TRIALS * count, f"a fit to {count} times", "average repeated runs")
        self.processors, self.io_nodes, self.times = (
            np.broadcast_to(values, shape).astype(float).ravel() for values in runs.values()
        )
        self.is_time = np.isin(names, _TIMES)
        self.units = np.array([self._unit(name) if name in _TIMES else 1.0 for name in names])
        valid = [NUMBERS[_POSITION[name]].valid for name in names]
        self.low = np.array([each.low for each in valid], float)
        self.high = np.where(self.is_time, np.inf, [each.high for each in valid])

    def _solve(self, numbers: dict[str, ArrayLike]) -> Array:
        arguments = list(self.fixed)
        for name, value in numbers.items():
            arguments[_POSITION[name]] = value
        # The search may pass through a program with no work, which the kernel refuses.
        arguments[0] = np.maximum(arguments[0], 1e-100)  # type: ignore[arg-type]
        times: Array = time_kernel.run((*arguments, self.processors, self.io_nodes), self.io)
        return times

    def _unit(self, name: str) -> float:
        """The largest value of a time that, by itself, would make no run take too long."""
        alone = self._solve({other: float(other == name) for other in _TIMES})
        return float(np.min(self.times / alone) if alone.max() > 1e-50 else self.times.min())

    def predict(self, points: Array) -> Array:
        """One row of times for each point."""
        columns = np.minimum(points * self.units, NON_NEGATIVE.high).T[..., None]
        return self._solve(dict(zip(self.names, columns, strict=True)))

    def residuals(self, points: Array) -> Array:
        return np.asarray(np.log(self.predict(points) / self.times))

    def jacobian(self, point: Array) -> Array:
        steps = np.diag(_STEP * np.maximum(point, 1))
        above, below = np.minimum(point + steps, self.high), np.maximum(point - steps, self.low)
        times = self.predict(np.vstack([above, below, point]))
        rises = times[: point.size] - times[point.size : -1]
        return np.asarray((rises / times[-1]).T / np.diag(above - below))

    def starting_points(self) -> Array:
        """The best of many trials, and the caller's own start."""
        draws = np.random.default_rng(0).uniform(0.02, 0.98, (_TRIALS, len(self.names)))
        trials = np.where(self.is_time, draws**2, np.where(self.low == 1, 1 / draws, draws))
        if self.is_time.any():
            trials[:, self.is_time] *= np.exp(-self.residuals(trials).mean(axis=1))[:, None]
        best = trials[np.argsort(np.square(self.residuals(trials)).sum(axis=1))[:_STARTS]]
        given = np.array([self.fixed[_POSITION[name]] or 0 for name in self.names]) / self.units
        return np.vstack([best, np.minimum(given, 1e6)]) if given[self.is_time].any() else best

    def snap_to_edges(self, point: Array) -> Array:
        """The solver only approaches the edge of a range; go there if that fits no worse."""
        allowed = np.sum(self.residuals(point) ** 2) * (1 + 1e-9) + 1e-28
        for k in range(point.size):
            for edge in (self.low[k], self.high[k]):
                trial = np.where(np.arange(point.size) == k, edge, point)
                if abs(point[k] - edge) < 1e-4 and np.sum(self.residuals(trial) ** 2) <= allowed:
                    point = trial
        return point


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
