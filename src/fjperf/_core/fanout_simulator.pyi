from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fjperf._core.fanout_service import Service

PLACEMENTS: tuple[str, ...]
BIN_EDGES: NDArray[np.float64]

class Simulator:
    histogram: NDArray[np.int64]
    def __init__(
        self,
        gap: float,
        times: NDArray[np.float64],
        widths: Sequence[int],
        probabilities: Sequence[float],
        quorum: int,
        policy: int,
        placement: int,
        service: Service,
        rng: np.random.Generator,
    ) -> None: ...
    def run(self, jobs: int) -> float: ...
    def horizon(self) -> float: ...
