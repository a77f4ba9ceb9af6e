import pytest


@pytest.fixture(scope="session")
def arguments():
    """A function from a reference case to the arguments that fjperf takes."""

    def convert(case):
        given = case["input"]
        names = {"lam": "arrival_rate", "K1": "mappers", "K2": "reducers", "B": "buffer"}
        found = {name: given[symbol] for symbol, name in names.items() if symbol in given}
        found |= {"map_time": 1 / given["mu0"], "reduce_time": 1 / given["muR"]}
        return found | {"reduce_scv": 0 if given.get("dist") == "det" else 1}

    return convert
