from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

def draw(
    kind: Literal["words", "uniforms", "exponentials"], size: int, rng: np.random.Generator
) -> NDArray[Any]: ...
