import os
import subprocess
import sys
from pathlib import Path

import pytest

from fjperf import _core

TESTS = Path(__file__).parents[1]
FAMILIES = ["closed", "fanout", "mapreduce", "spmd", "simulation", "network/test_solve.py"]


def python(level, *arguments):
    environment = os.environ | {"FJPERF_SIMD": level}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("level", _core.available)
def test_the_cap_is_honoured_and_reported(level):
    code = "import fjperf._core.driver as d, fjperf; fjperf.show_config(); print(d.__file__)"
    output = python(level, "-c", code).stdout
    assert f"instruction set  {level} " in output
    assert Path(output.splitlines()[-1]).parent.name == level


def test_an_unknown_cap_is_an_error():
    error = python("sse9", "-c", "import fjperf; fjperf.closed").stderr
    assert "FJPERF_SIMD must be one of baseline, avx2, avx512, got 'sse9'" in error


@pytest.mark.parametrize("level", [level for level in _core.available if level != _core.level])
def test_the_kernels_pass_at_the_other_instruction_sets(level):
    run = python(level, "-m", "pytest", "-qx", *(str(TESTS / family) for family in FAMILIES))
    assert run.returncode == 0, run.stdout[-5000:]


def test_the_core_needs_only_numpy():
    code = "import sys, fjperf as fj; fj.Network({'a': fj.Queue(1)}).solve(2); print(*sys.modules)"
    loaded = python(_core.level, "-c", code).stdout.split()
    assert "numpy" in loaded and not {"scipy", "xarray", "dask", "matplotlib"} & set(loaded)
