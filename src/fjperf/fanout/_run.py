"""One simulated system: whether it is overloaded, how long to warm it up, and what it shows."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fjperf._core.fanout_simulator import BIN_EDGES, Simulator
from fjperf._intervals import BATCHES, SLICES, BatchMeans, batch_means
from fjperf._runs import Report
from fjperf.fanout._systems import System
from fjperf.fanout._tail import Tail

# In multiples of the system's memory.
_WARM_UP = 10
_SHORTEST_RUN = 1000
_RUN_FOR_P99 = 4000
_RUN_FOR_P999 = 30_000
# In sub-tasks. A piece is short enough for Ctrl-C, and the longest default run takes some seconds.
_PIECE = 2**20
_CHEAP = 3e8
_LONGEST_DEFAULT = 1e10


class Outcome(NamedTuple):
    """What a run showed. With no `tail` the system is overloaded or, if `too_short`, may be."""

    mean: float
    half_width: float
    too_short: bool
    jobs: int
    jobs_needed: float
    tail: Tail | None


class Run:
    """The simulation of one system. `report` is told each fraction of it that gets done."""

    def __init__(self, system: System, rng: np.random.Generator, report: Report) -> None:
        self.system, self.rng, self.report = system, rng, report
        self.piece = max(int(_PIECE / system.cost), 1)
        self.usual_jobs = max(min(10**6, int(1e8 / system.cost)), SLICES)
        self.reported = 0.0

    def finish(self, jobs: int | None) -> Outcome:
        """Simulate `jobs` after the warm-up, or by default as many as an interval needs."""
        outcome = self._finish(jobs)
        self.report(1 - self.reported)
        return outcome

    def _finish(self, jobs: int | None) -> Outcome:
        load, certain = self._load(max(jobs or 0, self.usual_jobs))
        if load >= 1 or not certain:
            return Outcome(math.inf, 0.0, not certain, 0, math.inf, None)
        memory = self._memory(load)
        if jobs is not None:
            return self._measure(jobs, load, memory)
        longest = _LONGEST_DEFAULT / self.system.cost
        if _SHORTEST_RUN * memory > longest:
            return self._measure(self.usual_jobs, load, memory)
        ample = min(_RUN_FOR_P999 * memory, _CHEAP / self.system.cost)
        jobs = math.ceil(max(self.usual_jobs, ample, min(_RUN_FOR_P99 * memory, longest)))
        outcome = self._measure(jobs, load, memory)
        if outcome.too_short and 8 * jobs <= longest:
            return self._measure(8 * jobs, load, memory)
        return outcome

    def _advance(self, simulator: Simulator, jobs: int, share_per_job: float = 0) -> float:
        total = 0.0
        for done in range(0, jobs, self.piece):
            count = min(self.piece, jobs - done)
            total += simulator.run(count)
            share = min(count * share_per_job, 1 - self.reported)
            self.reported += share
            self.report(share)
        return total

    def _load(self, budget: int) -> tuple[float, bool]:
        """The arrival rate over the highest stable one, and whether its side of 1 is certain."""
        system = self.system
        rate = system.arrival_rate * system.unit
        if rate == 0:
            return 0.0, True
        branches, equal = len(system.times), np.ptp(system.times) == 0
        if system.policy == "fork-join" and (equal or system.placement != "least-work"):
            return rate * system.law.mean / (branches / system.mean_width), True
        if system.policy == "cancel" and equal and system.law.is_exponential:
            # Busy branches finish sub-tasks at a steady rate, and a job takes a quorum of them.
            return rate / (branches / system.quorum), True
        if system.law.mean == math.inf and (not system.quorum or system.policy == "fork-join"):
            return math.inf, True
        return self._load_from_backlog(rate, budget)

    def _load_from_backlog(self, rate: float, budget: int) -> tuple[float, bool]:
        """Where the highest rate depends on who waits for whom, it is how fast a backlog clears."""
        # Slices that give each branch only a few sub-tasks overstate the load.
        simulator, shortest = self.system.simulator(0, self.rng), math.ceil(4 / self.system.share)
        length = min(shortest, math.ceil(budget / SLICES))
        while True:
            self._advance(simulator, BATCHES * length)
            horizons = [simulator.horizon()]
            for _ in range(SLICES):
                self._advance(simulator, length)
                horizons.append(simulator.horizon())
            load, error, _ = batch_means(rate * np.diff(horizons), length)
            certain = bool(load + 3 * error < 1 or (load - 3 * error > 1 and length >= shortest))
            if certain or SLICES * length >= budget:
                return float(load), certain
            length *= 4

    def _memory(self, load: float) -> float:
        """Roughly, the number of jobs over which response times are correlated."""
        system = self.system
        # Cancelling cuts the longest services short.
        scv = min(system.law.scv, 4 if system.quorum and system.policy != "fork-join" else 100)
        mixing, settling = load / system.share, (1 + scv) / 2 / (1 - load) ** 2
        spell = mixing + settling if system.placement == "least-work" else max(mixing, 1) * settling
        return (2 + math.log(system.mean_width)) * spell

    def _measure(self, jobs: int, load: float, memory: float) -> Outcome:
        system, law = self.system, self.system.law
        # An emptier system is no different, and its clock would swamp the service times' digits.
        rate = max(system.arrival_rate * system.unit, 1e-7 / system.share / (1 + min(law.scv, 100)))
        simulator = system.simulator(1 / rate, self.rng)
        warm_up = min(math.ceil(_WARM_UP * memory), jobs)
        share = 1 / (warm_up + jobs)
        self._advance(simulator, warm_up, share)
        simulator.histogram[:] = 0
        lengths = [b - a for a, b in pairwise(jobs * k // SLICES for k in range(SLICES + 1))]
        sums, histograms = [], np.empty((BATCHES, len(BIN_EDGES) - 1), np.int64)
        per_batch = SLICES // BATCHES
        for batch in range(BATCHES):
            for length in lengths[batch * per_batch : (batch + 1) * per_batch]:
                sums.append(self._advance(simulator, length, share))
            histograms[batch] = simulator.histogram

        means = batch_means(sums, lengths)
        needed = max(_SHORTEST_RUN * memory, SLICES)
        tail = Tail.of(histograms, system.unit, memory)
        if jobs < needed:
            tail = tail._replace(rarest=1.0)
        endless_wait = system.waits_for_every_queue and load > 0 and law.scv == math.inf
        if endless_wait or (law.mean == math.inf and not system.quorum):
            return Outcome(math.inf, 0.0, False, jobs, needed, tail)
        too_short = (
            jobs < needed or bool(means.too_short) or self._misses_rare_times(jobs, load, means)
        )
        mean, error = float(means.value) * system.unit, float(means.half_width) * system.unit
        return Outcome(mean, error, too_short, jobs, needed if jobs < needed else 4 * jobs, tail)

    def _misses_rare_times(self, jobs: int, load: float, means: BatchMeans) -> bool:
        """Whether services too rare for the run to meet add more to the mean than its interval."""
        system = self.system
        if not system.waits_for_every_queue:
            return False
        unseen = system.law.unseen_square(jobs * system.mean_width)
        return bool(system.mean_width * load * unseen / (2 * (1 - load)) > 0.5 * means.half_width)
