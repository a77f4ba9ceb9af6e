from collections.abc import Callable

from numpy.typing import ArrayLike

class Service:
    def __init__(
        self,
        scv: float = ...,
        *,
        samples: ArrayLike | None = ...,
        source: Callable[[int], ArrayLike] | None = ...,
    ) -> None: ...
