"""A guaranteed interval for a reward: the front door of the package."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core import arguments
from fjperf._core.markov.matrix import Doubles
from fjperf._results import Interval, result
from fjperf.markov._enclosure import Budget, Enclosure
from fjperf.markov._input import MatrixLike, initial_law, level_numbers, per_state, stochastic
from fjperf.markov._stationary_reward import enclose_stationary
from fjperf.markov._transient_reward import enclose_transient


@result
class RewardBounds(Interval):
    """An interval that contains the mean of a reward, and how it was reached.

    Attributes
    ----------
    lower, upper : float
    lower_method, upper_method : str
        "elimination", "residual", "backward steps", "lumped", "closed class" (the least or
        greatest mean among those), or "trivial" for an end that is just the reward's extreme.
    converged : bool
        Whether the interval is as narrow as asked, or as floats allow for a mean near 0.
        It is valid either way.
    stopped : str
        Why it is no narrower: "rtol", "underflow", "max_work", "rounding", or "not unique" if
        the chain has several closed classes with different means.

    Examples
    --------
    >>> from fjperf import markov
    >>> bounds = markov.reward_bounds([[0.9, 0.1], [0.3, 0.7]], [0, 1])
    >>> bounds.upper_method, bounds.converged, bounds.stopped
    ('elimination', True, 'rtol')
    """

    lower: float
    upper: float
    lower_method: str
    upper_method: str
    converged: bool
    stopped: str


def reward_bounds(
    P: MatrixLike,
    reward: ArrayLike,
    *,
    levels: ArrayLike | None = None,
    rtol: float = 1e-3,
    initial: ArrayLike | None = None,
    steps: int | None = None,
    max_work: float = 5e10,
) -> RewardBounds:
    """An interval that is proven to contain the stationary or transient mean of a reward.

    The states may be in any order, and the event may be rare. Every rounding error is bounded and
    moved to the safe side. Small or banded chains are solved by elimination. Others are solved
    roughly by iteration, and the residual gives the proof; that reaches means down to about 1e-35
    of the largest reward. Where it fails, steps back from the reward and lumped bounds take over.

    Parameters
    ----------
    P : (n, n) array_like or sparse matrix
        Transition probabilities. Each row must sum to 1 within 1e-6, and is divided by its sum.
        For a continuous-time chain, see `uniformize`.
    reward : (n,) array_like
        A number for each state, or booleans for the probability of an event.
    levels : (n,) array_like of int, optional
        Levels for a lumped bound, as in `st_bound`, to try if the other methods fall short.
        Neighbours are merged if there are over 2,000.
    rtol : float
        The width to stop at, relative to the end nearer 0.
    initial : int or (n,) array_like, optional
        The starting state or distribution, for the mean after `steps` steps.
    steps : int, optional
        Without it and `initial`, the interval holds for every stationary distribution.
    max_work : float
        The work to stop at, in matrix entries read. The default takes about a minute.

    Returns
    -------
    RewardBounds
        Check `converged`: a wide interval is still true, and `stopped` says why it is wide.

    Examples
    --------
    >>> from fjperf import markov
    >>> P = [[1, 1e-9, 0], [0.5, 0.5, 1e-9], [0, 0.5, 0.5]]
    >>> bounds = markov.reward_bounds(P, [False, False, True])
    >>> print(f"{bounds.lower:.4g} {bounds.upper:.4g}")
    4e-18 4e-18
    >>> markov.reward_bounds(P, [0, 0, 1], initial=2, steps=10).upper < 0.001
    True
    """
    rtol = arguments.scalar("rtol", rtol, arguments.NON_NEGATIVE)
    budget = Budget(arguments.scalar("max_work", max_work, arguments.NON_NEGATIVE))
    matrix = stochastic("P", P)
    values = _as_reward(reward, matrix.n)
    numbers = None if levels is None else level_numbers(levels, matrix.n)
    method: Callable[..., Enclosure] = enclose_stationary
    if initial is not None and steps is not None:
        count = int(arguments.scalar("steps", steps, arguments.counts(0, 1e15)))
        method = partial(enclose_transient, initial=initial_law(initial, matrix.n), steps=count)
    elif initial is not None or steps is not None:
        raise ValueError("give both initial and steps for a transient reward, or neither")

    def enclose(part: Doubles, rtol: float, sign: int) -> Enclosure:
        # Higher levels go with higher rewards, and so with lower losses.
        ordered = numbers if numbers is None or sign > 0 else numbers.max() - numbers
        return method(matrix, np.maximum(sign * part, 0), ordered, rtol, budget)

    with np.errstate(under="ignore"):
        return _enclose_signed(enclose, values, rtol, budget)


def _as_reward(reward: ArrayLike, n: int) -> Doubles:
    is_boolean = getattr(reward, "dtype", None) == np.dtype(bool) or (
        isinstance(reward, list | tuple) and all(isinstance(x, bool | np.bool_) for x in reward)
    )
    if is_boolean:
        reward = np.multiply(reward, 1.0)
    return per_state("reward", reward, arguments.reals(-1e100, 1e100), n)


def _enclose_signed(
    enclose: Callable[[Doubles, float, int], Enclosure],
    reward: Doubles,
    rtol: float,
    budget: Budget,
) -> RewardBounds:
    """Bound the gains and the losses apart, since only those have small relative errors."""
    part_rtol = rtol
    gains, losses = enclose(reward, rtol, 1), enclose(reward, rtol, -1)
    bounds = _difference(gains, losses, rtol, budget)
    while not bounds.converged and gains.is_tight and losses.is_tight and part_rtol > 1e-15:
        part_rtol /= 1000  # the two cancel
        gains, losses = enclose(reward, part_rtol, 1), enclose(reward, part_rtol, -1)
        refined = _difference(gains, losses, rtol, budget)
        if refined.upper - refined.lower >= bounds.upper - bounds.lower:
            break
        bounds = refined
    return bounds


def _difference(gains: Enclosure, losses: Enclosure, rtol: float, budget: Budget) -> RewardBounds:
    lower, upper = gains.lower - losses.upper, gains.upper - losses.lower
    if gains.upper and losses.upper:
        lower, upper = math.nextafter(lower, -math.inf), math.nextafter(upper, math.inf)
    main = gains if gains.upper >= losses.upper else losses
    methods = [main.lower_method, main.upper_method][:: 1 if main is gains else -1]
    if upper - lower <= rtol * min(abs(lower), abs(upper)) and (lower >= 0 or upper <= 0):
        stopped = "rtol"
    elif upper - lower <= 4 * (gains.floor + losses.floor):
        stopped = "underflow"
    else:
        stopped = "max_work" if budget.left <= 0 else main.stopped
    converged = stopped in ("rtol", "underflow")
    return RewardBounds(lower, upper, methods[0], methods[1], converged, stopped)
