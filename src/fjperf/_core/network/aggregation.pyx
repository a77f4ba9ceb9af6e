"""The steps of multilevel aggregation for a stationary distribution (Horton and Leutenegger, 1994).

Gauss-Seidel sweeps soon balance each state with the states that feed it, but move mass only slowly
over long distances or weak links. So states are grouped along their strongest inflows, and the
flows between groups become the rates of a smaller chain. Its solution is the factor by which to
scale each group. Nothing is subtracted, so small probabilities keep their relative accuracy.
"""

cimport cython
cimport numpy as cnp

from fjperf._core.markov.rows cimport doubles, ints

import numpy as np

cnp.import_array()

# Two states are paired only if one gets at least this share of its largest inflow from the other.
cdef double STRONG = 0.25
# These keep every product a normal number, which is also far faster than a subnormal one.
cdef double LEAST_FLOW = 1e-260, MOST_FACTOR = 1e20


@cython.final
cdef class Level:
    """A chain, with the `rates` into each state from its `sources`, and an estimate `x` of its law.

    No entry of `x` falls below `floor` or rises above `ceiling`.
    """

    cdef readonly cnp.ndarray starts, sources, rates, exits, x
    cdef readonly Py_ssize_t size
    cdef double floor, ceiling
    # Where the states and the rates go in the next level; rates within a group go to a spare place.
    cdef cnp.ndarray groups, merged

    def __init__(self, starts, sources, rates, x, double floor, double ceiling):
        self.starts, self.sources, self.rates, self.x = starts, sources, rates, x
        self.size, self.floor, self.ceiling = len(x), floor, ceiling
        self.exits = np.empty(self.size)

    def add_up_exits(self):
        """Call after the rates change."""
        cdef const int* sources = ints(self.sources)
        cdef double* rates = doubles(self.rates)
        cdef double* exits = doubles(self.exits)
        cdef Py_ssize_t k, count = ints(self.starts)[self.size]
        with nogil:
            for k in range(self.size):
                exits[k] = 0
            for k in range(count):
                rates[k] = max(rates[k], LEAST_FLOW)
                exits[sources[k]] += rates[k]

    def sweep(self, bint forward):
        """Balance each state in turn."""
        cdef const int* starts = ints(self.starts)
        cdef const int* sources = ints(self.sources)
        cdef const double* rates = doubles(self.rates)
        cdef const double* exits = doubles(self.exits)
        cdef double* x = doubles(self.x)
        cdef double inflow, floor = self.floor, ceiling = self.ceiling
        cdef Py_ssize_t step, i, k
        with nogil:
            for step in range(self.size):
                i, inflow = step if forward else self.size - 1 - step, 0
                for k in range(starts[i], starts[i + 1]):
                    inflow += rates[k] * x[sources[k]]
                x[i] = min(max(inflow * (1 / exits[i]), floor), ceiling)

    def pairs(self, cnp.ndarray may_join):
        """A group for each state. It pairs off with a strong source, or else joins its strongest.

        A state for which `may_join` is false does neither, though others may join it.
        """
        result, leaders = np.full(self.size, -1, np.intc), np.empty(self.size, np.intc)
        cdef const int* starts = ints(self.starts)
        cdef const int* sources = ints(self.sources)
        cdef const double* rates = doubles(self.rates)
        cdef const double* x = doubles(self.x)
        cdef const char* joins = <char*> cnp.PyArray_DATA(may_join)
        cdef int* groups = ints(result)
        cdef int* leader = ints(leaders)
        cdef double flow, most, most_free
        cdef int free, count = 0
        cdef Py_ssize_t i, k
        with nogil:
            for i in range(self.size):
                leader[i] = <int> i
                if groups[i] >= 0 or not joins[i]:
                    continue
                most, most_free, free = 0, -1, 0
                for k in range(starts[i], starts[i + 1]):
                    flow = rates[k] * x[sources[k]]
                    if flow > most:
                        most, leader[i] = flow, sources[k]
                    if flow > most_free and groups[sources[k]] < 0:
                        most_free, free = flow, sources[k]
                if most_free >= STRONG * most:
                    groups[i] = groups[free] = count
                    count += 1
            for i in range(self.size):
                if groups[i] < 0:
                    if groups[leader[i]] < 0:
                        groups[leader[i]] = count
                        count += 1
                    groups[i] = groups[leader[i]]
        return result

    def coarsen(self, cnp.ndarray grouping):
        """The next level, with a state for each group."""
        cdef Py_ssize_t size = grouping.max() + 1, edges = ints(self.starts)[self.size]
        self.groups, self.merged = grouping, np.empty(edges, np.intc)
        new_starts, new_sources = np.zeros(size + 1, np.intc), np.empty(edges, np.intc)
        lists = np.full(2 * size + self.size, -1, np.intc)
        cdef const int* starts = ints(self.starts)
        cdef const int* sources = ints(self.sources)
        cdef const int* groups = ints(grouping)
        cdef int* merged = ints(self.merged)
        cdef int* group_starts = ints(new_starts)
        cdef int* group_sources = ints(new_sources)
        cdef int* latest = ints(lists)  # the last rate made from each group
        cdef int* first_member = latest + size
        cdef int* next_member = first_member + size
        cdef int source, count = 0
        cdef Py_ssize_t group, i, k
        with nogil:
            for i in range(self.size - 1, -1, -1):
                next_member[i], first_member[groups[i]] = first_member[groups[i]], <int> i
            for group in range(size):
                i = first_member[group]
                while i >= 0:
                    for k in range(starts[i], starts[i + 1]):
                        source = groups[sources[k]]
                        if source != group and latest[source] < group_starts[group]:
                            latest[source], group_sources[count] = count, source
                            count += 1
                        merged[k] = latest[source] if source != group else -1
                    i = next_member[i]
                group_starts[group + 1] = count
            for k in range(edges):
                merged[k] = merged[k] if merged[k] >= 0 else count
        coarser = Level(
            new_starts, new_sources[:count].copy(), np.empty(count + 1), np.empty(size),
            1 / MOST_FACTOR, MOST_FACTOR,
        )
        self.restrict(coarser)
        return coarser

    def restrict(self, Level coarser):
        """Make the flows between groups the rates of `coarser`, and start its factors at 1."""
        cdef const int* sources = ints(self.sources)
        cdef const int* merged = ints(self.merged)
        cdef const double* rates = doubles(self.rates)
        cdef const double* x = doubles(self.x)
        cdef double* flows = doubles(coarser.rates)
        cdef Py_ssize_t k, edges = ints(self.starts)[self.size]
        coarser.rates.fill(0)
        coarser.x.fill(1)
        with nogil:
            for k in range(edges):
                flows[merged[k]] += rates[k] * x[sources[k]]
        coarser.add_up_exits()

    def correct(self, Level coarser):
        """Scale each group by its factor."""
        cdef const int* groups = ints(self.groups)
        cdef const double* factors = doubles(coarser.x)
        cdef double* x = doubles(self.x)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.size):
                x[i] *= factors[groups[i]]
