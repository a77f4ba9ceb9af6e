"""Models in TOML files."""

import copy
import tomllib
from dataclasses import fields
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import as_array, choice
from fjperf._files import schema
from fjperf._files.families import FAMILIES, Keys, network
from fjperf._files.text import blame, read_text
from fjperf._forks import Unequal
from fjperf._grid import open_grid
from fjperf._network.network import Network
from fjperf._results import Interval, Result, variables

FORMAT = 1


class Model:
    """A model from a file; see `load`.

    `solve`, `bounds` and `simulate` give results with one axis per key of the file's ``[sweep]``
    table, in its order. A keyword replaces the file's value of a top-level or swept key. Keywords
    broadcast against each other, and their axes come after those that the file still sweeps. So
    ``fjperf.sweep(model.solve, model.axes)`` gives the same results with labels.

    Attributes
    ----------
    family : str
    axes : dict
        The values of each swept key, by its dotted name.
    """

    def __init__(self, path: str | PathLike[str], document: dict[str, Any]) -> None:
        self._path, self._keys = path, dict(document)
        version = self._keys.pop("format", FORMAT)
        if type(version) is not int or version != FORMAT:
            raise ValueError(f"format is {version!r}, but this version of fjperf reads {FORMAT}")
        if "family" not in self._keys:
            raise ValueError(f"the key family is missing; use one of {', '.join(FAMILIES)}")
        self.family: str = self._keys.pop("family")
        choice("family", self.family, list(FAMILIES))
        swept = self._keys.pop("sweep", {})
        known = FAMILIES[self.family].schema
        schema.check(self._keys, {**known, "sweep": {}})
        axes = dict(schema.read_axes(swept, known))
        for key in axes:
            if key[0] == "stations" and key[1] not in self._keys.get("stations", {}):
                raise ValueError(f"sweep.{schema.dotted(key)} names no station of [stations]")
        self._places = {name: (name,) for name in known} | {schema.dotted(k): k for k in axes}
        self.axes: dict[str, NDArray[Any]] = {schema.dotted(k): v for k, v in axes.items()}
        if self.family == "closed":
            network(self._fill({})[0])  # so that a bad station fails at once

    def __repr__(self) -> str:
        axes = "".join(f", {len(values)} of {name}" for name, values in self.axes.items())
        return f"<Model {str(self._path)!r}: {self.family}{axes}>"

    @property
    def network(self) -> Network:
        """The `Network` of a closed model, with arrays for the swept keys."""
        if self.family != "closed":
            raise AttributeError(f"a {self.family} model has no network")
        return network(self._fill({})[0])

    def solve(
        self,
        population: ArrayLike | None = None,
        *,
        workers: int = 1,
        undefined: str = "raise",
        **values: Any,
    ) -> Any:
        """The family's formulas. For a closed model, the result of `Network.solve`."""
        return self._ask("solve", population, values, workers=workers, undefined=undefined)

    def bounds(
        self,
        population: ArrayLike | None = None,
        *,
        workers: int = 1,
        undefined: str = "raise",
        **values: Any,
    ) -> Any:
        """Bounds on a closed or fan-out model."""
        return self._ask("bounds", population, values, workers=workers, undefined=undefined)

    def simulate(
        self,
        population: ArrayLike | None = None,
        *,
        length: int | None = None,
        rng: Any = None,
        workers: int = 1,
        undefined: str = "raise",
        progress: bool = False,
        **values: Any,
    ) -> Any:
        """Simulate a closed or fan-out model, for `length` cycles or jobs at each point."""
        options = {"rng": rng, "workers": workers, "undefined": undefined, "progress": progress}
        return self._ask("simulate", population, values, length=length, **options)

    def _ask(self, question: str, population: Any, values: Keys, **options: Any) -> Result:
        if population is not None:
            values["population"] = population
        if unknown := [name for name in values if name not in self._places]:
            raise TypeError(f"{unknown[0]!r} is not a top-level or swept key of {self._path}")
        # In a file a list is one time per branch, but from Python it is a sweep.
        values = {
            k: as_array(k, v) if isinstance(v, list | range) else v for k, v in values.items()
        }
        with blame(self._path):
            questions = FAMILIES[self.family].questions
            if question not in questions:
                raise ValueError(f"{question} is for closed and fanout models, not {self.family}")
            keys, shape = self._fill(values)
            answers = questions[question](keys, **options)
        if self.family != "closed":
            _spread(answers, shape)
        return answers

    def _fill(self, values: Keys) -> tuple[Keys, list[tuple[int, ...]]]:
        """The file's keys with the axes and `values` put in, and the shapes of those."""
        keys = copy.deepcopy(self._keys)
        grid = open_grid({name: axis for name, axis in self.axes.items() if name not in values})
        # The keywords get axes of their own, so that none is paired off with a swept key.
        depth = max((_depth(name, value) for name, value in values.items()), default=0)
        grid = {name: axis.reshape(axis.shape + (1,) * depth) for name, axis in grid.items()}
        for name, value in (grid | values).items():
            *tables, last = self._places[name]
            table = keys
            for inner in tables:
                table = table.setdefault(inner, {})
            table[last] = value
        return keys, [v.shape for v in (grid | values).values() if isinstance(v, np.ndarray)]


def _depth(name: str, value: object) -> int:
    return 0 if isinstance(value, str | dict | Unequal) else as_array(name, value).ndim


def _spread(answers: Any, shapes: list[tuple[int, ...]]) -> None:
    """Give every answer the whole grid's shape: a mean, say, does not depend on a swept `q`."""
    shape = np.broadcast_shapes(*shapes, *(v.values.shape for v in variables(answers).values()))
    for field in fields(answers) if shape else ():
        value = getattr(answers, field.name)
        if isinstance(value, Interval):
            _spread(value, [shape])
        elif value is not None and np.shape(value) != shape:
            setattr(answers, field.name, np.broadcast_to(value, shape))


def load(path: str | PathLike[str]) -> Model:
    """Read a model of any family from a TOML file. The manual's page on files lists the keys.

    Raises
    ------
    ValueError
        For a misspelt key or a value of the wrong type. The message names the file and the key.

    Examples
    --------
    >>> import fjperf as fj
    >>> model = fj.load("examples/disk-array.toml")
    >>> model.axes
    {'population': array([  1,  10,  25,  50,  75, 100, 150, 200])}
    >>> model.solve().throughput.round(1)
    array([ 1. ,  9.7, 24.1, 47.6, 69.6, 87. , 97.5, 98.7])
    """
    with blame(path):
        try:
            document = tomllib.loads(read_text(path))
        except RecursionError:
            raise ValueError("its lists or tables are nested too deeply") from None
        return Model(path, document)
