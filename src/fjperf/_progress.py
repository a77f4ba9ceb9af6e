"""Progress bars, on a terminal or in a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fjperf._optional import require


@contextmanager
def progress_bar(
    total: float, description: str, enabled: bool
) -> Iterator[Callable[[float], object]]:
    """Yield a function that advances a bar. Nothing is shown when standard error is piped."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (enabled and watched):
        yield lambda amount: None
        return
    tqdm = require("tqdm.auto", "progress").tqdm
    with tqdm(
        total=total, desc=description, unit="", unit_scale=True, leave=False, delay=0.3
    ) as bar:
        yield bar.update
