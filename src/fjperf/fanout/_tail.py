"""A simulated distribution, from one histogram per batch, with intervals on its tail."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fjperf._core.fanout_simulator import BIN_EDGES
from fjperf._intervals import half_width
from fjperf._results import Array

# Jobs beyond a time come in spells as long as the memory of the system.
_FEWEST_SPELLS = 25


class Reading(NamedTuple):
    """The arguments of `fjperf._intervals.estimate`."""

    value: Array
    lower: Array
    upper: Array
    too_short: NDArray[np.bool_]


class Tail(NamedTuple):
    """The fraction of jobs beyond each of a range of bin edges, and its uncertainty."""

    first_edge: int
    unit: float
    beyond: Array
    half_width: NDArray[np.float32]
    rough: NDArray[np.bool_]
    rarest: float
    """The least fraction, at either end, that the run is long enough for."""

    @classmethod
    def of(cls, totals: NDArray[np.int64], unit: float, memory: float) -> Self:
        """From the histogram of all the jobs up to the end of each batch."""
        used = np.flatnonzero(totals[-1])
        first, end = int(used[0]), int(used[-1]) + 1
        pooled = totals[-1, first:end]
        counts = np.diff(totals[:, first:end], axis=0, prepend=0)
        beyond = np.zeros((len(counts), end - first + 1))
        np.cumsum(counts[:, ::-1], axis=1, out=beyond[:, -2::-1])
        all_beyond = beyond.sum(axis=0)
        jobs = all_beyond[0]
        fraction = all_beyond / jobs
        residuals = (beyond - beyond[:, :1] * fraction) / jobs
        # An atom or a jump in the density shows as a bin that is unlike its neighbours.
        widths = np.diff(BIN_EDGES[first : end + 1])
        bend = abs(np.diff(pooled / widths, 2, prepend=0, append=0)) * widths
        rough = bend > np.maximum(12 * np.sqrt(pooled), 0.05 * pooled)
        spread = half_width(residuals.T).astype(np.float32)
        return cls(first, unit, fraction, spread, rough, _FEWEST_SPELLS * memory / jobs)

    @property
    def edges(self) -> Array:
        return self.unit * BIN_EDGES[self.first_edge : self.first_edge + len(self.beyond)]

    def quantile(self, q: Array) -> Reading:
        """Woodruff's interval: that on the fraction beyond the quantile, mapped back to times."""
        edges, late = self.edges, 1 - q
        value, _ = self._time(edges, late)
        spread = np.interp(value, edges, self.half_width)
        lower, low_bin = self._time(edges, late + spread)
        upper, high_bin = self._time(edges, late - spread)
        lower = np.where(self.rough[low_bin], edges[low_bin], lower)
        upper = np.where(self.rough[high_bin], edges[high_bin + 1], upper)
        off_scale = self.first_edge + high_bin == len(BIN_EDGES) - 2
        return Reading(value, lower, upper, self._too_rare(late, spread) | off_scale)

    def miss_probability(self, deadline: Array) -> Reading:
        edges = self.edges
        late = np.interp(deadline, edges, self.beyond)
        spread = np.interp(deadline, edges, self.half_width)
        bins = np.clip(np.searchsorted(edges, deadline, "right") - 1, 0, len(self.rough) - 1)
        # An atom at the deadline can be rounded into the bin on either side.
        rough = self.rough[bins] | self.rough[np.maximum(bins - 1, 0)]
        lower = np.where(rough, self.beyond[bins + 1], late) - spread
        upper = np.where(rough, self.beyond[bins], late) + spread
        return Reading(late, lower, upper, self._too_rare(late, spread))

    def _time(self, edges: Array, late: Array) -> tuple[Array, NDArray[np.intp]]:
        """The time that a fraction `late` of jobs exceed, and its bin."""
        bins = np.clip(np.searchsorted(-self.beyond, -late) - 1, 0, len(self.rough) - 1)
        start, end = self.beyond[bins], self.beyond[bins + 1]
        share = np.clip((start - late) / (start - end), 0, 1)
        return edges[bins] + share * (edges[bins + 1] - edges[bins]), bins

    def _too_rare(self, late: Array, spread: Array) -> NDArray[np.bool_]:
        rarer = np.minimum(late, 1 - late)
        return (rarer < self.rarest) | (spread >= rarer)
