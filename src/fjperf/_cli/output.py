"""A grid of results as a table, CSV or JSON, and files that appear whole or not at all."""

import csv
import errno
import json
import math
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from fjperf._grid import Grid, open_grid
from fjperf._tables import format_table

_MAX_TABLE_CELLS = 5_000_000
_ROWS_AT_ONCE = 10_000


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a path to write to, and move what was written to `path` if all went well."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    # A pipe, a device or what an open descriptor leads to must not be replaced.
    if path.parent in (Path("/dev"), Path("/dev/fd")) or (path.exists() and not path.is_file()):
        yield path
        return
    target = Path(os.path.realpath(path))
    try:
        folder = tempfile.TemporaryDirectory(prefix=".fjperf-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    with folder:
        draft = Path(folder.name, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _labels(grid: Grid, axis: str, size: int) -> Sequence[str]:
    return grid.labels.get(axis) or [str(k) for k in range(size)]


def write_table(grid: Grid, stream: TextIO) -> None:
    """One table for the whole model, and one more with a row for each station."""
    if (cells := sum(values.size for values, _ in grid.variables.values())) > _MAX_TABLE_CELLS:
        raise ValueError(
            f"a table of {cells:,} numbers is over the limit of {_MAX_TABLE_CELLS:,};"
            " use --csv, or sweep with -o NAME.zarr"
        )
    tables = []
    for own in dict.fromkeys(variable.axes for variable in grid.variables.values()):
        columns = {name: v.values for name, v in grid.variables.items() if v.axes == own}
        shape = next(iter(columns.values())).shape
        sizes = zip(own, shape[len(grid.axes) :], strict=True)
        names = {axis: np.array(_labels(grid, axis, size), object) for axis, size in sizes}
        columns = open_grid({**grid.axes, **names}) | columns
        rows = [row for block in _row_blocks(list(columns.values()), shape) for row in block]
        tables.append(format_table(list(columns), rows))
    print("\n\n".join(tables), file=stream)


def _row_blocks(columns: list[NDArray[Any]], shape: tuple[int, ...]) -> Iterator[Any]:
    flat = [np.broadcast_to(column, shape).flat for column in columns]
    for start in range(0, math.prod(shape), _ROWS_AT_ONCE):
        yield zip(*(column[start : start + _ROWS_AT_ONCE].tolist() for column in flat), strict=True)


def _wide_columns(grid: Grid) -> dict[tuple[str, ...], NDArray[Any]]:
    """A column for each number at a point. No key starts with the user's own text."""
    columns: dict[tuple[str, ...], NDArray[Any]] = {}
    for name, values in open_grid(grid.axes).items():
        columns[name,] = values
    for name, (values, own) in grid.variables.items():
        if not own:
            columns[name,] = values
            continue
        (axis,) = own
        for k, label in enumerate(_labels(grid, axis, values.shape[-1])):
            columns[f"{axis}s", label, name] = values[..., k]
    return columns


def write_csv(grid: Grid, stream: TextIO) -> None:
    """A row for each point. A station's columns are named like ``stations.cpu.utilization``."""
    columns, writer = _wide_columns(grid), csv.writer(stream, lineterminator="\n")
    writer.writerow(map(".".join, columns))
    for block in _row_blocks(list(columns.values()), grid.shape):
        writer.writerows(block)


def write_json(grid: Grid, stream: TextIO) -> None:
    """An object for each point, in a list if anything is swept."""
    columns = _wide_columns(grid)
    stream.write("[\n" if grid.axes else "")
    separator = ""
    for block in _row_blocks(list(columns.values()), grid.shape):
        for row in block:
            stream.write(separator + json.dumps(_record(columns, row)))
            separator = ",\n"
    stream.write("\n]\n" if grid.axes else "\n")


def _record(keys: Any, row: Sequence[Any]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for (*tables, name), value in zip(keys, row, strict=True):
        table = record
        for inner in tables:
            table = table.setdefault(inner, {})
        # JSON has no such numbers. Python's float and JavaScript's Number both read this string.
        finite = not isinstance(value, float) or math.isfinite(value)
        table[name] = value if finite else None if math.isnan(value) else "Infinity"
    return record


WRITERS = {"table": write_table, "csv": write_csv, "json": write_json}
