"""Markov chains in Matrix Market files, and their rewards."""

import io
from os import PathLike
from typing import Any

import numpy as np

from fjperf._files.text import blame, read_text
from fjperf._results import Array


def read_matrix(path: str | PathLike[str]) -> Any:
    """The file's square, real matrix: sparse or dense, as it is stored."""
    import scipy.io

    with blame(path):
        content = read_text(path).strip().encode() + b"\n"
        if b"\0" in content:  # as an interrupted write leaves; they crash SciPy's reader
            raise ValueError("it has NUL bytes, so it is damaged or is not text")
        try:
            rows, columns, entries, _, field, _ = scipy.io.mminfo(io.BytesIO(content))
            if rows != columns or not rows or field not in ("real", "integer"):
                raise ValueError(f"need a square, real matrix, got {rows} by {columns} {field}")
            # The reader allocates what the header promises, so hold it to the file's size.
            if max(rows, entries) > len(content):
                raise ValueError(f"the file is too short for {rows} states and {entries} entries")
            return scipy.io.mmread(io.BytesIO(content))
        except (OverflowError, RuntimeError) as error:
            raise ValueError(error) from None


def read_reward(path: str | PathLike[str]) -> Array:
    """One number a line, in the order of the states. A # starts a comment."""
    values = []
    with blame(path):
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if text := line.partition("#")[0].strip():
                try:
                    values.append(float(text))
                except ValueError:
                    raise ValueError(f"line {number} must be one number, got {text!r}") from None
    return np.array(values)
