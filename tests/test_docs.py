"""The examples in the docstrings, the manual and examples/ all run, and print what they show."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import fjperf
from fjperf._cli import main

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(p for p in ROOT.glob("docs/**/*.md") if "_build" not in p.parts),
]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(fjperf.__path__, "fjperf.")
    if not module.name.startswith(("fjperf._core", "fjperf.__main__"))
]
DOCSTRINGS = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(importlib.import_module(name))
    if test.examples
]
SESSIONS = [
    doctest.DocTestParser().get_doctest("\n".join(blocks), {}, page.name, str(page), 0)
    for page in PAGES
    if (blocks := re.findall(r"```pycon\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in PAGES)


@pytest.mark.parametrize("test", DOCSTRINGS + SESSIONS, ids=lambda test: test.name)
def test_interactive_examples(test):
    report = []
    with np.printoptions():
        failed, _ = doctest.DocTestRunner().run(test, out=report.append)
    plt.close("all")
    assert not failed, "".join(report)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_scripts_print_what_the_manual_shows(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    shown = re.search(rf"examples/{script.name}\n```\s+```text\n(.*?)```", MANUAL, re.DOTALL)
    number = r"\d[\d,]*\.?\d*(?:e[+-]?\d+)?"
    printed, expected = capsys.readouterr().out, shown[1]
    assert re.sub(number, "", printed).split() == re.sub(number, "", expected).split()
    # Simulations and iterations end in digits that depend on the processor.
    values = (
        [float(n.replace(",", "")) for n in re.findall(number, t)] for t in (printed, expected)
    )
    np.testing.assert_allclose(*values, rtol=0.02)


@pytest.mark.parametrize(
    ("command", "output"), re.findall(r"```console\n\$ fjperf (.*?)\n(.*?)```", MANUAL, re.DOTALL)
)
def test_commands_print_what_the_manual_shows(command, output, capsys):
    assert main(command.split()) == 0
    assert capsys.readouterr().out.startswith(output.removesuffix("...\n"))


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest$", MANUAL, re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text()
