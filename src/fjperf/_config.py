"""What this installation runs on."""

import sys

import numpy as np

import fjperf
from fjperf import _core
from fjperf._core.machine import usable_cores


def show_config() -> None:
    """Print the versions in use, the instruction set of the kernels and the number of cores.

    The best instruction set that the processor has is chosen at import. The environment variable
    ``FJPERF_SIMD`` (``baseline``, ``avx2`` or ``avx512``) caps it.
    """
    print(f"fjperf           {fjperf.__version__}")
    print(f"Python           {sys.version.split()[0]}")
    print(f"NumPy            {np.__version__}")
    print(f"instruction set  {_core.level} (available: {', '.join(_core.available)})")
    print(f"cores            {usable_cores()}")
