import numpy as np
from numpy.typing import NDArray

from fjperf._core.markov.matrix import Doubles, Matrix, Shape

def are_letters(text: bytes) -> bool: ...
def bound_rows(
    matrix: Matrix,
    mirrored: bool,
    odds_array: Doubles,
    out: Doubles,
    table: NDArray[np.uint8] | None,
    shape: Shape | None,
    eps: float,
) -> tuple[int, int, int] | None: ...
