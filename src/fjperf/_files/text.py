"""Read a user's file, and put its name in front of what goes wrong with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path


def read_text(path: str | PathLike[str]) -> str:
    """The file's text, with or without a byte-order mark, and with any line endings."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"not UTF-8 text (byte {error.start}); save it as UTF-8") from None


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Turn errors about a value into a ValueError that starts with where the value is."""
    try:
        yield
    except (TypeError, ValueError) as error:
        named = ValueError(f"{place}: {error}")
        for note in getattr(error, "__notes__", ()):
            named.add_note(note)
        raise named from None
