"""The cores and the memory that a call may use."""

import operator
import os
import sys
from contextlib import suppress
from typing import SupportsIndex

_ALWAYS_FITS = 2**26
# Where Linux shows a container its memory cap, in versions 2 and 1 of control groups.
_CONTAINER_CAPS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(workers: SupportsIndex) -> int:
    """Threads for `workers`, read as in SciPy: -1 is every core, -2 all but one, and so on."""
    if isinstance(workers, bool) or not isinstance(workers, SupportsIndex):
        raise TypeError(f"workers must be an integer, got {workers!r}")
    count, cores = operator.index(workers), usable_cores()
    if count == 0 or count < -cores:
        raise ValueError(f"workers must be positive, or from -1 to -{cores}, got {workers!r}")
    return min(count, cores) if count > 0 else cores + 1 + count


def memory_limit() -> int:
    """Bytes of physical memory, or the cap on the process or its container if that is lower."""
    if sys.platform == "win32":
        return 2**47  # Windows commits memory when asked, so NumPy's MemoryError comes at once.
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(cap)
    for path in _CONTAINER_CAPS:
        with suppress(OSError, ValueError), open(path, "rb") as file:  # missing, or "max"
            limits.append(int(file.read()))
    return min(limits)


def require_memory(size: float, what: str, advice: str) -> None:
    """Refuse `what` if its `size` in bytes is over three quarters of the memory."""
    if size > _ALWAYS_FITS and size > (limit := 0.75 * memory_limit()):
        raise ValueError(
            f"{what} would take {size / 2**30:,.1f} GiB, over the limit of {limit / 2**30:,.1f} GiB"
            f" (three quarters of the memory); {advice}"
        )
