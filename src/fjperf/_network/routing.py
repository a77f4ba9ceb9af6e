"""Routing probabilities, and the visits that they imply."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import at_index, broadcast_shape, first_index
from fjperf._core.machine import require_memory
from fjperf._forks import probabilities
from fjperf._results import Array

THINK = "think"
Routing: TypeAlias = Mapping[str, Mapping[str, ArrayLike]]


def routing_matrix(routing: Routing, names: Sequence[str]) -> Array:
    """The probabilities, of shape (..., from, to). Node 0 is the think stage."""
    nodes = {name: k for k, name in enumerate([THINK, *names])}
    if not isinstance(routing, Mapping):
        raise TypeError(f"routing must be {{name: {{name: probability}}}}, got {routing!r}")
    entries = {}
    for source, row in routing.items():
        if not isinstance(row, Mapping):
            raise TypeError(f"routing[{source!r}] must be {{name: probability}}, got {row!r}")
        for name in (source, *row):
            if name not in nodes:
                raise ValueError(f"routing names {name!r}, which is not one of {list(nodes)}")
        for target, p in zip(row, probabilities(f"routing[{source!r}]", row), strict=True):
            entries[source, target] = p
    if missing := [name for name in nodes if name not in routing]:
        raise ValueError(f"routing does not say where a job goes from {missing[0]!r}")
    shape = broadcast_shape({f"routing[{a!r}][{b!r}]": p for (a, b), p in entries.items()})
    shape += (len(nodes), len(nodes))
    require_memory(32 * np.prod(shape, dtype=float), "the routing matrix", "give visits instead")
    matrix = np.zeros(shape)
    for (source, target), p in entries.items():
        matrix[..., nodes[source], nodes[target]] = p
    return matrix


def visits_per_cycle(matrix: Array, names: Sequence[str]) -> Array:
    """Mean visits to each station between two think stages, of shape (..., stations)."""
    moves = matrix > 0
    visited, returns = _reachable(moves), _reachable(moves.swapaxes(-1, -2))
    if (trapped := visited & ~returns).any():
        index = list(first_index(trapped))
        raise ValueError(
            f"{at_index(index[:-1])}routing never leads back to {THINK!r}"
            f" from {names[index[-1] - 1]!r}"
        )
    # Summing the exits, not taking 1 less the chance to stay, keeps long loops accurate.
    stations = np.arange(1, len(names) + 1)
    balance = -matrix * visited[..., None]
    balance[..., stations, stations] = 0
    balance[..., stations, stations] = -balance[..., 1:, :].sum(axis=-1) + ~visited[..., 1:]
    system, arrivals = balance[..., 1:, 1:].swapaxes(-1, -2), matrix[..., 0, 1:, None]
    try:
        visits = np.linalg.solve(system, arrivals)[..., 0]
    except np.linalg.LinAlgError:
        visits = np.array(np.inf)
    if not ((visits > -1e-9) & (visits < 1e12)).all():
        raise ValueError(f"routing leads back to {THINK!r} too rarely: over 1e+12 visits per cycle")
    return np.where(visited[..., 1:], np.maximum(visits, 0), 0)


def _reachable(moves: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which nodes some path of `moves` reaches from node 0."""
    reached = np.zeros(moves.shape[:-1], dtype=bool)
    reached[..., 0] = True
    frontier = reached
    while frontier.any():
        rows = np.flatnonzero(frontier.reshape(-1, moves.shape[-1]).any(axis=0))
        frontier = (moves[..., rows, :] & frontier[..., rows, None]).any(axis=-2) & ~reached
        reached = reached | frontier
    return reached
