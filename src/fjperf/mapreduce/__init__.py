"""Stability, waits and sizing of a MapReduce pipeline.

Jobs arrive at random (a Poisson process) and queue for one of `mappers` mappers, whose times are
exponential. Each then goes to one of `reducers` reducers, or to one of `buffer` waiting places
before them. A mapped job that finds every place taken is *blocked*: it holds its mapper until a
place frees. No job is lost.

``method="exact"`` solves this system's Markov chain. ``method="lin"`` and `effective_rate` follow
Lin et al., who fold the blocking into a lower rate of the mappers. The fixed point and the
stability test are theirs; the blocking probability, the blocked time and the waits that go with
them are reconstructed, and were not compared with the paper's.
"""

from fjperf.mapreduce._effective_rate import EffectiveRate, effective_rate
from fjperf.mapreduce._sizing import Sizing, sizing
from fjperf.mapreduce._stability import capacity, is_stable
from fjperf.mapreduce._waits import Waits, waits

__all__ = [
    "EffectiveRate",
    "Sizing",
    "Waits",
    "capacity",
    "effective_rate",
    "is_stable",
    "sizing",
    "waits",
]
