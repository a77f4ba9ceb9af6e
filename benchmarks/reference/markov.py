"""The bounds of Markov chains in NumPy, on dense matrices."""

import numpy as np


def tails(P):
    return np.cumsum(P[..., ::-1], axis=-1)[..., ::-1]


def st_bound(P):
    """The optimal upper bound, in the fewest passes. Unlike fjperf's, it loses rare moves down."""
    T = np.cumsum(P[:, ::-1], axis=1)
    np.maximum.accumulate(T, axis=0, out=T)
    Q = np.empty_like(T)
    Q[:, 0] = T[:, 0]
    np.subtract(T[:, 1:], T[:, :-1], out=Q[:, 1:])
    return Q[:, ::-1]


def pattern_bound(P, pattern, eps=2**-30):
    """The upper bound that complies with a pattern of strings, or None if there is none."""
    n = len(P)
    letters = np.frombuffer("".join(pattern).encode(), "S1").reshape(n, n).view(np.uint8)
    zero, one, weak, strong = b"01ws"
    columns, Q = np.arange(n + 1), np.empty((n, n))
    odds, heads, starts = np.zeros(n + 1), np.zeros(n), np.zeros(n + 1, int)
    with np.errstate(divide="ignore", invalid="ignore"):
        for i, (p, row) in enumerate(zip(P, letters, strict=True)):
            np.cumsum(p[:-1], out=heads[1:])
            np.maximum(odds[:-1], tails(p) / heads, out=odds[:-1])
            present, strict = p > 0, row == strong
            forbidden = (row == zero) | (strict & ~present)
            forced = (row == one) | ((strict | (row == weak)) & present)
            if forbidden.any():
                np.multiply(columns[1:], ~forbidden, out=starts[1:])
                odds = odds[np.maximum.accumulate(starts)]
                if odds[-1] > 0:
                    return None
            if forced.any():
                top = n - 1 - forced[::-1].argmax()
                if odds[forced.argmax() + 1] == np.inf:
                    return None
                # In units that grow by 1 + eps at each forced column, it is a running maximum.
                odds[top] = odds[top] or eps
                growth = np.cumprod(1 + eps * forced[::-1])
                odds[:-1] = (np.maximum.accumulate(odds[-2::-1] / growth) * growth)[::-1]
            head = 1 / (1 + odds)
            Q[i] = np.where(np.isinf(odds[:-1]), 1, (odds[:-1] - odds[1:]) * head[:-1]) * head[1:]
    return Q


def _sandwich(floor, ceiling):
    """Each step needs the last, so the loops run on Python's floats, which beat NumPy's."""
    y, ceiling, k, fall = np.minimum(floor, ceiling).tolist(), ceiling.tolist(), 0, 1.0
    last = y[0]
    for j in range(1, len(y)):
        run = j - 1 - k
        while run > 1 and (ceiling[k + 1] - last) * run <= (ceiling[k] - last) * (run - 1):
            k, run = k + 1, run - 1
        if run:
            fall = (ceiling[k] - last) / run
        last -= fall if fall < 1 else 1
        last = y[j] = y[j] if y[j] > last else last
    y[-1] = last = before_last = 0.0
    for j in range(len(y) - 2, -1, -1):
        value = 2 * last - before_last
        value = y[j] if y[j] > value else value
        before_last, last = last, value if value < ceiling[j] else ceiling[j]
        y[j] = last
    return y


def icx_bound(P, rule="first"):
    n = len(P)
    R, Z = np.zeros((n, n)), np.arange(n)[::-1]
    R[:, :-1] = tails(tails(P[:, 1:]))
    if rule == "first":
        for i in range(n - 3, -1, -1):
            R[i] = np.maximum(R[i], ((n - 1 - i) * R[i + 1] - Z) / (n - 2 - i))
        for i in range(1, n):
            floor = np.maximum(R[i], 2 * R[i - 1] - R[max(i - 2, 0)])
            R[i] = _sandwich(floor, ((n - 1 - i) * R[i - 1] + Z) / (n - i))
    else:
        np.maximum.accumulate(R, axis=0, out=R)
        for i in range(n - 3, -1, -1):
            R[i] = _sandwich(np.maximum(R[i], 2 * R[i + 1] - R[i + 2]), R[i + 1])
    return -np.diff(-np.diff(R, axis=1), axis=1, prepend=1, append=0)
