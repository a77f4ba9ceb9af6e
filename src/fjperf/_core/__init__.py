"""The batch driver and the kernels.

Every kernel is compiled once per instruction set, into a folder named after it. Putting one such
folder on this package's path makes ``fjperf._core.<kernel>`` import that build.
"""

import os

from fjperf._core.cpu import supported_levels

LEVELS = ("baseline", "avx2", "avx512")

_cap = os.environ.get("FJPERF_SIMD") or LEVELS[-1]
if _cap not in LEVELS:
    raise ValueError(f"FJPERF_SIMD must be one of {', '.join(LEVELS)}, got {_cap!r}")

available = [name for name in supported_levels() if os.path.isdir(os.path.join(__path__[0], name))]
_allowed = [name for name in available if LEVELS.index(name) <= LEVELS.index(_cap)]
if not _allowed:
    raise ImportError(f"fjperf was built without kernels that run here at {_cap} or below")
level = _allowed[-1]
__path__.append(os.path.join(__path__[0], level))
