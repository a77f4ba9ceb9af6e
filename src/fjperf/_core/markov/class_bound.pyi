from enum import IntEnum

from fjperf._core.markov.matrix import Doubles, Matrix, Offsets

class Constraint(IntEnum):
    TAIL_ABOVE = 0
    TAIL_BELOW = 1
    STOP_LOSS_BELOW = 2

def solve_constraints(
    matrix: Matrix,
    kind: Constraint,
    own_weights: Doubles,
    other_weights: Doubles,
    other_array: Doubles,
) -> Doubles: ...
def icx_upper_tails(matrix: Matrix, weights: Doubles, first: bool) -> Doubles: ...
def limit_fall(values: Doubles) -> None: ...
def hull_corners(values: Doubles) -> Offsets: ...
