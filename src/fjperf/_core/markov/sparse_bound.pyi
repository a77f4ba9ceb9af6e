from fjperf._core.markov.matrix import Doubles, Indices, Matrix, Offsets, Shape

def bound_rows(
    matrix: Matrix,
    pattern: Shape | None,
    eps: float,
    values_array: Doubles,
    columns_array: Indices,
    starts_array: Offsets,
    limit: int,
) -> tuple[int, int, int] | None: ...
