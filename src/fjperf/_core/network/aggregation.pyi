import numpy as np
from numpy.typing import NDArray

from fjperf._core.markov.matrix import Doubles, Indices

class Level:
    sources: Indices
    exits: Doubles
    x: Doubles
    size: int
    def __init__(
        self,
        starts: Indices,
        sources: Indices,
        rates: Doubles,
        x: Doubles,
        floor: float,
        ceiling: float,
    ) -> None: ...
    def add_up_exits(self) -> None: ...
    def sweep(self, forward: bool) -> None: ...
    def pairs(self, may_join: NDArray[np.bool_]) -> Indices: ...
    def coarsen(self, grouping: Indices) -> Level: ...
    def restrict(self, coarser: Level) -> None: ...
    def correct(self, coarser: Level) -> None: ...
