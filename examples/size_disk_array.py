"""Size a disk array for a response-time target, and check the answer by simulation."""

import numpy as np

import fjperf as fj

USERS, TARGET = 120, 0.100


def system(disks):
    # A request reads 80 ms worth of data, striped over all the disks.
    stations = {"cpu": fj.Queue(0.005), "array": fj.ForkJoin(0.080 / disks, branches=disks)}
    return fj.Network(stations, think_time=1.0)


sizes = np.arange(1, 65)
predicted = system(sizes).solve(USERS).response_time
disks = sizes[predicted <= TARGET][0]
print(f"{disks} disks meet {TARGET:.3f} s, for up to {system(disks).max_population(TARGET)} users.")

for size in disks - 1, disks:
    measured = system(size).simulate(USERS, cycles=1_000_000, rng=1).response_time
    print(
        f"{size} disks: predicted {predicted[size - 1]:.3f} s,"
        f" simulated {measured.lower:.3f} to {measured.upper:.3f} s"
    )
