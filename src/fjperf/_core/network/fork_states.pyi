from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fjperf._core.markov.matrix import Doubles

def explore(
    rates: Sequence[float],
    devices: Sequence[int],
    widths: Sequence[int],
    chances: Sequence[float],
    fewest: int,
    costs: Doubles,
    budget: float,
) -> (
    tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64], NDArray[np.int64], Doubles]
    | None
): ...
