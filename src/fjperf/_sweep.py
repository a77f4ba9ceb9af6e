"""Sweeps as labelled datasets, computed at once or lazily on Dask."""

from __future__ import annotations

import functools
import math
import operator
import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fjperf._core.arguments import counts, scalar
from fjperf._grid import (
    Axes,
    Grid,
    ModelFunction,
    bytes_per_point,
    evaluate,
    evaluate_block,
    evaluate_with_progress,
    require_same_fields,
    shape_of,
)
from fjperf._optional import require
from fjperf._results import Variable

if TYPE_CHECKING:
    import xarray

_MAX_CHUNKS = 10**6


def sweep(
    model: ModelFunction,
    axes: Mapping[str, Any],
    *,
    chunks: int | str | Mapping[str, int] | None = None,
    progress: bool = False,
) -> xarray.Dataset:
    """Evaluate a model at every combination of the axes, and label the results.

    Parameters
    ----------
    model : callable
        Called with each axis as a keyword, shaped to broadcast against the others. It returns a
        result of fjperf, an array, or a mapping from names to those. Each must have the shape of
        the grid, and then any station and class axes that the result declares.
    axes : mapping
        The values of each argument. Anything that is not a list or an array, such as a number or a
        `Program`, is passed as it is.
    chunks : int, mapping or "auto", optional
        Make the dataset lazy, with this many values of each axis in a chunk, as in xarray. The
        chunks run on the active Dask cluster when the dataset is computed or written.
    progress : bool
        Show a bar, by calling the model on up to 50 slices of the grid. A lazy sweep leaves that
        to Dask.

    Returns
    -------
    xarray.Dataset
        One variable per field. An interval ``x`` gives ``x_lower`` and ``x_upper``. A bare array is
        named after the function, or ``value`` for a lambda.

    Notes
    -----
    A simulation with a fixed seed uses the same random streams in each chunk or slice.

    Examples
    --------
    >>> import fjperf as fj
    >>> def disk_array(disks, users):
    ...     stations = {"cpu": fj.Queue(0.005), "array": fj.ForkJoin(0.08 / disks, disks)}
    ...     return fj.Network(stations, think_time=1.0).solve(users)
    >>> data = fj.sweep(disk_array, {"disks": [2, 4, 8, 16], "users": range(1, 201)})
    >>> round(data.utilization.sel(disks=8, users=100, station="array").item(), 2)
    0.87
    """
    dataset = require("xarray", "sweep").Dataset
    swept, fixed = _split_axes(model, axes)
    model = functools.partial(model, **fixed) if fixed else model
    if chunks is not None and swept:
        grid = _lazy(model, swept, chunks)
    else:
        grid = evaluate_with_progress(model, swept) if progress else evaluate(model, swept)
    fixed = {name: value for name, value in fixed.items() if np.isscalar(value)}
    if taken := set(fixed) & set(grid.variables):
        raise ValueError(f"{taken.pop()!r} names both an axis and part of the model's result")
    names = {axis: np.array(labels, dtype=object) for axis, labels in grid.labels.items()}
    data = {name: ((*swept, *own), values) for name, (values, own) in grid.variables.items()}
    return dataset(data, coords={**swept, **fixed, **names})  # type: ignore[no-any-return]


def _split_axes(model: object, axes: object) -> tuple[Axes, dict[str, Any]]:
    if not callable(model):
        raise TypeError(f"model must be a function, got {model!r}")
    if not isinstance(axes, Mapping) or not all(isinstance(name, str) for name in axes):
        raise TypeError(f"axes must map the names of arguments to their values, got {axes!r}")
    swept, fixed = {}, {}
    for name, values in axes.items():
        if isinstance(values, np.ma.MaskedArray):
            raise TypeError(f"axis {name!r} is a masked array, whose mask would be lost")
        if isinstance(values, str | Mapping) or not np.iterable(values):
            fixed[name] = values
            continue
        try:
            swept[name] = np.asarray(values)
        except ValueError:
            swept[name] = np.array(None)
        if swept[name].ndim != 1:
            raise ValueError(f"axis {name!r} must be a list of values or one value, got {values!r}")
    return swept, fixed


def _lazy(model: ModelFunction, axes: Axes, chunks: int | str | Mapping[str, int]) -> Grid:
    array = require("dask.array", "dask")
    # Two values of each axis reveal the fields, and a model that ignores an axis.
    sample = evaluate(model, {name: values[:2] for name, values in axes.items()})
    sizes = _chunk_sizes(array, chunks, axes, bytes_per_point(sample))
    index = tuple(axes)
    pieces: list[Any] = []
    for (name, values), size in zip(axes.items(), sizes, strict=True):
        pieces += [array.from_array(values, chunks=(size,)), (name,)]
    blocks = array.blockwise(
        functools.partial(_solve_block, model, sample),
        index,
        *pieces,
        # Dask would hash the model, but a function's globals can change between two sweeps.
        name=f"sweep-{uuid.uuid4().hex}",
        align_arrays=False,  # no two share an axis, and aligning them warns of "many chunks"
        meta=np.empty((0,) * len(index), object),
    )
    lazy = {}
    for name, (values, own) in sample.variables.items():
        field = array.blockwise(
            operator.itemgetter(name),
            index + own,
            blocks,
            index,
            new_axes=dict(zip(own, values.shape[len(index) :], strict=True)),
            token=name,
            meta=np.empty((0,) * values.ndim, values.dtype),
        )
        lazy[name] = Variable(field, own)
    return Grid(axes, lazy, sample.labels)


def _chunk_sizes(array: Any, chunks: object, axes: Axes, point_bytes: int) -> Any:
    def size(name: str, value: Any) -> int | str:
        whole_or_auto = isinstance(value, int | str) and value in (-1, "auto")
        return value if whole_or_auto else int(scalar(name, value, counts(1, 1e15)))

    if isinstance(chunks, Mapping):
        if unknown := [name for name in chunks if name not in axes]:
            raise ValueError(f"chunks names {unknown[0]!r}, which is not one of {list(axes)}")
        wanted = [size(f"chunks[{name!r}]", chunks.get(name, -1)) for name in axes]
    else:
        wanted = [size("chunks", chunks)] * len(axes)
    point = np.dtype((np.void, max(point_bytes, 1)))
    sizes = array.core.normalize_chunks(tuple(wanted), shape_of(axes), dtype=point)
    if (count := math.prod(map(len, sizes))) > _MAX_CHUNKS:
        raise ValueError(f"that makes {count:,} chunks, over the limit of 1e+06; use larger ones")
    return sizes


def _solve_block(
    model: ModelFunction, sample: Grid, *axes: NDArray[Any]
) -> dict[str, NDArray[Any]]:
    block = evaluate_block(model, dict(zip(sample.axes, axes, strict=True)))
    require_same_fields(block, sample.variables)
    return {name: variable.values for name, variable in block.variables.items()}
