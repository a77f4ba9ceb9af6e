"""The highest load that meets a p99 target, as requests fan out to more of 100 servers."""

import numpy as np

from fjperf import fanout

TARGET = 0.150
cluster = {"service_time": 0.010, "branches": 100}

widths = np.array([1, 2, 5, 10, 20, 50, 100])
rates = fanout.max_arrival_rate(target=TARGET, q=0.99, width=widths, **cluster)
loads = rates * widths / cluster["branches"] * cluster["service_time"]
check = fanout.simulate(arrival_rate=rates, width=widths, rng=1, **cluster).quantile(0.99)

print("width  requests/s  server load  simulated p99")
for row in zip(widths, rates, loads, check.value, strict=True):
    print("{:5}  {:10.0f}  {:11.0%}  {:13.3f}".format(*row))
