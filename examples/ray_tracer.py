"""Fit a ray tracer to its measured throughput, and choose a machine for it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fjperf import spmd

data = Path(__file__).with_name("raytracer.csv")  # its first lines give the source
processors, throughput = np.loadtxt(data, delimiter=",", skiprows=4, unpack=True)

# The time of one operation is the reciprocal of the throughput.
found = spmd.fit(processors, 1, 1 / throughput, free=["cpu_parallel", "cpu_serial"])
print(found)

# Amdahl's law has no peak, so ask where more processors stop paying.
sizes = np.arange(1, 1025)
speedup = spmd.speedup(found.program, sizes)
enough = sizes[np.argmax(speedup >= 0.8 * speedup[-1])]
print(f"\n{enough} processors give 80% of the speedup of 1,024, which is {speedup[-1]:.1f}.")

# Suppose that each operation also wrote for 10 ms, and that we could buy 64 nodes in all.
writing = replace(found.program, io_transfer=0.010)
print(f"\n{spmd.best(writing, max_processors=64, max_io_nodes=64, budget=64)}")
