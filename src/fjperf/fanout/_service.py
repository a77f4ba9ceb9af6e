"""The laws of service time that the simulator accepts."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fjperf._core.arguments import NON_NEGATIVE, POSITIVE, as_array, checked, scalar
from fjperf._core.fanout_service import Service
from fjperf._results import Array

_MOST_SAMPLES = 5 * 10**7


class Law(NamedTuple):
    """A service time, in units of its `scale`. Its moments may be infinite."""

    scale: float
    mean: float
    scv: float
    sampler: Callable[[np.random.Generator], Service]
    exceeded: Callable[[Array], Array] | None = None
    """The times exceeded with given small probabilities, for a law that may have a heavy tail."""

    @property
    def is_exponential(self) -> bool:
        return self.scv == 1 and self.exceeded is None

    def unseen_square(self, draws: float) -> float:
        """The part of the mean square that comes from times too rare to show in `draws`."""
        if self.exceeded is None:
            return 0.0
        step = 0.5
        chances = min(3 / draws, 1) * np.exp(-step * (np.arange(24) + 0.5))
        with np.errstate(all="ignore"):
            return float(step * np.nansum(chances * self.exceeded(chances) ** 2))


def gamma_law(scv: float) -> Law:
    """The law of mean 1."""
    return Law(1.0, 1.0, scv, lambda _: Service(scv))


def given_law(service: Any) -> Law:
    """A SciPy distribution of either kind, or measured samples."""
    if hasattr(service, "rvs") or hasattr(service, "iccdf"):
        return _distribution_law(service)
    if callable(service):
        raise TypeError(f"service must be a SciPy distribution or measured times, got {service!r}")
    samples = as_array("service", service)
    if samples.ndim != 1 or not 0 < samples.size <= _MOST_SAMPLES:
        raise ValueError(
            f"service must be a SciPy distribution or a list of 1 to {_MOST_SAMPLES:,} measured"
            f" times, got an array of shape {samples.shape}"
        )
    checked("service", samples, NON_NEGATIVE)
    scale = scalar("the mean of service", samples.mean(dtype=float), POSITIVE)
    samples = np.sort(np.divide(samples, scale, dtype=float))

    def exceeded(chances: Array) -> Array:
        return samples[-1 - np.minimum(chances * samples.size, samples.size - 1).astype(np.intp)]

    return Law(scale, 1.0, float(samples.var()), lambda _: Service(samples=samples), exceeded)


def _distribution_law(law: Any) -> Law:
    classic = hasattr(law, "rvs")
    try:
        with np.errstate(all="ignore"):
            lowest, mean = law.support()[0], law.mean()
            variance = law.var() if classic else law.variance()
    except (TypeError, AttributeError):
        raise TypeError(
            "service must be a distribution of one variable with its parameters set,"
            f" such as scipy.stats.lognorm(0.5), got {law!r}"
        ) from None
    if np.ndim(mean):
        raise ValueError(f"service must be one distribution, got an array of shape {mean.shape}")
    if math.isnan(lowest):
        raise ValueError("service is a distribution with invalid parameters")
    if lowest < 0:
        raise ValueError(f"service must never be negative, but its support starts at {lowest:g}")
    # SciPy gives NaN for some moments that diverge.
    mean, variance = (float(x) if x >= 0 else math.inf for x in (mean, variance))
    scale = scalar("the mean of service", mean if mean < math.inf else law.median(), POSITIVE)

    def sampler(rng: np.random.Generator) -> Service:
        def source(size: int) -> Array:
            with np.errstate(all="ignore"):
                drawn = (
                    law.rvs(size=size, random_state=rng) if classic else law.sample(size, rng=rng)
                )
            times = checked("a draw from service", np.minimum(drawn, 1e100), NON_NEGATIVE)
            return np.asarray(times / scale)

        return Service(source=source)

    def exceeded(chances: Array) -> Array:
        return np.asarray((law.isf(chances) if classic else law.iccdf(chances)) / scale)

    return Law(scale, mean / scale, variance / scale**2, sampler, exceeded)
