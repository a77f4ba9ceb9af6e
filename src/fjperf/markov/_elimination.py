"""Ways to eliminate the states of a chain, and the choice of the cheapest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from fjperf._core import band_gth
from fjperf._core.markov import scan, sparse_gth
from fjperf._core.markov.matrix import Doubles, Matrix, positions
from fjperf.markov._graph import States, band_order

# Costs are in multiply-adds by BLAS. These are the prices of other work in that unit.
_UNBLOCKED, _SPARSE, _BYTE = 10, 50, 4
_SPARSE_ENTRY_BYTES = 36


class Law(NamedTuple):
    """A stationary distribution, and a bound on the relative error of each entry."""

    probabilities: Doubles
    error: float


@dataclass(slots=True)
class SparsePlan:
    """Elimination in a given order that stores only what fills in, and cannot underflow."""

    order: States
    work: float
    entries: float

    @property
    def size(self) -> float:
        return _SPARSE_ENTRY_BYTES * self.entries

    @property
    def cost(self) -> float:
        return _SPARSE * self.work + _BYTE * self.size

    def run(self, matrix: Matrix) -> Law:
        """Solve an irreducible chain."""
        return Law(*sparse_gth.solve(matrix, positions(self.order, matrix.n)))


class BandPlan:
    """Elimination inside the envelope that the matrix has in a given order."""

    def __init__(self, matrix: Matrix, order: States | None = None) -> None:
        self.order = order
        self.position = None if order is None else positions(order, matrix.n)
        self.below, self.right, lower, upper, self.work = scan.envelope(matrix, self.position)
        narrow = min(lower, upper)
        self.block = 1 if narrow < 32 or matrix.n < 100 else min(max(narrow // 64 * 8, 16), 128)
        self.stride = min(lower + upper + 2 * (self.block - 1), matrix.n)
        self.size = 8 * matrix.n * (self.stride + 1)
        self.cost = self.work * (1 if self.block > 1 else _UNBLOCKED) + _BYTE * self.size

    def run(self, matrix: Matrix) -> Law | None:
        """Solve a chain, unless a state cannot reach the last one or underflow does harm."""
        law = band_gth.solve(matrix, self.position, self.below, self.right, self.stride, self.block)
        return law and Law(*law)

    def without_underflow(self) -> SparsePlan:
        states = np.arange(self.below.size)
        entries = float((self.below - states).sum() + (self.right - states).sum())
        return SparsePlan(states if self.order is None else self.order, self.work, entries)

    def is_near_best(self, matrix: Matrix) -> bool:
        """Whether looking for a better order would cost about as much as it could save."""
        return self.cost < 1e7 + (2e4 if matrix.dense else 4e3) * matrix.values.size


Plan: TypeAlias = BandPlan | SparsePlan
# Given a closed class of a bounding chain and its matrix, the plan that the pattern allows.
Planner: TypeAlias = Callable[[States, Matrix], SparsePlan | None]


def cheapest_plan(matrix: Matrix, known: SparsePlan | None = None) -> Plan:
    """The best of the given order, a known plan and, for a sparse chain, a reordering."""
    natural = BandPlan(matrix)
    plans: list[Plan] = [natural, known] if known else [natural]
    if not (matrix.dense or natural.is_near_best(matrix)):
        plans.append(reordered_plan(matrix, *band_order(matrix)))
    return min(plans, key=lambda plan: plan.cost)


def reordered_plan(matrix: Matrix, order: States, hubs: int) -> Plan:
    """The plan for an order whose last states are `hubs` hubs."""
    if not hubs:
        return BandPlan(matrix, order)
    others = order[:-hubs]
    rest = matrix.sparse()[others][:, others]
    rest.sort_indices()
    band = BandPlan(Matrix.from_sparse(rest)).without_underflow()
    work = band.work + hubs * band.entries + matrix.n * float(hubs) ** 2
    return SparsePlan(order, work, band.entries + 2 * hubs * matrix.n)
