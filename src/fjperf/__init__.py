"""Predict and bound the performance of fork-join systems."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fjperf import closed, fanout, mapreduce, markov, plot, spmd
    from fjperf._config import show_config
    from fjperf._files.model import Model, load
    from fjperf._forks import Unequal
    from fjperf._intervals import ShortRunWarning
    from fjperf._network.network import Network
    from fjperf._network.stations import Delay, ForkJoin, Queue
    from fjperf._results import Estimate, Interval
    from fjperf._sweep import sweep

__version__ = "0.1.0"
__all__ = [
    "Delay",
    "Estimate",
    "ForkJoin",
    "Interval",
    "Model",
    "Network",
    "Queue",
    "ShortRunWarning",
    "Unequal",
    "closed",
    "fanout",
    "load",
    "mapreduce",
    "markov",
    "plot",
    "show_config",
    "spmd",
    "sweep",
]

# Where each name that is not a module lives.
_HOMES = {
    "Delay": "_network.stations",
    "Estimate": "_results",
    "ForkJoin": "_network.stations",
    "Interval": "_results",
    "Model": "_files.model",
    "Network": "_network.network",
    "Queue": "_network.stations",
    "ShortRunWarning": "_intervals",
    "Unequal": "_forks",
    "load": "_files.model",
    "show_config": "_config",
    "sweep": "_sweep",
}


if not TYPE_CHECKING:  # a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        # Everything loads on first use, so a program pays only for the families that it calls.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(f"{__name__}.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
