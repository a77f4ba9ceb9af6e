"""The mean time m until the first of K busy reducers finishes, for gamma reduce times.

In units of the mean reduce time, m is the integral of (1 - F(u))**K, where F is the distribution of
a residual time: F(u) = P(k + 1, k u) + u Q(k, k u), with k = 1 / scv and P and Q the regularised
incomplete gamma functions.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core.arguments import DEVICES, broadcast_shape, checked
from fjperf._core.machine import require_memory
from fjperf._core.mapreduce_inputs import SCV
from fjperf._results import Array

# The tanh-sinh rule on [0, 1], which copes with the power of u at 0 and the bend at u = 1.
_STEP = 1 / 14
_ABSCISSAS = _STEP * np.arange(-43, 44)
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_ABSCISSAS)))
_WEIGHTS = _STEP * np.pi * np.cosh(_ABSCISSAS) * _NODES * _NODES[::-1]
_PAIRS_AT_ONCE = 256


def wait_factor(reducers: ArrayLike, reduce_scv: ArrayLike) -> Array | None:
    """K m, or None where the kernels' own (K + scv) / (K + 1) is exact."""
    if type(reduce_scv) in (int, float) and reduce_scv in (0, 1):
        return None
    counts, scv = checked("reducers", reducers, DEVICES), checked("reduce_scv", reduce_scv, SCV)
    shape = broadcast_shape({"reducers": counts, "reduce_scv": scv})
    if ((scv == 0) | (scv == 1)).all():
        return None
    require_memory(48 * np.prod(shape, dtype=float), f"shape {shape}", "solve it in parts")
    # A sweep repeats few distinct pairs, and each costs an integral.
    counts, count_index = _distinct(counts)
    scv, scv_index = _distinct(scv)
    pairs, index = _distinct(count_index * scv.size + scv_index)
    counts, scv = counts[pairs // scv.size].astype(float), scv[pairs % scv.size].astype(float)
    factors = (counts + scv) / (counts + 1)
    pending = np.flatnonzero((counts > 1) & (scv > 1e-14) & (scv != 1))
    for start in range(0, pending.size, _PAIRS_AT_ONCE):
        part = pending[start : start + _PAIRS_AT_ONCE]
        factors[part] = _integrate(counts[part, None], scv[part, None])
    return np.asarray(factors[index])


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    distinct, index = np.unique(values, return_inverse=True)
    return distinct, index.reshape(np.shape(values))


def _integrate(counts: Array, scv: Array) -> Array:
    from scipy.special import gammainc

    end = np.minimum(1 + 7 * np.sqrt(scv) + 20 * scv, 60 * np.maximum(scv, 1) / counts)
    middle = np.minimum(end / 2 + (end > 1), 1)
    times = np.hstack([middle * _NODES, middle + (end - middle) * _NODES])
    weights = np.hstack([middle * _WEIGHTS, (end - middle) * _WEIGHTS])
    shape = 1 / scv
    finished = gammainc(shape + 1, shape * times) + times * (1 - gammainc(shape, shape * times))
    all_busy = np.exp(counts * np.log1p(-np.minimum(finished, 1 - 1e-16)))
    return np.asarray((counts * weights * all_busy).sum(axis=1))
