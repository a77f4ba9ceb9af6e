"""Make the property tests repeatable and quick; FJPERF_EXAMPLES asks for a longer, random hunt."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

examples = os.environ.get("FJPERF_EXAMPLES")
settings.register_profile(
    "fjperf",
    max_examples=int(examples or 60),
    derandomize=not examples,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("fjperf")

os.environ["MPLBACKEND"] = "Agg"
# A background job inherits an ignored SIGINT, which the tests of Ctrl-C would wait for in vain.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _run_from_the_root(monkeypatch):
    """Examples name their files from the root of the project."""
    monkeypatch.chdir(Path(__file__).parents[1])
