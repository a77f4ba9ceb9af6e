"""The closed simulator's loop, one event per visit, as one would write it for Numba."""

import numpy as np


def simulate(times, servers, branches, widths, thresholds, population, cycles, rng):
    """Throughput and mean jobs. Node 0 thinks; `thresholds` is the routing, summed along rows."""
    count = times.size
    jobs, heads = np.zeros(count, np.int64), np.zeros(count, np.int64)
    due, since, area = np.full(count, np.inf), np.zeros(count), np.zeros(count)
    idle, ring = np.zeros((count, branches.max())), np.empty((count, population))
    jobs[0], due[0], now, done = population, 0.0, 0.0, 0
    while done < cycles:
        source = 0
        for node in range(1, count):
            source = node if due[node] < due[source] else source
        now, target, chance = due[source], 0, rng.random()
        while thresholds[source, target] < chance:
            target += 1
        done += target == 0
        for node, change in (source, -1), (target, 1):
            area[node] += jobs[node] * (now - since[node])
            since[node] = now
            jobs[node] += change
            if branches[node] == 1:
                busy = min(jobs[node], servers[node])
                if not busy:
                    due[node] = np.inf
                elif change < 0 or jobs[node] == busy:
                    due[node] = now + rng.standard_exponential() * times[node] / busy
                continue
            if change < 0:
                heads[node] = heads[node] + 1 if heads[node] + 1 < population else 0
            else:
                last = 0.0
                for i in range(widths[node]):
                    if widths[node] < branches[node]:
                        j = i + int(rng.random() * (branches[node] - i))
                        idle[node, i], idle[node, j] = idle[node, j], idle[node, i]
                    end = max(idle[node, i], now) + rng.standard_exponential() * times[node]
                    idle[node, i], last = end, max(last, end)
                place = (heads[node] + jobs[node] - 1) % population
                while place != heads[node] and ring[node, place - 1] > last:
                    ring[node, place] = ring[node, place - 1]
                    place = place - 1 if place else population - 1
                ring[node, place] = last
            due[node] = ring[node, heads[node]] if jobs[node] else np.inf
    return done / now, (area + jobs * (now - since)) / now
