"""The graph of a chain: its closed classes, and an order of its states with a narrow band."""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fjperf._core.markov.matrix import Matrix

States: TypeAlias = NDArray[np.integer]


class ClosedClasses:
    """The sets of states that a chain never leaves, in the order of their lowest states."""

    def __init__(self, matrix: Matrix) -> None:
        from scipy.sparse.csgraph import connected_components

        graph = matrix.nonzeros().sparse()  # SciPy takes a stored zero for an edge
        count, labels = connected_components(graph, connection="strong")
        self.states: States = np.arange(matrix.n)
        self.starts: States = np.array([0, matrix.n])
        if count > 1:
            sources = np.repeat(labels, np.diff(graph.indptr))
            closed = np.ones(count, bool)
            closed[sources[sources != labels[graph.indices]]] = False
            recurrent = np.flatnonzero(closed[labels])
            lowest = np.full(count, matrix.n)
            np.minimum.at(lowest, labels[recurrent], recurrent)
            keys = lowest[labels[recurrent]]
            order = np.argsort(keys, kind="stable")
            self.states = recurrent[order]
            self.starts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=matrix.n))

    def __len__(self) -> int:
        return self.starts.size - 1

    def __getitem__(self, index: int) -> States:
        return self.states[self.starts[index] : self.starts[index + 1]]

    def extreme(self, side: str) -> States:
        """The class with the highest state for an upper bound, the lowest for a lower one."""
        return self[int(self.states[self.starts[1:] - 1].argmax()) if side == "upper" else 0]

    def only(self) -> States:
        """The one closed class, or a ValueError that lists them."""
        if len(self) == 1:
            return self[0]
        listed = [_abridge(self[index]) for index in range(min(len(self), 8))]
        raise ValueError(
            f"the stationary distribution is not unique, as the chain has {len(self):,} closed"
            f" classes: {', '.join(listed + ['...'] * (len(self) > 8))}; solve one of them alone"
        )


def _abridge(states: States) -> str:
    rest = f", ... ({states.size:,} states)" if states.size > 8 else ""
    return f"[{', '.join(map(str, states[:8]))}{rest}]"


def band_order(matrix: Matrix) -> tuple[States, int]:
    """The reverse Cuthill-McKee order, and the number of hubs that follow it.

    A hub, such as the target of a reset, has so many neighbours that no band could hold them.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    edges = matrix.nonzeros().sparse().astype(bool)
    edges = edges + edges.T
    degrees = np.diff(edges.indptr)
    is_hub = degrees > max(2 * math.sqrt(matrix.n), 4 * degrees.mean())
    hubs, others = np.flatnonzero(is_hub), np.flatnonzero(~is_hub)
    if hubs.size:
        edges = edges[others][:, others]
    order = others[reverse_cuthill_mckee(edges, symmetric_mode=True)]
    return np.concatenate([order, hubs]), hubs.size
