from collections.abc import Sequence
from typing import Any, SupportsIndex

from fjperf._core.signature import Argument, Input, Output

class Kernel:
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    axes: tuple[str, ...]
    methods: tuple[str, ...]
    def __init__(
        self,
        inputs: Sequence[Input],
        outputs: Sequence[Output],
        *,
        methods: Sequence[str] = ...,
        lanes: int = ...,
    ) -> None: ...
    def run(
        self,
        arguments: tuple[Argument, ...],
        method: str | None = ...,
        workers: SupportsIndex = ...,
        undefined: str = ...,
    ) -> Any: ...
