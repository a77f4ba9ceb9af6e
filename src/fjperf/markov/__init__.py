"""Stationary distributions and stochastic bounds of finite Markov chains.

A chain is a matrix of transition probabilities, as a NumPy array or any SciPy sparse matrix;
`uniformize` makes one from a generator. Start with `reward_bounds`, which encloses the mean of a
reward and needs no order on the states.

The other bounds number the states so that higher is worse. One distribution is below another in
the order "st" if it gives no greater mean to any nondecreasing function, and in the order "icx" if
it does so for those that are also convex. A monotone chain whose rows are above those of another
stays above it at every step, and in the limit.
"""

from fjperf.markov import patterns
from fjperf.markov._chain import BoundingChain
from fjperf.markov._class_bound import class_bound
from fjperf.markov._class_c import ClassC
from fjperf.markov._icx_bound import icx_bound
from fjperf.markov._letters import PatternError
from fjperf.markov._orders import dominates, is_monotone
from fjperf.markov._rewards import RewardBounds, reward_bounds
from fjperf.markov._st_bound import st_bound
from fjperf.markov._stationary import stationary
from fjperf.markov._uniformize import Uniformized, uniformize

__all__ = [
    "BoundingChain",
    "ClassC",
    "PatternError",
    "RewardBounds",
    "Uniformized",
    "class_bound",
    "dominates",
    "icx_bound",
    "is_monotone",
    "patterns",
    "reward_bounds",
    "st_bound",
    "stationary",
    "uniformize",
]
