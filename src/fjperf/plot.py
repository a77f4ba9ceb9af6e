"""Pictures of each family, on Matplotlib.

Each function draws on `ax`, or on the current axes, and returns them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import fjperf as fj
from fjperf._core.arguments import (
    DEVICES,
    NON_NEGATIVE,
    OPEN_FRACTION,
    POPULATION,
    POSITIVE,
    Range,
    checked,
    scalar,
)
from fjperf._drawing import axes_or_current, draw_curve, draw_map, show_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["latency", "response_time", "speedup", "stability", "tail", "throughput"]


def throughput(
    network: fj.Network,
    population: ArrayLike,
    *,
    method: str = "refined",
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A network's throughput against its population, inside the band of `Network.bounds`.

    Examples
    --------
    >>> import fjperf as fj
    >>> network = fj.Network({"array": fj.ForkJoin(0.01, branches=8)}, think_time=1.0)
    >>> fj.plot.throughput(network, range(1, 201)).get_ylabel()
    'throughput'
    """
    return _closed_curve("throughput", network, population, method, label, ax)


def response_time(
    network: fj.Network,
    population: ArrayLike,
    *,
    method: str = "refined",
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A network's response time against its population, inside the band of `Network.bounds`."""
    return _closed_curve("response_time", network, population, method, label, ax)


def _closed_curve(
    field: str, network: Any, population: ArrayLike, method: str, label: str | None, ax: Axes | None
) -> Axes:
    if not isinstance(network, fj.Network):
        raise TypeError(f"network must be a Network, got {network!r}")
    jobs = _axis("population", population, POPULATION)
    _require_one("the network", network.bounds(1).throughput.lower)
    band = getattr(network.bounds(jobs), field)
    values = getattr(network.solve(jobs, method=method), field)
    ax = axes_or_current(ax)
    draw_curve(
        ax, jobs, values, band.lower, band.upper, label or method, None if label else "bounds"
    )
    ax.set(
        xlabel="population", ylabel=field.replace("_", " "), ylim=(0, 1.05 * ax.dataLim.ymax or 1)
    )
    return show_legend(ax)


def latency(
    *,
    arrival_rate: ArrayLike,
    q: float | None = None,
    target: float | None = None,
    label: str | None = None,
    ax: Axes | None = None,
    **system: Any,
) -> Axes:
    """A fan-out queue's mean response time, or its `q`-quantile, against the arrival rate.

    `system` holds the other arguments of `fanout.response_time`. A `target` is drawn as a line,
    with a mark at the highest rate that meets it. Overloaded rates are left out.

    Examples
    --------
    >>> import fjperf as fj
    >>> system = {"service_time": 1.0, "branches": 100, "width": 10}
    >>> fj.plot.latency(arrival_rate=range(10), q=0.99, target=25, **system).get_ylabel()
    'p99 response time'
    """
    rates = _axis("arrival_rate", arrival_rate, NON_NEGATIVE)
    q = None if q is None else scalar("q", q, OPEN_FRACTION)
    name = "mean" if q is None else f"p{100 * q:g}"

    def times(rate: ArrayLike) -> Any:
        if q is None:
            return fj.fanout.response_time(arrival_rate=rate, **system)
        return fj.fanout.quantile(q=q, arrival_rate=rate, **system)

    _require_one("the system", times(0))
    values = times(rates)
    ax = axes_or_current(ax)
    line = draw_curve(ax, rates, values, label=label or name)
    ax.set(xlabel="arrival rate", ylabel=f"{name} response time")
    if target is not None:
        target = scalar("target", target, POSITIVE)
        if not any(other.get_label() == f"target {target:g}" for other in ax.lines):
            ax.axhline(target, color="0.3", linestyle="--", linewidth=1, label=f"target {target:g}")
        if times(0) <= target and "method" not in system:  # only the default has an inverse
            most = float(fj.fanout.max_arrival_rate(target=target, q=q, **system))
            ax.plot(most, target, "o", color=line.get_color())
            ax.annotate(
                f"{float(f'{most:.3g}'):,g}",
                (most, target),
                (-4, 5),
                textcoords="offset points",
                ha="right",
            )
        ax.set_ylim(0, 2 * max(target, times(0)))
    else:
        ax.set_ylim(0, 1.05 * ax.dataLim.ymax if np.isfinite(ax.dataLim.ymax) else 1)
    return show_legend(ax)


def speedup(
    program: fj.spmd.Program,
    processors: ArrayLike,
    io_nodes: ArrayLike,
    *,
    io: str = "sync",
    budget: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A program's speedup over a grid of machines, with a star on the best of them.

    With a `budget`, machines whose processors and I/O nodes add up to more are left blank.

    Examples
    --------
    >>> import fjperf as fj
    >>> program = fj.spmd.Program(cpu_parallel=100, comm_startup=0.1, io_transfer=10)
    >>> fj.plot.speedup(program, range(1, 65), range(1, 17), budget=64).get_xlabel()
    'processors'
    """
    p, d = _axis("processors", processors, DEVICES), _axis("io_nodes", io_nodes, DEVICES)
    _require_one("the program", fj.spmd.speedup(program, p[-1], io=io))
    surface = np.asarray(fj.spmd.speedup(program, p[:, None], d, io=io, undefined="nan"))
    if budget is not None:
        surface[np.add.outer(p, d, dtype=float) > scalar("budget", budget, DEVICES)] = np.nan
    if np.isnan(surface).all():
        raise ValueError(f"no machine of the grid is within budget={budget!r} and runs the program")
    # The smallest machine among those that tie, as in spmd.best.
    i, j = np.argwhere(surface >= np.nanmax(surface) * (1 - 1e-9))[0]
    ax = axes_or_current(ax)
    draw_map(ax, p, d, surface, "speedup")
    text = f"best: {surface[i, j]:.3g} on {p[i]:.0f} processors, {d[j]:.0f} I/O nodes"
    ax.plot(p[i], d[j], "*", markersize=14, color="white", mec="black", label=text, clip_on=False)
    ax.set(xlabel="processors", ylabel="I/O nodes")
    return show_legend(ax, above=True)


def stability(
    *, mappers: ArrayLike, reducers: ArrayLike, ax: Axes | None = None, **system: Any
) -> Axes:
    """Which numbers of mappers and reducers keep a pipeline stable.

    `system` holds the other arguments of `mapreduce.is_stable`. With the exact method, the
    overloaded pipelines that ``method="lin"`` calls stable have a colour of their own.

    Examples
    --------
    >>> import fjperf as fj
    >>> system = {"arrival_rate": 9.5, "map_time": 1.0, "reduce_time": 1.0}
    >>> fj.plot.stability(mappers=range(5, 21), reducers=range(5, 21), **system).get_ylabel()
    'reducers'
    """
    m, r = _axis("mappers", mappers, DEVICES), _axis("reducers", reducers, DEVICES)
    _require_one("the system", fj.mapreduce.is_stable(mappers=1, reducers=1, **system))
    grid: dict[str, Any] = {"mappers": m[:, None], "reducers": r} | system
    stable = np.asarray(fj.mapreduce.is_stable(**grid))
    grid["method"] = "lin"
    by_lin = np.asarray(fj.mapreduce.is_stable(**grid))
    verdicts = np.select([np.isnan(stable), stable == 1, by_lin == 1], [np.nan, 0, 1], 2)
    ax = axes_or_current(ax)
    from matplotlib.colors import ListedColormap

    colours = {"stable": "#4c9bd1", 'stable by "lin" only': "#f2a93b", "overloaded": "0.9"}
    palette = ListedColormap(list(colours.values()))
    draw_map(ax, m, r, verdicts, None, cmap=palette, vmin=0, vmax=2)
    for verdict, (name, colour) in enumerate(colours.items()):
        if (verdicts == verdict).any():
            ax.plot([], [], "s", markersize=10, color=colour, label=name)
    ax.set(xlabel="mappers", ylabel="reducers")
    return show_legend(ax, above=True)


def tail(
    P: Any, *, levels: ArrayLike | None = None, exact: bool = True, ax: Axes | None = None
) -> Axes:
    """The stationary probability of being at or above each state, between its ≤st bounds.

    With `levels`, as in `markov.st_bound`, it is that of each level, between the lumped bounds.
    Pass ``exact=False`` for a chain too large to solve.

    Examples
    --------
    >>> import fjperf as fj
    >>> fj.plot.tail([[0.7, 0.2, 0.1], [0.8, 0.1, 0.1], [0.2, 0.4, 0.4]]).get_yscale()
    'log'
    """
    from scipy import sparse

    fj.markov.is_monotone(P)  # names what is wrong with P before arithmetic hides it
    # The lazy chain has the same stationary law, and bounds that are never looser.
    matrix = sparse.csr_array(getattr(P, "matrix", P), dtype=float)
    lazy = (matrix + sparse.identity(matrix.shape[0])) / 2
    sides = "lower", "upper"
    laws: list[Any] = [
        fj.markov.st_bound(lazy, side=side, levels=levels).stationary() for side in sides
    ]
    if exact:
        law = fj.markov.stationary(P)
        laws.append(law if levels is None else np.bincount(np.asarray(levels, np.intp), law))
    lower, upper, *truth = (np.cumsum(law[::-1])[::-1] for law in laws)
    ax = axes_or_current(ax)
    places = np.arange(len(upper))
    # A bound can be 0 or vanishingly small, and the picture is of the chain's own tail.
    shown = truth[0] if truth else np.r_[lower, upper]
    floor = max(shown[shown > 0].min() / 100, 1e-300)
    lower, upper = np.maximum(lower, floor / 10), np.maximum(upper, floor / 10)
    draw_curve(ax, places, truth[0] if truth else None, lower, upper, "exact", "≤st bounds")
    kind = "state" if levels is None else "level"
    ax.set(yscale="log", ylim=(floor, 2), xlabel=f"{kind} k", ylabel=f"Pr({kind} ≥ k)")
    return show_legend(ax)


def _axis(name: str, values: ArrayLike, valid: Range) -> NDArray[Any]:
    array = checked(name, values, valid)
    if array.ndim > 1 or not array.size:
        raise ValueError(f"{name} must be a list of values to draw, got shape {array.shape}")
    return np.unique(array)


def _require_one(what: str, values: Any) -> None:
    if np.ndim(values):
        raise ValueError(f"{what} has arrays in it; draw one at a time, on the same ax")
