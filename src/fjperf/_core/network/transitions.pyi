from typing import Any

from numpy.typing import NDArray

from fjperf._core.markov.matrix import Doubles, Indices, Offsets

class Walk:
    def __init__(
        self,
        space: Any,
        firsts: NDArray[Any],
        sizes: NDArray[Any],
        ways: NDArray[Any],
        routing: tuple[NDArray[Any], NDArray[Any], Doubles],
    ) -> None: ...
    def count(self, most: int) -> int: ...
    def build(self) -> tuple[tuple[Doubles, Indices, Offsets], tuple[Indices, Indices]]: ...
