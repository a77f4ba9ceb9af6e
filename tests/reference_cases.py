"""Reference values, each with its source, from the files in cases/."""

import json
from pathlib import Path


def cases(family, kind):
    text = (Path(__file__).parent / "cases" / f"{family}.json").read_text(encoding="utf-8")
    selected = [case for case in json.loads(text)["cases"] if case["kind"] == kind]
    assert selected, f"no {family} case of kind {kind!r}"
    return selected
