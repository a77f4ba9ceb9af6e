"""Keep Ctrl-C away from code that cannot clean up after it."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def interruptible_only_in(function: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    """Yield `function`, and hold an interrupt back until that next runs or the block ends."""
    running = pending = False

    def interrupt(*_: object) -> None:
        nonlocal pending
        pending = True
        if running:
            raise KeyboardInterrupt

    def interruptible(**arguments: Any) -> Any:
        nonlocal running
        try:
            running = True
            if pending:
                raise KeyboardInterrupt
            return function(**arguments)
        finally:
            running = False

    stops = signal.SIGINT, signal.SIGTERM
    held = [stop for stop in stops if signal.getsignal(stop) is signal.default_int_handler]
    for stop in held:
        signal.signal(stop, interrupt)
    try:
        yield interruptible
    finally:
        for stop in held:
            signal.signal(stop, signal.default_int_handler)
    if pending:
        raise KeyboardInterrupt
