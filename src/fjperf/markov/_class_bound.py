"""Bounds inside class C and its generalisation."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core import arguments
from fjperf._core.markov import class_bound as kernel
from fjperf._core.markov.class_bound import Constraint
from fjperf._core.markov.matrix import Doubles, Matrix
from fjperf.markov._class_c import ClassC, even_weights
from fjperf.markov._enclosure import rounding
from fjperf.markov._input import ORDERS, RULES, SIDES, MatrixLike, per_state, stochastic


def class_bound(
    P: MatrixLike,
    *,
    order: str = "st",
    side: str = "upper",
    r: ArrayLike | None = None,
    generalized: bool = True,
    rule: str = "first",
) -> ClassC:
    """A monotone bound whose stationary and transient laws have closed forms.

    It takes time in proportion to the entries of `P`, and always exists. It is tight when the
    rows of `P` overlap heavily: resets, fast mixing, or a high power of a chain. It says almost
    nothing about an ordinary queue; use `reward_bounds` there.

    The class is Ben Mamoun, Bušić and Pekergin's; the constructions are this library's. They are
    rounded to the safe side, but for "icx" the weights are convex only up to rounding.

    Parameters
    ----------
    P : (n, n) array_like or sparse matrix
        Transition probabilities, with higher states worse.
    order : {"st", "icx"}
        Bound every nondecreasing reward, or only those that are also convex, which is often
        far tighter for a mean.
    side : {"upper", "lower"}
    r : (n,) array_like, optional
        The weights of the result: rising from 0 to 1, and convex for "icx". By default they are
        fitted to the rows of `P`.
    generalized : bool
        If false, the weights are evenly spaced, which gives class C itself.
    rule : {"first", "last"}
        Which is made as tight as it can be: the rows that bound the best states (for a lower
        bound, the worst), or the rows at the other end. Neither always wins. The "icx" lower
        bound has no such choice.

    Returns
    -------
    ClassC

    Examples
    --------
    >>> from fjperf import markov
    >>> P = [[0.6, 0.2, 0.2], [0.7, 0.2, 0.1], [0.2, 0.3, 0.5]]
    >>> bound = markov.class_bound(P)
    >>> bound.stationary().round(3)
    array([0.486, 0.229, 0.286])
    >>> markov.dominates(bound.stationary(), markov.stationary(P))
    True
    """
    icx = arguments.choice("order", order, ORDERS) == 1
    upper = arguments.choice("side", side, SIDES) == 0
    first = arguments.choice("rule", rule, RULES) == 0
    matrix = stochastic("P", P)
    if r is None:
        weights = _fit_weights(matrix, icx, upper) if generalized else even_weights(matrix.n)
    elif generalized:
        weights = _check_weights(r, matrix.n, icx)
    else:
        raise ValueError("r cannot be given with generalized=False, which spaces it evenly")
    if matrix.n == 1:
        return ClassC._bounding(np.ones(1), np.ones(1), weights, side)
    if not icx:
        A, B = _st_tails(matrix, weights, upper, first)
    elif upper:
        A, B = kernel.icx_upper_tails(matrix, weights, first)
    else:
        A, B = _icx_lower_tails(matrix, weights)
    return ClassC._bounding(A[:-1] - A[1:], B[:-1] - B[1:], weights, side)


def _check_weights(r: ArrayLike, n: int, icx: bool) -> Doubles:
    weights = per_state("r", r, arguments.FRACTION, n).copy()
    if n > 1 and (weights[0], weights[-1]) != (0, 1):
        raise ValueError(f"r must rise from 0 to 1, got {weights[0]:g} to {weights[-1]:g}")
    rises = np.diff(weights)
    if (falls := np.flatnonzero(rises < 0)).size:
        raise ValueError(f"r must never fall, but r[{falls[0] + 1}] is below r[{falls[0]}]")
    if icx and (bends := np.flatnonzero(np.diff(rises) < -2e-15 * weights[2:])).size:
        raise ValueError(f'r must be convex for order="icx", but is not at r[{bends[0] + 1}]')
    return weights


def _fit_weights(matrix: Matrix, icx: bool, upper: bool) -> Doubles:
    """The mean next state (for icx, its square) of each row, made monotone and rescaled."""
    states = np.arange(matrix.n, dtype=float)
    means = matrix.means(states**2 if icx else states)
    means = np.maximum.accumulate(means) if upper else np.minimum.accumulate(means[::-1])[::-1]
    if means[-1] - means[0] <= 1e-12 * means[-1]:
        return even_weights(matrix.n)
    weights: Doubles = (means - means[0]) / (means[-1] - means[0])
    return _convex_minorant(weights) if icx else weights


def _convex_minorant(values: Doubles) -> Doubles:
    corners = kernel.hull_corners(values)
    return np.interp(np.arange(values.size), corners, values[corners])


def _st_tails(matrix: Matrix, r: Doubles, upper: bool, first: bool) -> tuple[Doubles, Doubles]:
    """The tails of a and b. The "near" one is a for an upper bound, and b for a lower one.

    The near tail is made tight while the far one stands at a cap: the loosest possible by the
    rule "first", which then tightens it, and the tightest possible by the rule "last".
    """
    kind = Constraint.TAIL_ABOVE if upper else Constraint.TAIL_BELOW
    near_weights, far_weights = (1 - r, r) if upper else (r, 1 - r)

    def tightest(own: Doubles, other: Doubles, tails: Doubles) -> Doubles:
        return _as_tails(kernel.solve_constraints(matrix, kind, own, other, tails), upper)

    cap = np.full(matrix.n + 1, float(upper))
    if first:
        near = tightest(near_weights, far_weights, cap)
        far = (np.maximum if upper else np.minimum)(tightest(far_weights, near_weights, near), near)
    else:
        far = tightest(np.ones(matrix.n), np.zeros(matrix.n), cap)
        near = (np.minimum if upper else np.maximum)(tightest(near_weights, far_weights, far), far)
    return (near, far) if upper else (far, near)


def _as_tails(values: Doubles, upper: bool) -> Doubles:
    """Make n + 1 values fall from 1 to 0, in place, by raising them or by lowering them."""
    values[0], values[-1] = 1, 0
    if upper:
        np.maximum.accumulate(values[::-1], out=values[::-1])
    else:
        np.minimum.accumulate(values, out=values)
    return np.clip(values, 0, 1, out=values)


def _icx_lower_tails(matrix: Matrix, r: Doubles) -> tuple[Doubles, Doubles]:
    """The tails of the greatest a below every row, and of the greatest b that then fits."""
    zeros = np.zeros(matrix.n)
    losses, tails = zeros, []
    for own, other in (np.ones(matrix.n), zeros), (r, 1 - r):
        limits = kernel.solve_constraints(matrix, Constraint.STOP_LOSS_BELOW, own, other, losses)
        limits = np.maximum(limits[:-1], losses)
        limits[-1] = 0
        kernel.limit_fall(limits)
        corners = kernel.hull_corners(limits)
        lengths = np.diff(corners)
        falls = np.repeat((limits[corners[:-1]] - limits[corners[1:]]) / lengths, lengths)
        tails.append(_as_tails(np.r_[1, falls, 0], upper=False))
        losses = np.cumsum(tails[-1][:0:-1])[::-1].copy()
    # Moving this much of each to state 0 covers the roundings, which could hide a rare move down.
    for each in tails:
        each[1:] *= 1 - rounding(4 * matrix.n)
    return tails[0], tails[1]
