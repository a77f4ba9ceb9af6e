"""What --plot draws."""

from pathlib import Path
from typing import Any

import numpy as np

import fjperf as fj
from fjperf._drawing import as_text, draw_curve, draw_map, show_legend
from fjperf._files.run_times import RunTimes
from fjperf._grid import Grid
from fjperf._optional import require

_MOST_CURVES = 10
_MOST_STATES_SOLVED = 20_000
_DRAWN = ("throughput", "capacity", "speedup", "response_time", "quantile", "max_arrival_rate")


def new_figure(path: Path) -> Any:
    """An empty figure that can be saved as `path`. It needs no display."""
    figure = require("matplotlib.figure", "plot").Figure(layout="constrained")
    if path.suffix[1:].lower() not in ("png", "svg", "pdf"):
        raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, got {path.name!r}")
    return figure


def draw_grid(grid: Grid, figure: Any) -> None:
    """A panel for each main figure: curves along the longest axis, or a map of two long ones."""
    names = sorted(grid.axes, key=lambda name: -len(grid.axes[name]))
    curves = int(np.prod([len(grid.axes[name]) for name in names[1:]]))
    if not names or (curves > _MOST_CURVES and len(names) > 2):
        raise ValueError(
            "--plot needs one or two keys under [sweep], or more that make at most"
            f" {_MOST_CURVES} curves"
        )
    order = [list(grid.axes).index(name) for name in names]
    ranks = [np.argsort(grid.axes[name]) for name in names]
    x, *others = (grid.axes[name][rank] for name, rank in zip(names, ranks, strict=True))
    arrays = {
        name: values.transpose(order)[np.ix_(*ranks)].reshape(len(x), curves)
        for name, (values, own) in grid.variables.items()
        if not own
    }
    fields = [field for field in _DRAWN if field in arrays or f"{field}_upper" in arrays]
    figure.set_size_inches(5.5 * len(fields), 4.2)
    for field, ax in zip(fields, figure.subplots(1, len(fields), squeeze=False)[0], strict=True):
        value = arrays.get(field, arrays.get(f"{field}_value"))
        parts = value, arrays.get(f"{field}_lower"), arrays.get(f"{field}_upper")
        title = field.replace("_", " ")
        ax.set_xlabel(as_text(names[0]))
        if curves > _MOST_CURVES:
            shown = arrays[f"{field}_upper"] if value is None else value
            draw_map(ax, x, others[0], shown, title + ", at most" * (value is None))
            ax.set_ylabel(as_text(names[1]))
            continue
        for k, index in enumerate(np.ndindex(*map(len, others))):
            settings = zip(names[1:], others, index, strict=True)
            label = ", ".join(f"{name} = {values[i]:g}" for name, values, i in settings)
            line, lower, upper = (None if part is None else part[:, k] for part in parts)
            draw_curve(ax, x, line, lower, upper, label or None)
        ax.set_ylabel(title)
        ax.set_ylim(bottom=0)
        if others:
            show_legend(ax)


def draw_tail(matrix: Any, figure: Any) -> None:
    """The chain's tail between its bounds."""
    ax = fj.plot.tail(matrix, exact=matrix.shape[0] <= _MOST_STATES_SOLVED, ax=figure.subplots())
    ax.set_xlabel("state k, counted from 0")


def draw_fit(runs: RunTimes, program: Any, io: str, figure: Any) -> None:
    """The measured times, and the fitted program's, for each number of I/O nodes."""
    ax, node_counts = figure.subplots(), np.unique(runs.io_nodes)
    ax.set(xscale="log", yscale="log", xlabel="processors", ylabel="time")
    sizes = np.unique(np.geomspace(runs.processors.min(), runs.processors.max(), 200).round())
    for nodes in node_counts:
        label = f"io_nodes = {nodes:g}" if len(node_counts) > 1 else "fitted"
        (line,) = ax.plot(sizes, fj.spmd.cycle_time(program, sizes, nodes, io=io), label=label)
        here = runs.io_nodes == nodes
        ax.plot(runs.processors[here], runs.times[here], "o", color=line.get_color())
    ax.plot([], [], "o", color="0.4", label="measured")
    ax.grid(alpha=0.3, which="both")
    show_legend(ax)
