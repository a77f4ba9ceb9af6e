"""Confidence intervals for a simulation, by batch means.

A simulator cuts its run, after warm-up, into `SLICES` consecutive slices of about equal length.
Neighbouring slices are joined into 32 batches, whose means give a Student interval. That interval
is honest only if the batches are nearly independent, which the slices test: they are 16 times
shorter, so they show a correlation long before it harms the batches.

A run that fails the test keeps its value, but its interval becomes 0 to infinity, which is all
that it shows, and the simulator calls `warn_short_run`.
"""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._results import Array, Estimate, Values

BATCHES = 32
SLICES = 16 * BATCHES
_STUDENT = 2.039513446396408  # the 97.5% point with BATCHES - 1 degrees of freedom
# Slices this correlated are about as long as the system's memory, which takes 5% off the batches'
# variance. The measured correlation has a standard error of 0.04, so there are no false alarms.
_MOST_CORRELATION = 0.5


class ShortRunWarning(RuntimeWarning):
    """A simulation was too short for an honest interval, so it reports 0 to infinity.

    Examples
    --------
    >>> import warnings
    >>> import fjperf as fj
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", fj.ShortRunWarning)  # raise instead
    """


class BatchMeans(NamedTuple):
    """A long-run average, the half-width of its 95% interval, and whether to distrust that."""

    value: Array
    half_width: Array
    too_short: NDArray[np.bool_]


def half_width(residuals: Array) -> Array:
    """Of the interval on a sum, from its batches' departures from their share, on the last axis."""
    variance: Array = np.einsum("...i,...i", residuals, residuals) * (BATCHES / (BATCHES - 1))
    return _STUDENT * np.sqrt(variance)


def batch_means(totals: ArrayLike, weights: ArrayLike) -> BatchMeans:
    """The ratio of the sums of `totals` and `weights`, whose last axes are the `SLICES` slices.

    For a time per job the weights count jobs; for a rate or a time average they are durations.
    With no weight at all the value is 0 and the run is too short.
    """
    totals, weights = np.broadcast_arrays(np.asarray(totals, float), np.asarray(weights, float))
    weight = weights.sum(axis=-1)
    empty = weight == 0
    weight = np.where(empty, 1.0, weight)
    value = totals.sum(axis=-1) / weight
    # Relative residuals, whose squares neither overflow nor underflow in any unit of time.
    scale = np.where(value == 0, 1.0, abs(value)) * weight
    residuals = (totals - value[..., None] * weights) / scale[..., None]
    batches = residuals.reshape(*value.shape, BATCHES, SLICES // BATCHES).sum(axis=-1)
    error = half_width(batches)
    lagged = (residuals[..., 1:] * residuals[..., :-1]).sum(axis=-1)
    correlated = lagged > _MOST_CORRELATION * (residuals**2).sum(axis=-1)
    # The residuals of a constant are rounding errors, whose correlation means nothing.
    too_short = empty | (correlated & (error > 1e-12))
    return BatchMeans(value, error * scale / weight, too_short)


def estimate(
    value: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    too_short: ArrayLike,
    highest: float = np.inf,
) -> Estimate:
    """The `Estimate` of something from 0 to `highest`; floats if there are no axes."""
    return Estimate(
        lower=_plain(np.where(too_short, 0.0, np.maximum(lower, 0.0))),
        upper=_plain(np.where(too_short, highest, np.minimum(upper, highest))),
        value=_plain(np.asarray(value, float)),
    )


def mean_estimate(means: BatchMeans) -> Estimate:
    """`means` as an `Estimate`."""
    value, error, too_short = means
    return estimate(value, value - error, value + error, too_short)


def warn_short_run(
    too_short: ArrayLike, what: str, advice: str, stacklevel: int = 2, highest: float = np.inf
) -> None:
    """Warn once if any point is `too_short`. `stacklevel` counts from the caller, as usual."""
    flags = np.asarray(too_short)
    if flags.any():
        where = ""
        if flags.ndim:
            first = [int(i) for i in np.unravel_index(np.argmax(flags), flags.shape)]
            where = f" at {np.count_nonzero(flags)} of {flags.size} points, first at index {first}"
        warnings.warn(
            f"the run is too short for an honest interval on {what}{where},"
            f" so that interval is 0 to {highest}; {advice}",
            ShortRunWarning,
            stacklevel=stacklevel + 1,
        )


def _plain(values: Array) -> Values:
    return values if values.ndim else float(values)
