"""Measured runs and a program's free numbers, as a least-squares problem."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core.arguments import DEVICES, NON_NEGATIVE, broadcast_shape, checked, reals
from fjperf._core.machine import require_memory
from fjperf._core.spmd_inputs import NUMBERS
from fjperf._core.spmd_surface import time_kernels
from fjperf._results import Array
from fjperf.spmd._program import Program, kernel_arguments

_TIMES = (
    "cpu_parallel",
    "cpu_serial",
    "comm_startup",
    "comm_transfer",
    "io_startup",
    "io_transfer",
)
FITTABLE = (*_TIMES, "contention", "dimension", "barrier_weight")
_POSITION = {spec.name: k for k, spec in enumerate(NUMBERS)}
_MEASURED = reals(1e-30, 1e30)
_TRIALS = 256
_STEP = 1e-7


class Problem:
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
        machines = (self.processors, self.io_nodes)
        times: Array = time_kernels[False].run((*arguments, *machines), self.io)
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
        """Good ones among many trials, and the caller's own start."""
        draws = np.random.default_rng(0).uniform(0.02, 0.98, (_TRIALS, len(self.names)))
        trials = np.where(self.is_time, draws**2, np.where(self.low == 1, 1 / draws, draws))
        if self.is_time.any():
            trials[:, self.is_time] *= np.exp(-self.residuals(trials).mean(axis=1))[:, None]
        order = np.argsort(np.square(self.residuals(trials)).sum(axis=1))
        # The best few tend to share a valley, so each number also gets a low and a high start.
        ranks = trials[order].argsort(axis=0).argsort(axis=0) / _TRIALS
        chosen = {0, 1, *(ranks < 0.15).argmax(axis=0), *(ranks > 0.85).argmax(axis=0)}
        best = trials[order[sorted(chosen)]]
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
