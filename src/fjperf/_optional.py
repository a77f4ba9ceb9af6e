"""Libraries that only some features need."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ModuleNotFoundError(
            f"this feature needs {package}: run `pip install {package}`,"
            f' or `pip install ".[{extra}]"` in a clone of fjperf',
            name=package,
        ) from None
