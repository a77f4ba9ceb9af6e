"""Predict and bound the performance of fork-join systems."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from fjperf._config import show_config
from fjperf._results import Estimate, Interval

if TYPE_CHECKING:
    from fjperf import closed, fanout, mapreduce, markov, plot, spmd

__version__ = "0.1.0"
__all__ = [
    "Estimate",
    "Interval",
    "closed",
    "fanout",
    "mapreduce",
    "markov",
    "plot",
    "show_config",
    "spmd",
]


def __getattr__(name: str) -> ModuleType:
    # Families load on first use, so that importing fjperf costs little more than NumPy.
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
