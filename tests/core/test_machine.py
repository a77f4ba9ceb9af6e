import sys

import numpy as np
import pytest

import fjperf as fj
from fjperf._core import machine


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses the allocation itself")
def test_a_result_too_large_for_the_container_is_refused(tmp_path, monkeypatch):
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "cap").write_text(f"{2**30}\n")
    monkeypatch.setattr(
        machine, "_CONTAINER_CAPS", [tmp_path / name for name in ("missing", "none", "cap")]
    )
    with pytest.raises(ValueError, match=r"over the limit of 0\.8 GiB"):
        fj.closed.throughput([1.0], 1, think_time=np.broadcast_to(1.0, 2**27))
