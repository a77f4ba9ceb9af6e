"""Run one long job per point of a sweep, on threads, with a progress bar and Ctrl-C."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fjperf._progress import progress_bar

# Told each fraction of a point that gets done. Call it often: it raises once the sweep has stopped.
Report: TypeAlias = Callable[[float], object]
_Outcome = TypeVar("_Outcome")


def run_points(
    run_point: Callable[[int, Report], _Outcome], count: int, threads: int, progress: bool = False
) -> list[_Outcome]:
    """`run_point` at each flat index below `count`."""
    with progress_bar(count, "simulating", progress) as advance:
        if min(threads, count) <= 1:
            return [run_point(point, advance) for point in range(count)]
        stopped, lock = threading.Event(), threading.Lock()

        def report(share: float) -> None:
            if stopped.is_set():
                raise CancelledError
            with lock:
                advance(share)

        pool = ThreadPoolExecutor(threads, "fjperf worker")
        try:
            return list(pool.map(lambda point: run_point(point, report), range(count)))
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)


def point_generators(rng: Any) -> Callable[[int], np.random.Generator]:
    """An independent generator for each flat index, whichever thread asks and in any order."""
    entropy = np.random.default_rng(rng).integers(2**63, size=4).tolist()
    return lambda point: np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[point]))
