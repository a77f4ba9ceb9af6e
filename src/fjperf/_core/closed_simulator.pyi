from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Simulator:
    areas: NDArray[np.float64]
    cycles: int
    def __init__(
        self,
        nodes: Sequence[Any],
        routing: NDArray[np.float64],
        population: int,
        unit: float,
        stops: ArrayLike,
        rng: np.random.Generator,
    ) -> None: ...
    def add_jobs(self, node: int, jobs: int) -> None: ...
    def run(self, work: int) -> bool: ...
