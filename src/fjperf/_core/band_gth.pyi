from fjperf._core.markov.matrix import Doubles, Indices, Matrix

def solve(
    matrix: Matrix,
    position: Indices | None,
    below: Indices,
    right: Indices,
    stride: int,
    block: int,
) -> tuple[Doubles, float] | None: ...
def solve_small(P: object) -> Doubles | None: ...
