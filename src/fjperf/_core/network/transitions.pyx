"""The transitions of a network, from the states and moves of its nodes.

A state of the network is a state of each node, such that the jobs add up. States are numbered in
lexicographic order, so a number is a sum with one term for each node: with r jobs at nodes i and
later, n of them at i, and ways[i, r] such states, node i adds

    sum over m < n of size[i, m] ways[i + 1, r - m]  +  (rank among those with n) ways[i + 1, r - n]

An empty node adds nothing, so only the occupied ones are ever looked at.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from fjperf._core.markov.rows cimport Pace, doubles, ints, longs, spend

import numpy as np

cnp.import_array()

cdef enum:
    # With more, the ways to place the jobs alone are far over a million.
    MOST_OCCUPIED = 32


cdef struct Place:
    Py_ssize_t node
    Py_ssize_t state


cdef struct State:
    Py_ssize_t size
    Place places[MOST_OCCUPIED]  # in order of node; some may be empty


@cython.final
cdef class Walk:
    """Visits the states in order. `space` holds every node's states, those of node i from
    `firsts[i]`, its empty one, and `sizes[i, n]` of them have n jobs. `routing` is compressed rows.
    """

    cdef list arrays
    cdef Py_ssize_t nodes, population, states, transitions, occupied, most_transitions
    cdef const int64_t* jobs
    cdef const int64_t* move_starts
    cdef const int64_t* targets
    cdef const double* weights
    cdef const int64_t* firsts
    cdef const int64_t* level_starts  # into `by_level`, for each node and number of jobs
    cdef const int64_t* by_level
    cdef const int64_t* ranks
    cdef const int64_t* ways
    cdef const int64_t* route_starts
    cdef const int64_t* route_targets
    cdef const double* route_chances
    cdef int64_t* offsets             # the sums over m, for each node, r and n
    cdef int64_t* starts
    cdef int* columns
    cdef double* rates
    cdef int* place_starts
    cdef int* places
    cdef Pace pace

    def __init__(self, space, firsts, sizes, ways, routing):
        self.arrays = []
        self.nodes, self.population = len(sizes), sizes.shape[1] - 1
        self.jobs, self.move_starts = self.keep(space.jobs), self.keep(space.move_starts)
        self.targets, self.firsts = self.keep(space.targets), self.keep(firsts)
        self.route_starts, self.route_targets = self.keep(routing[0]), self.keep(routing[1])
        self.arrays += [space.weights, routing[2]]
        self.weights, self.route_chances = doubles(space.weights), doubles(routing[2])
        level_starts = np.append(0, sizes.cumsum())
        levels = np.repeat(np.arange(self.nodes) * sizes.shape[1], sizes.sum(axis=1)) + space.jobs
        by_level = np.argsort(levels, kind="stable")
        ranks = np.empty_like(by_level)
        ranks[by_level] = np.arange(ranks.size)
        self.level_starts, self.by_level = self.keep(level_starts), self.keep(by_level)
        self.ranks, self.ways = self.keep(ranks - level_starts[levels]), self.keep(ways)
        self.tabulate_offsets()

    cdef int64_t* keep(self, array) except? NULL:
        self.arrays.append(np.ascontiguousarray(array, np.int64))
        return longs(self.arrays[len(self.arrays) - 1])

    cdef int tabulate_offsets(self) except -1:
        """The first node has only r = population, and the last only n = r, whose sum is 0."""
        cdef Py_ssize_t node, r, n, levels = self.population + 1
        cdef int64_t* row
        cdef const int64_t* level_starts
        self.offsets = self.keep(np.zeros(levels * (2 + levels * max(self.nodes - 2, 0)), np.int64))
        for node in range(self.nodes - 1):
            level_starts = self.level_starts + node * levels
            for r in range(0 if node else self.population, levels):
                row = self.offsets_at(node, r)
                for n in range(r):
                    row[n + 1] = row[n] + (
                        (level_starts[n + 1] - level_starts[n])
                        * self.ways[(node + 1) * levels + r - n]
                    )
        return 0

    cdef inline int64_t* offsets_at(self, Py_ssize_t node, Py_ssize_t r) noexcept nogil:
        cdef Py_ssize_t levels = self.population + 1
        if node == self.nodes - 1:
            return self.offsets
        return self.offsets + levels * (2 + (node - 1) * levels + r if node else 1)

    cdef inline int64_t number_of(self, const State* state) noexcept nogil:
        cdef Py_ssize_t k, node, n, r = self.population, levels = self.population + 1
        cdef int64_t number = 0
        for k in range(state.size):
            node, n = state.places[k].node, self.jobs[state.places[k].state]
            number += self.offsets_at(node, r)[n]
            r -= n
            number += self.ranks[state.places[k].state] * self.ways[(node + 1) * levels + r]
        return number

    def count(self, Py_ssize_t most):
        """The number of transitions, or some number over `most`."""
        self.starts = NULL
        self.walk(most)
        return self.transitions

    def build(self):
        """After `count`, the rates as compressed rows, and so too the occupied nodes' states."""
        starts, place_starts = np.zeros(self.states + 1, np.int64), np.zeros(self.states + 1, "i")
        columns, rates = np.empty(self.transitions, "i"), np.empty(self.transitions)
        places = np.empty(self.occupied, "i")
        self.starts, self.columns, self.rates = longs(starts), ints(columns), doubles(rates)
        self.place_starts, self.places = ints(place_starts), ints(places)
        self.walk(self.transitions)
        size = self.transitions
        return (rates[:size], columns[:size], starts), (places, place_starts)

    cdef int walk(self, Py_ssize_t most) except -1:
        cdef State state
        self.states = self.transitions = self.occupied = state.size = 0
        self.most_transitions = most
        with nogil:
            self.place(&state, 0, self.population)
        return 0

    cdef int place(self, State* state, Py_ssize_t first, Py_ssize_t r) except -1 nogil:
        """Put r jobs on the nodes from `first` on, in every way."""
        cdef Py_ssize_t node, n, k, depth = state.size
        cdef const int64_t* level_starts
        if r == 0:
            return self.visit(state)
        for node in range(self.nodes - 1, first - 1, -1):
            level_starts = self.level_starts + node * (self.population + 1)
            for n in range(r if node == self.nodes - 1 else 1, r + 1):
                for k in range(level_starts[n], level_starts[n + 1]):
                    if self.transitions > self.most_transitions:
                        return 0
                    state.size, state.places[depth] = depth + 1, Place(node, self.by_level[k])
                    self.place(state, node + 1, r - n)
        return 0

    cdef int visit(self, State* state) except -1 nogil:
        cdef Py_ssize_t k, move, route, own, before = self.transitions
        for k in range(state.size):
            own = state.places[k].state
            for move in range(self.move_starts[2 * own], self.move_starts[2 * own + 1]):
                state.places[k].state = self.targets[move]
                if self.jobs[self.targets[move]] == self.jobs[own]:
                    self.record(state, self.weights[move])
                    continue
                for route in range(
                    self.route_starts[state.places[k].node],
                    self.route_starts[state.places[k].node + 1],
                ):
                    self.arrive(
                        state,
                        self.route_targets[route],
                        self.weights[move] * self.route_chances[route],
                    )
            state.places[k].state = own
            if self.starts:
                self.places[self.occupied + k] = own
        self.states += 1
        self.occupied += state.size
        if self.starts:
            self.starts[self.states] = self.transitions
            self.place_starts[self.states] = self.occupied
        return spend(&self.pace, 10 * (self.transitions - before))

    cdef inline void arrive(self, const State* state, Py_ssize_t node, double rate) noexcept nogil:
        cdef State after
        cdef Py_ssize_t k, move, here = 0, own = self.firsts[node]
        while here < state.size and state.places[here].node < node:
            after.places[here] = state.places[here]
            here += 1
        after.size = here + 1
        for k in range(here, state.size):
            if state.places[k].node == node:
                own = state.places[k].state
            else:
                after.places[after.size] = state.places[k]
                after.size += 1
        for move in range(self.move_starts[2 * own + 1], self.move_starts[2 * own + 2]):
            after.places[here] = Place(node, self.targets[move])
            self.record(&after, rate * self.weights[move])

    cdef inline void record(self, const State* state, double rate) noexcept nogil:
        cdef int64_t number
        if self.starts:
            number = self.number_of(state)
            if number == self.states:
                return
            self.columns[self.transitions], self.rates[self.transitions] = <int> number, rate
        self.transitions += 1
