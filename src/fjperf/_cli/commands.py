"""What each command does."""

import os
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fjperf as fj
from fjperf._cli import pictures
from fjperf._cli.interrupts import interruptible_only_in
from fjperf._cli.output import WRITERS, staged
from fjperf._files.chains import read_matrix, read_reward
from fjperf._files.run_times import read_run_times
from fjperf._files.text import blame
from fjperf._grid import Grid, evaluate, evaluate_with_progress
from fjperf._optional import require
from fjperf._results import Variable, variables

# Progress bars are a nicety here, and not worth an error that asks for tqdm.
_PROGRESS = find_spec("tqdm") is not None


class Report(NamedTuple):
    """A command's table, and how to draw it on a figure."""

    grid: Grid
    draw: Callable[[Any], None]


def run(options: Namespace) -> None:
    """Run the command, and put its files in place only once all of them are whole."""
    output, plot = options.output, options.plot
    if not output and sys.stdout is None:
        raise ValueError("standard output is closed; use -o FILE")
    inputs = [options.file, getattr(options, "reward", None)]
    paths = [os.path.realpath(path) for path in (*inputs, output, plot) if path]
    if len(set(paths)) < len(paths):
        raise ValueError("an output file has the name of another file of the command")
    suffix = output.suffix[1:].lower() if output else ""
    if suffix == "zarr":
        return _write_zarr(options)
    write = WRITERS[options.style or (suffix if suffix in WRITERS else "table")]
    with ExitStack() as stack:
        output, plot = (path and stack.enter_context(staged(path)) for path in (output, plot))
        figure = pictures.new_figure(plot) if plot else None
        report = {"chain": _chain, "fit": _fit}.get(options.command, _model)(options)
        if figure:
            report.draw(figure)
            figure.savefig(plot, dpi=150)
        if output:
            with output.open("a", encoding="utf-8", newline="") as stream:
                write(report.grid, stream)
    return None if output else write(report.grid, sys.stdout)


def _model(options: Namespace) -> Report:
    model = fj.load(options.file)
    settings = {"workers": options.workers, "undefined": options.undefined}
    if options.command == "simulate":
        settings |= {"length": options.length, "rng": options.seed, "progress": _PROGRESS}
    if options.command == "sweep":
        grid = evaluate_with_progress(partial(model.solve, **settings), model.axes, _PROGRESS)
    else:
        grid = evaluate(partial(getattr(model, options.command), **settings), model.axes)
    return Report(grid, partial(pictures.draw_grid, grid))


def _write_zarr(options: Namespace) -> None:
    if options.command != "sweep" or options.plot or options.style:
        raise ValueError("only sweep writes Zarr, and without --plot, --json or --csv")
    if options.output.exists():
        raise ValueError(f"{options.output} exists; remove it, or choose another name")
    require("zarr", "dask")
    dask = require("dask", "dask")
    model = fj.load(options.file)
    if odd := [name for name in model.axes if "/" in name or "\\" in name]:
        raise ValueError(
            f"Zarr cannot store the axis {odd[0]!r}; rename the station without a slash"
        )
    solve = partial(model.solve, workers=options.workers, undefined=options.undefined)
    with ExitStack() as stack:
        # Chunks run on this thread, where the kernels see Ctrl-C, and bring their own workers.
        settings = {"scheduler": "synchronous", "array.chunk-size": "64MiB"}
        stack.enter_context(dask.config.set(settings))
        if sys.stderr.isatty():
            stack.enter_context(require("dask.diagnostics", "dask").ProgressBar(1, out=sys.stderr))
        draft = stack.enter_context(staged(options.output))
        # Zarr writes on a thread of its own, which would go on while the draft is being removed.
        with interruptible_only_in(solve) as interruptible:
            fj.sweep(interruptible, model.axes, chunks="auto").to_zarr(draft, consolidated=False)


def _chain(options: Namespace) -> Report:
    matrix = read_matrix(options.file)
    count = matrix.shape[0]
    reward: Any = read_reward(options.reward) if options.reward else None
    if options.states is not None:
        reward = _indicator(options.states, count)
    with blame(f"{options.file} (counting from 0)"):
        if options.generator:
            matrix = fj.markov.uniformize(matrix).matrix
        if reward is None:
            law = Variable(fj.markov.stationary(matrix), ())
            grid = Grid({"state": np.arange(1, count + 1)}, {"probability": law}, {})
        else:
            grid = Grid(
                {}, variables(fj.markov.reward_bounds(matrix, reward, rtol=options.rtol)), {}
            )
    return Report(grid, partial(pictures.draw_tail, matrix))


def _indicator(states: str, count: int) -> NDArray[np.bool_]:
    chosen = np.zeros(count, bool)
    for part in states.split(","):
        match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= count:
            raise ValueError(f"--states takes states or ranges within 1-{count}, got {part!r}")
        chosen[first - 1 : last] = True
    return chosen


def _fit(options: Namespace) -> Report:
    runs = read_run_times(options.file)
    if runs.unused:
        warnings.warn(f"ignoring the columns {', '.join(map(repr, runs.unused))}", stacklevel=1)
    free = ["cpu_parallel", "cpu_serial"] + ["io_transfer"] * (len(set(runs.io_nodes)) > 1)
    if options.free is not None:
        free = [name.strip() for name in options.free.split(",")]
    with blame(options.file):
        fit = fj.spmd.fit(runs.processors, runs.io_nodes, runs.times, io=options.io, free=free)
    columns = {
        "value": [getattr(fit.program, name) for name in free],
        "standard_error": [fit.standard_errors[name] for name in free],
    }
    table = {name: Variable(np.array(values), ("parameter",)) for name, values in columns.items()}
    grid = Grid({}, table | variables(fit), {"parameter": free})
    return Report(grid, partial(pictures.draw_fit, runs, fit.program, options.io))
