from typing import TypeAlias

from fjperf._core.arguments import Range
from fjperf._core.driver import Kernel

Kernels: TypeAlias = tuple[Kernel, Kernel, Kernel]

POLICIES: tuple[str, ...]
SCVS: Range
