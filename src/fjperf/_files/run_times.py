"""Measured run times in a CSV file."""

import csv
import re
import unicodedata
from os import PathLike
from typing import NamedTuple

import numpy as np

from fjperf._core.arguments import DEVICES, POSITIVE, scalar
from fjperf._files.text import blame, read_text
from fjperf._results import Array

_RANGES = {"processors": DEVICES, "io_nodes": DEVICES, "time": POSITIVE, "throughput": POSITIVE}
_SPELLINGS = {"times": "time", "run_time": "time", "runtime": "time", "i_o_nodes": "io_nodes"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[., '])\d{3}((?P=mark)\d{3})*(?P<fraction>([.,]\d+)?)")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class RunTimes(NamedTuple):
    processors: Array
    io_nodes: Array
    times: Array
    unused: list[str]  # the headings of the other columns


def read_run_times(path: str | PathLike[str]) -> RunTimes:
    """The columns `processors`, `time` or `throughput`, and `io_nodes` if it is there."""
    with blame(path):
        lines = read_text(path).split("\n")
        lines = ["" if line.lstrip().startswith("#") else line for line in lines]
        first, delimiter = _find_header(lines)
        reader = csv.reader(
            (line + "\n" for line in lines[first:]), delimiter=delimiter, skipinitialspace=True
        )
        try:
            rows = [(first + reader.line_num, list(map(_tidy, row))) for row in reader]
        except csv.Error as error:
            raise ValueError(f"line {first + reader.line_num}: {error}") from None
        (_, header), *body = [(number, row) for number, row in rows if any(row)]
        names = list(map(_column_name, header))
        _check_layout(names, body)
        cells = {
            name: [(number, row[k] if k < len(row) else "") for number, row in body]
            for k, name in enumerate(names)
            if name in _RANGES
        }
        marks = _decimal_marks([text for column in cells.values() for _, text in column])
        columns = {
            name: np.array([_number(name, *cell, marks, delimiter) for cell in column])
            for name, column in cells.items()
        }
    times = columns["time"] if "time" in columns else 1 / columns["throughput"]
    unused = [
        text for text, name in zip(header, names, strict=True) if text and name not in columns
    ]
    return RunTimes(
        columns["processors"], columns.get("io_nodes", np.ones_like(times)), times, unused
    )


def _tidy(cell: str) -> str:
    """The cell without padding, and without thousands separators that can be nothing else."""
    text = unicodedata.normalize("NFKC", cell).strip()
    match = _GROUPED.fullmatch(text)
    if match and match["fraction"][:1] != match["mark"] and not _MAYBE_THOUSANDS.fullmatch(text):
        return text.replace(match["mark"], "")
    return text


def _column_name(heading: str) -> str:
    """Headings may differ in case and spacing, and carry a unit in brackets."""
    name = "_".join(re.findall(r"[^\W_]+", re.split(r"[(\[]", heading)[0].lower()))
    return _SPELLINGS.get(name, name)


def _find_header(lines: list[str]) -> tuple[int, str]:
    """Titles may stand above the header, so look for the first line that names the processors."""
    for number, line in enumerate(lines):
        for delimiter in ",;\t":
            cells = line.split(delimiter)
            if len(cells) > 1 and "processors" in map(_column_name, cells):
                return number, delimiter
    raise ValueError("found no header: name the columns processors, and time or throughput")


def _check_layout(names: list[str], body: list[tuple[int, list[str]]]) -> None:
    if repeated := [name for name in _RANGES if names.count(name) > 1]:
        raise ValueError(f"there are two columns named {repeated[0]}")
    if "time" not in names and "throughput" not in names:
        raise ValueError("there is no column named time or throughput")
    if not body:
        raise ValueError("there are no runs below the header")
    width = max(k for k, name in enumerate(names, 1) if name)
    for number, row in body:
        if any(row[width:]):
            raise ValueError(
                f"line {number} has more cells than the header; is a comma part of a number?"
            )


def _decimal_marks(cells: list[str]) -> str:
    """The decimal marks of the numbers that cannot be read in two ways."""
    clear = "".join(c for c in cells if _NUMBER.fullmatch(c) and not _MAYBE_THOUSANDS.fullmatch(c))
    return "".join(mark for mark in ".," if mark in clear)


def _number(name: str, line: int, text: str, marks: str, delimiter: str) -> float:
    with blame(f"line {line}"):
        if not _NUMBER.fullmatch(text):
            raise ValueError(f"{name} must be a plain number, got {text!r}")
        if _MAYBE_THOUSANDS.fullmatch(text):
            # Where commas separate the cells, the decimal mark is a point.
            if len(marks) != 1 and ("," in text + marks or delimiter != ","):
                raise ValueError(
                    f"the mark in {name} {text!r} may be decimal or separate thousands;"
                    " add a digit after a decimal mark, or remove a separator"
                )
            if marks and marks not in text:
                text = text.replace(text[-4], "")
        return scalar(name, float(text.replace(",", ".")), _RANGES[name])
