"""Evaluate a model on the open grid of named axes, whole or block by block."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fjperf._core.machine import require_memory
from fjperf._progress import progress_bar
from fjperf._results import Result, Variable, labels, variables

Axes: TypeAlias = Mapping[str, NDArray[Any]]
ModelFunction: TypeAlias = Callable[..., Any]

_PROGRESS_STEPS = 50


class Grid(NamedTuple):
    """A model's results. Each has the grid's axes and then its own, which may have labels."""

    axes: Axes
    variables: dict[str, Variable]
    labels: dict[str, Sequence[str]]

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.axes)


def shape_of(axes: Axes) -> tuple[int, ...]:
    """The shape of the grid."""
    return tuple(map(len, axes.values()))


def open_grid(axes: Axes) -> dict[str, NDArray[Any]]:
    """Each axis as an array that is 1 long along the others."""
    return {
        name: values.reshape([len(values) if other == name else 1 for other in axes])
        for name, values in axes.items()
    }


def evaluate(model: ModelFunction, axes: Axes) -> Grid:
    """Call the model once, and check that each result has the shape of the grid."""
    outcome, shape = model(**open_grid(axes)), shape_of(axes)
    found: dict[str, Variable] = {}
    names: dict[str, Sequence[str]] = {}
    if isinstance(outcome, Result):
        found, names = variables(outcome), labels(outcome)
    else:
        parts = outcome if isinstance(outcome, Mapping) else {_name_of(model): outcome}
        for name, part in parts.items():
            if isinstance(part, Result):
                found |= {f"{name}_{key}": value for key, value in variables(part).items()}
                names |= labels(part)
            elif isinstance(part, np.ndarray | np.generic | Real):
                found[name] = Variable(np.asarray(part), ())
            else:
                raise TypeError(
                    "the model must return an array, a result of fjperf or a mapping of those,"
                    f" got {type(part).__name__}"
                )
    for name, (values, own) in found.items():
        if values.ndim != len(shape) + len(own) or values.shape[: len(shape)] != shape:
            expected = ", ".join([f"{axis}: {len(axes[axis])}" for axis in axes] + [*own])
            raise ValueError(
                f"the model's {name} has shape {values.shape}, not the grid's ({expected}): the"
                " model must use every axis, and none as its axis of stations or classes"
            )
        if taken := {name, *own} & set(axes):
            raise ValueError(f"{taken.pop()!r} names both an axis and part of the model's result")
    return Grid(axes, found, names)


def _name_of(model: ModelFunction) -> str:
    name = getattr(getattr(model, "func", model), "__name__", "")
    return name if name.isidentifier() else "value"


def evaluate_block(model: ModelFunction, axes: Axes) -> Grid:
    """`evaluate` on part of a grid. An index in an error is then the block's, so say which."""
    try:
        return evaluate(model, axes)
    except ValueError as error:
        corner = ", ".join(f"{name}={values[0]}" for name, values in axes.items() if len(values))
        error.add_note(f"in the block of the grid that starts at {corner}")
        raise


def evaluate_with_progress(model: ModelFunction, axes: Axes, show: bool = True) -> Grid:
    """`evaluate`, in slices along one axis."""
    shape = shape_of(axes)
    if math.prod(shape) <= 1:
        return evaluate(model, axes)
    # Each slice of a curve over populations would start again from one job.
    name = max(
        axes, key=lambda name: (name != "population" and len(axes[name]) > 1, len(axes[name]))
    )
    position, length = list(axes).index(name), len(axes[name])
    step = max(math.ceil(length / _PROGRESS_STEPS), 2)  # 1 would hide a result's wrong shape
    whole: dict[str, Variable] = {}
    with progress_bar(math.prod(shape), "sweeping", show) as advance:
        for start in range(0, length, step):
            part = slice(start, start + step)
            block = evaluate_block(model, {**axes, name: axes[name][part]})
            whole = whole or _allocate(block, shape)
            require_same_fields(block, whole)
            for key, (values, _) in block.variables.items():
                whole[key].values[(*[slice(None)] * position, part)] = values
            advance(math.prod(block.shape))
    return Grid(axes, whole, block.labels)


def require_same_fields(block: Grid, first: Mapping[str, Variable]) -> None:
    """Blocks are stored as the first was, so none may have other fields or a wider type."""
    for name in block.variables.keys() | first.keys():
        if name not in first or name not in block.variables:
            raise ValueError(f"the model returns {name} for only part of the grid")
        kind, expected = block.variables[name].values.dtype, first[name].values.dtype
        if not np.can_cast(kind, expected):
            raise ValueError(f"the model returns {name} as {expected} and as {kind}; use one type")


def bytes_per_point(grid: Grid) -> int:
    """The size of all the results at one point."""
    parts = (values for values, _ in grid.variables.values())
    return sum(part.itemsize * math.prod(part.shape[len(grid.axes) :]) for part in parts)


def _allocate(block: Grid, shape: tuple[int, ...]) -> dict[str, Variable]:
    size = bytes_per_point(block) * math.prod(shape)
    require_memory(size, f"the result for shape {shape}", "sweep it in chunks, to Zarr")
    return {
        name: Variable(np.empty(shape + values.shape[len(shape) :], values.dtype), own)
        for name, (values, own) in block.variables.items()
    }
