"""Results as plain-text tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fjperf._results import Result, Variable, labels, variables

_MAX_ROWS = 20


def format_cell(value: Any) -> str:
    """Six significant digits for a float. Text that would move the cursor is escaped."""
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    return str(value) if str(value).isprintable() else repr(value)


def format_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Aligned columns: text to the left, numbers to the right."""
    lines = [list(map(format_cell, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    first = rows[0] if rows else header
    sides = ["<" if isinstance(value, str) else ">" for value in first]
    template = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(template.format(*line).rstrip() for line in lines)


def format_result(outcome: Result) -> str:
    """One table for each set of axes that the fields have, with long ones cut in the middle."""
    groups: dict[tuple[tuple[str, ...], tuple[int, ...]], dict[str, Variable]] = {}
    for name, variable in variables(outcome).items():
        groups.setdefault((variable.axes, variable.values.shape), {})[name] = variable
    names = labels(outcome)
    return "\n\n".join(_format_group(group, *key, names) for key, group in groups.items())


def _format_group(
    group: Mapping[str, Variable],
    axes: tuple[str, ...],
    shape: tuple[int, ...],
    names: Mapping[str, Sequence[str]],
) -> str:
    batch_ndim, size = len(shape) - len(axes), math.prod(shape)
    header = ["index"] * bool(batch_ndim) + [*axes, *group]

    def row(position: int) -> list[Any]:
        index = [int(i) for i in np.unravel_index(position, shape)]
        batch = [", ".join(map(str, index[:batch_ndim]))] * bool(batch_ndim)
        own = zip(axes, index[batch_ndim:], strict=True)
        places = [names[axis][i] if axis in names else str(i) for axis, i in own]
        return [*batch, *places, *(variable.values[tuple(index)] for variable in group.values())]

    if size <= _MAX_ROWS:
        return format_table(header, [row(position) for position in range(size)])
    edge = _MAX_ROWS // 4
    rows = [*map(row, range(edge)), ["..."] * len(header), *map(row, range(size - edge, size))]
    return f"{format_table(header, rows)}\n[shape {shape}]"
