import pytest

from fjperf import Unequal


@pytest.fixture
def given(case):
    """A reference case's input, as keyword arguments."""
    source = case["input"]
    if "mus" in source:
        times = Unequal([1 / mu for mu in source["mus"]])
        return {"arrival_rate": source["lam"], "service_time": times}
    arguments = {"arrival_rate": source["lam"], "service_time": 1 / source["mu"]}
    for short, name in {"N": "branches", "K": "width", "k": "quorum", "scv": "scv"}.items():
        if short in source:
            arguments[name] = source[short]
    if "ks" in source:
        arguments["width"] = dict(zip(source["ks"], source["ps"], strict=True))
    if case["kind"].endswith("_purging"):
        arguments["policy"] = "cancel"
    if case["kind"].endswith("split_merge"):
        arguments["policy"] = "split-merge"
    return arguments
