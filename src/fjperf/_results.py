"""Results with named fields, and the one way to list what a result holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeAlias, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Values: TypeAlias = float | Array

_Class = TypeVar("_Class", bound=type)


class Variable(NamedTuple):
    """A field's values, and the names of its last axes (those after the batch axes)."""

    values: NDArray[Any]
    axes: tuple[str, ...]


class Result:
    """Base of the results: they print as tables, and `sweep` turns them into datasets."""

    __slots__ = ()

    def __repr__(self) -> str:
        from fjperf._tables import format_result

        return f"{type(self).__name__}\n{format_result(self)}"


def per(*axes: str) -> Any:
    """Declare the last axes of a field, such as ``per("class", "station")``."""
    return field(metadata={"axes": axes})


def names_of(axis: str) -> Any:
    """Declare that a field holds the labels of an axis."""
    return field(metadata={"labels": axis})


def unlisted() -> Any:
    """Declare a field that tables and datasets leave out."""
    return field(metadata={"unlisted": True})


@dataclass_transform(eq_default=False, field_specifiers=(per, names_of, unlisted))
def result(cls: _Class) -> _Class:
    """Make a dataclass of a `Result`. It is not frozen, as that triples the cost of making one."""
    return dataclass(slots=True, repr=False, eq=False)(cls)  # type: ignore[return-value]


def variables(outcome: Result) -> dict[str, Variable]:
    """Every field of a result that is not None. An interval `x` gives `x_lower` and `x_upper`."""
    return dict(_flatten(outcome, "", ()))


def _flatten(outcome: Any, prefix: str, axes: tuple[str, ...]) -> Iterator[tuple[str, Variable]]:
    for item in fields(outcome):
        if "labels" in item.metadata or "unlisted" in item.metadata:
            continue
        value, own_axes = getattr(outcome, item.name), axes + item.metadata.get("axes", ())
        if isinstance(value, Result):
            yield from _flatten(value, f"{prefix}{item.name}_", own_axes)
        elif value is not None:
            yield prefix + item.name, Variable(np.asarray(value), own_axes)


def labels(outcome: Any) -> dict[str, Sequence[str]]:
    """The labels that a result gives to its own axes."""
    labelled = (item for item in fields(outcome) if "labels" in item.metadata)
    return {item.metadata["labels"]: getattr(outcome, item.name) for item in labelled}


@result
class Interval(Result):
    """A lower and an upper bound."""

    lower: Values
    upper: Values


@result
class Estimate(Interval):
    """A simulated `value` with its 95% confidence interval, from `lower` to `upper`."""

    value: Values
