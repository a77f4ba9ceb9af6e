"""Stationary distributions and stochastic bounds of finite Markov chains."""

from fjperf.markov._stationary import stationary
from fjperf.markov._uniformize import Uniformized, uniformize

__all__ = ["Uniformized", "stationary", "uniformize"]
