"""Check a TOML document against the keys that a family takes, and read its [sweep] table."""

import difflib
import math
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fjperf._core.arguments import choice, counts, reals, scalar

Key: TypeAlias = tuple[str, ...]

MAX_AXIS_LENGTH = 10**7
_FINITE = reals(-1e100, 1e100)


class Leaf(Enum):
    """What a value may be. Numbers can be swept."""

    TEXT = "a string"
    FLAG = "true or false"
    NUMBER = "a number"
    TIMES = "a number, or a list with one per branch"
    WIDTH = "a number, or a table from widths to probabilities"


class Each(NamedTuple):
    """A table whose keys the user chooses."""

    schema: "Schema"


Schema: TypeAlias = Leaf | Each | Mapping[str, "Schema"]

_TYPES: dict[Leaf, tuple[type, ...]] = {Leaf.TEXT: (str,), Leaf.FLAG: (bool,)}
_RANGE: Schema = dict.fromkeys(["start", "stop", "step", "count"], Leaf.NUMBER) | {
    "scale": Leaf.TEXT
}


def dotted(key: Key) -> str:
    """The key as it is written in messages and as the name of an axis."""
    return ".".join(key)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _children(table: object, schema: Schema, key: Key) -> Iterator[tuple[Any, Schema, Key]]:
    if not isinstance(table, dict):
        raise ValueError(f"{dotted(key)} must be a table, got {table!r}")
    for name, value in table.items():
        if isinstance(schema, Each):
            yield value, schema.schema, (*key, name)
        elif isinstance(schema, Mapping) and name in schema:
            yield value, schema[name], (*key, name)
        else:
            known = list(schema) if isinstance(schema, Mapping) else []
            close = difflib.get_close_matches(name.lower(), known, 1)
            hint = f"did you mean {close[0]}?" if close else f"use one of {', '.join(known)}"
            raise ValueError(f"unknown key {dotted((*key, name))}; {hint}")


def check(value: object, schema: Schema, key: Key = ()) -> None:
    """Raise ValueError for the first unknown key or wrong type."""
    if not isinstance(schema, Leaf):
        for child in _children(value, schema, key):
            check(*child)
    elif schema is Leaf.TIMES and isinstance(value, list):
        for branch, time in enumerate(value):
            check(time, Leaf.NUMBER, (*key[:-1], f"{key[-1]}[{branch}]"))
    elif schema is Leaf.WIDTH and isinstance(value, dict):
        check(value, Each(Leaf.NUMBER), key)
        if odd := [width for width in value if not width.isdecimal() or width[0] == "0"]:
            raise ValueError(f"each key of {dotted(key)} must be a width, got {odd[0]!r}")
    elif type(value) not in _TYPES.get(schema, (int, float)):
        hint = "; swept values go under [sweep]" if isinstance(value, list | dict) else ""
        raise ValueError(f"{dotted(key)} must be {schema.value}, got {value!r}{hint}")


def read_axes(
    table: object, schema: Schema, key: Key = ("sweep",)
) -> Iterator[tuple[Key, NDArray[Any]]]:
    """The keys under [sweep], each with its values."""
    if schema in (Leaf.TEXT, Leaf.FLAG):
        raise ValueError(f"{dotted(key)} is not a number, so it cannot be swept")
    if not isinstance(schema, Leaf):
        for child in _children(table, schema, key):
            yield from read_axes(*child)
    elif isinstance(table, dict):
        check(table, _RANGE, key)
        yield key[1:], _read_range(table, dotted(key))
    elif isinstance(table, list) and table and all(map(_is_number, table)):
        yield key[1:], np.array(table)
    else:
        raise ValueError(
            f"{dotted(key)} must be a list of numbers or {{ start, stop, step or count }},"
            f" got {table!r}"
        )


def _read_range(table: dict[str, Any], name: str) -> NDArray[Any]:
    if missing := [end for end in ("start", "stop") if end not in table]:
        raise ValueError(f"{name} needs {missing[0]}")
    start, stop = (scalar(f"{name}.{end}", table[end], _FINITE) for end in ("start", "stop"))
    logarithmic = choice(f"{name}.scale", table.get("scale", "linear"), ("linear", "log"))
    if "count" in table:
        if "step" in table:
            raise ValueError(f"{name} has both step and count; give one")
        count = int(scalar(f"{name}.count", table["count"], counts(2, MAX_AXIS_LENGTH)))
        if logarithmic and min(start, stop) <= 0:
            raise ValueError(f"{name} has a log scale, so start and stop must be above 0")
        values = (np.geomspace if logarithmic else np.linspace)(start, stop, count)
    elif logarithmic:
        raise ValueError(f"{name} has a log scale, so it needs count")
    elif "step" in table or type(table["start"]) is type(table["stop"]) is int:
        step = scalar(f"{name}.step", table.get("step", 1), _FINITE)
        steps = (stop - start) / step * (1 + 1e-12) if step else -1
        if not 0 <= steps < MAX_AXIS_LENGTH:
            raise ValueError(f"{name} must get from start to stop in under 1e+07 steps of {step:g}")
        values = start + step * np.arange(math.floor(steps) + 1)
    else:
        raise ValueError(f"{name} needs step or count")
    # Steps of 0.1 should land on 0.3 and on 0, so drop what lies past the 14th digit.
    decimals = 13 - math.floor(math.log10(max(abs(start), abs(stop)) or 1))
    if not logarithmic and 0 < decimals <= 22:
        values = values.round(decimals) + 0.0
    # 1, 2, 4 on a log scale are counts, though the powers that give them are off by rounding.
    whole = np.round(values)
    is_whole = np.allclose(values, whole, rtol=1e-14, atol=0) and abs(whole).max() < 2**53
    return whole.astype(np.int64) if is_whole else values
