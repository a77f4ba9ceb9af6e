"""The strokes that the pictures of `fjperf.plot` and of the command line share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fjperf._optional import require
from fjperf._tables import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_MARKERS = 25


def axes_or_current(ax: Axes | None) -> Axes:
    """`ax`, or pyplot's current axes."""
    return require("matplotlib.pyplot", "plot").gca() if ax is None else ax


def as_text(text: str) -> str:
    """Keep Matplotlib from reading a user's text as mathematics, or hiding it from a legend."""
    text = format_cell(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def draw_curve(
    ax: Axes,
    x: NDArray[Any],
    values: Any,
    lower: Any = None,
    upper: Any = None,
    label: str | None = None,
    band_label: str | None = None,
) -> Line2D:
    """A line, a band, or a line inside a band of its colour."""
    if values is None:
        (line,) = ax.plot(x, upper, linewidth=0.8)
        ax.plot(x, lower, linewidth=0.8, color=line.get_color())
        band_label = band_label or label
    else:
        marker = "o" if len(x) <= _MOST_MARKERS else ""
        (line,) = ax.plot(x, values, marker=marker, markersize=3, label=label and as_text(label))
    if lower is not None:
        style = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0}
        ax.fill_between(x, lower, upper, label=band_label and as_text(band_label), **style)  # type: ignore[arg-type]
    ax.grid(alpha=0.3)
    _tick_whole_numbers(ax.xaxis, x)
    return line


def draw_map(
    ax: Axes, x: NDArray[Any], y: NDArray[Any], values: NDArray[Any], name: str | None, **style: Any
) -> None:
    """`values[i, j]` as the colour at (`x[i]`, `y[j]`), with a colour bar if it has a `name`."""
    cells = np.ma.masked_invalid(values.T.astype(float))
    mesh = ax.pcolormesh(_edges(x), _edges(y), cells, rasterized=True, **style)
    if name:
        ax.figure.colorbar(mesh, ax=ax, label=name)
    _tick_whole_numbers(ax.xaxis, x)
    _tick_whole_numbers(ax.yaxis, y)


def _edges(centres: NDArray[Any]) -> NDArray[np.float64]:
    centres = centres.astype(float)
    halves = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    inner = centres[:-1] + halves[: len(centres) - 1]
    return np.concatenate([centres[:1] - halves[0], inner, centres[-1:] + halves[-1]])


def _tick_whole_numbers(axis: Any, values: NDArray[Any]) -> None:
    if values.dtype.kind in "iu" and axis.get_scale() == "linear":
        axis.get_major_locator().set_params(integer=True)


def show_legend(ax: Axes, above: bool = False) -> Axes:
    """Add the legend: inside, or above a picture that it would cover."""
    if above:
        ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=3,
            frameon=False,
            borderaxespad=0.2,
            handletextpad=0.2,
            columnspacing=0.8,
        )
    else:
        ax.legend(loc="best")
    return ax
