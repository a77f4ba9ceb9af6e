"""How a kernel declares its arguments, and the messages that the driver makes from that."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core.arguments import Range, as_array, at_index, checked


class Input(NamedTuple):
    """An argument. Its last axes are the item `axes`; the others are batch axes and broadcast.

    The first input's last item axis must be there, and nothing stretches it. A `curve` input is
    a count that the kernel passes in rising order, so that many values of it cost one pass.
    """

    name: str
    valid: Range
    axes: tuple[str, ...] = ()
    optional: bool = False
    curve: bool = False


class Output(NamedTuple):
    """A result: a float, or an array with the batch axes followed by the item `axes`."""

    name: str
    axes: tuple[str, ...] = ()


class Columns(NamedTuple):
    """An argument with one item axis, given item by item so that none is copied to stack them."""

    values: Sequence[ArrayLike]
    labels: Sequence[str]


Argument = ArrayLike | Columns | None


def _operands(
    inputs: Sequence[Input], arguments: Sequence[Argument]
) -> Iterator[tuple[str, ArrayLike, Input]]:
    for spec, argument in zip(inputs, arguments, strict=True):
        if isinstance(argument, Columns):
            for value, label in zip(*argument, strict=True):
                yield f"{spec.name} of {label!r}", value, spec._replace(axes=())
        elif argument is not None:
            yield spec.name, argument, spec


def check_values(inputs: Sequence[Input], arguments: Sequence[Argument]) -> None:
    """Raise for the first value that is out of its range."""
    for name, value, spec in _operands(inputs, arguments):
        checked(name, value, spec.valid)


def batch_size(inputs: Sequence[Input], arguments: Sequence[Argument]) -> int:
    """The number of points in a call, without reading any."""
    shapes = [
        as_array(name, value).shape[: -len(spec.axes) or None]
        for name, value, spec in _operands(inputs, arguments)
    ]
    try:
        return math.prod(np.broadcast_shapes(*shapes))
    except ValueError:
        raise shape_error(inputs, arguments) from None


def shape_error(inputs: Sequence[Input], arguments: Sequence[Argument]) -> ValueError:
    """The error for arguments whose shapes do not fit together."""
    first = inputs[0]
    if first.axes and not isinstance(arguments[0], Columns) and np.ndim(arguments[0]) == 0:  # type: ignore[arg-type]
        return ValueError(
            f"{first.name} must have one entry per {first.axes[-1]} on its last axis,"
            f" got {arguments[0]!r}"
        )
    shapes = [
        f"{name} {shape}" + (f" as (..., {', '.join(spec.axes)})" if spec.axes else "")
        for name, value, spec in _operands(inputs, arguments)
        if (shape := as_array(name, value).shape)
    ]
    rule = f"; only {first.name} sets the length of the {first.axes[-1]} axis" if first.axes else ""
    return ValueError(f"shapes do not fit together: {', '.join(shapes)}{rule}")


def point_error(
    template: str, values: Mapping[str, object], position: int, shape: tuple[int, ...]
) -> ValueError:
    """The error for one point of a batch, with its arguments put into the kernel's message."""
    plain = {
        name: int(value) if isinstance(value, float) and _is_count(value) else value
        for name, value in values.items()
    }
    index = [int(i) for i in np.unravel_index(position, shape)]
    return ValueError(at_index(index) + template.format_map(plain))


def _is_count(value: float) -> bool:
    return math.isfinite(value) and value.is_integer() and abs(value) <= 2**53
