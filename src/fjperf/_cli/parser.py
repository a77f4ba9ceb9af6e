"""The commands' arguments and help."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

import fjperf


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _whole(text: str) -> int:
    try:
        if (number := float(text)).is_integer() and number >= 0:
            return int(text) if text.isdecimal() else int(number)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a whole number, got {text!r}")


def _command(commands: Any, name: str, summary: str, example: str, file: str) -> Any:
    parser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  fjperf {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", type=Path, metavar=file)
    output = parser.add_argument_group("output")
    style = output.add_mutually_exclusive_group()
    for kind in "json", "csv":
        text = f"print {kind.upper()} in place of a table"
        style.add_argument(f"--{kind}", dest="style", action="store_const", const=kind, help=text)
    text = "write to FILE; a name that ends in .json or .csv sets the style"
    output.add_argument("-o", "--output", type=Path, metavar="FILE", help=text)
    output.add_argument("--plot", type=Path, metavar="FILE", help="also draw a .png, .svg or .pdf")
    return parser


def _model_command(commands: Any, name: str, summary: str, example: str) -> Any:
    parser = _command(commands, name, summary, example, "MODEL.toml")
    parser.add_argument("--workers", type=int, default=-1, help="threads (default: every core)")
    text = "what to do at a point that has no answer (default: raise)"
    parser.add_argument("--undefined", choices=["raise", "nan"], default="raise", help=text)
    return parser


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command."""
    parser = _Parser(
        prog="fjperf",
        description="Predict and bound the performance of fork-join systems.",
        epilog="example:\n  fjperf solve examples/disk-array.toml",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fjperf {fjperf.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    example = "examples/disk-array.toml"
    _model_command(commands, "solve", "solve a model of any family", f"{example} --json")
    _model_command(commands, "bounds", "bound a closed or fan-out model", f"{example} --plot b.png")

    summary = "simulate a closed or fan-out model, with confidence intervals"
    simulate = _model_command(commands, "simulate", summary, f"{example} --seed 1")
    text = "cycles or jobs to measure at each point"
    simulate.add_argument("--cycles", "--jobs", dest="length", type=_whole, metavar="N", help=text)
    simulate.add_argument("--seed", type=_whole, help="make the run repeatable")

    summary = "solve a large grid with a progress bar; -o NAME.zarr writes it chunk by chunk"
    _model_command(commands, "sweep", summary, f"{example} -o grid.zarr")

    summary = "solve a Markov chain, or prove an interval for a reward"
    chain = _command(commands, "chain", summary, "examples/buffer.mtx --states 31", "CHAIN.mtx")
    text = "the matrix holds rates, and its rows sum to 0"
    chain.add_argument("--generator", action="store_true", help=text)
    reward = chain.add_mutually_exclusive_group()
    text = "bound the probability of these states, such as 3,10-20, counted from 1 as in the file"
    reward.add_argument("--states", metavar="LIST", help=text)
    text = "bound the mean of a reward: one number a line, a line per state"
    reward.add_argument("--reward", type=Path, metavar="FILE", help=text)
    text = "the relative width of the interval (default: 0.001)"
    chain.add_argument("--rtol", type=float, default=1e-3, help=text)

    summary = "fit an SPMD program to the columns processors, io_nodes, and time or throughput"
    fit = _command(commands, "fit", summary, "examples/raytracer.csv --plot fit.png", "RUNS.csv")
    text = "the kind of I/O (default: sync)"
    fit.add_argument("--io", choices=["sync", "bus", "cluster"], default="sync", help=text)
    text = (
        "the fields to fit (default: cpu_parallel,cpu_serial, and io_transfer if io_nodes varies)"
    )
    fit.add_argument("--free", metavar="A,B", help=text)
    return parser
