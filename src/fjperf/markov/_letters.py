"""Patterns that are spelled out, and the error for a pattern that no bound can follow."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fjperf._core import dense_bound

_EXPLANATIONS = {
    "no_room": "needs mass in column {column} or beyond, but the pattern allows none",
    "no_mass": "must be positive in column {column}, but has no mass left to put there",
}


class PatternError(ValueError):
    """No monotone bound complies with the pattern.

    Attributes
    ----------
    reason : {"no_room", "no_mass"}
        Mass has no allowed column to move to, or a forced entry has no mass to take.
    row, column : int
        Where. With `levels`, these are levels.

    Examples
    --------
    >>> from fjperf import markov
    >>> try:
    ...     markov.st_bound([[0.5, 0.5], [0.5, 0.5]], pattern=["**", "*0"])
    ... except markov.PatternError as error:
    ...     print(error.reason, error.row, error.column)
    no_room 1 1
    """

    def __init__(self, reason: str, row: int, column: int) -> None:
        super().__init__(reason, row, column)
        self.reason, self.row, self.column = reason, row, column

    def __str__(self) -> str:
        explanation = _EXPLANATIONS[self.reason].format(column=self.column)
        return f"no bound complies with the pattern ({self.reason}): row {self.row} {explanation}"


def letter_table(pattern: Any, n: int) -> NDArray[np.uint8]:
    """`n` strings of `n` letters as a table of bytes."""
    if isinstance(pattern, str) or not isinstance(pattern, Iterable):
        raise TypeError(
            "pattern must be one string for each row, or the result of a function in"
            f" fjperf.markov.patterns, got {pattern!r}"
        )
    rows = list(pattern)
    if len(rows) != n:
        raise ValueError(f"pattern must have {n} rows, got {len(rows)}")
    for index, row in enumerate(rows):
        if not isinstance(row, str):
            raise TypeError(f"pattern[{index}] must be a string, got {row!r}")
        if len(row) != n:
            raise ValueError(f"pattern[{index}] must have {n} letters, got {len(row)}")
    text = "".join(rows).encode("ascii", errors="replace")
    if not dense_bound.are_letters(text):
        index, column = divmod(len(text) - len(text.lstrip(b"01*ws")), n)
        raise ValueError(
            f"pattern[{index}][{column}] must be one of 0, 1, *, w and s,"
            f" got {rows[index][column]!r}"
        )
    return np.frombuffer(text, np.uint8).reshape(n, n)
