"""A closed network, simulated with one event per visit, however wide the forks.

At a fork, the time at which each branch next falls idle tells at once when an arriving job will
leave. Any other node is memoryless, so its next departure is drawn afresh whenever its number of
jobs changes. A tournament tree finds the node whose departure comes first.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from fjperf._core.branches cimport Time, join, pick
from fjperf._core.variates cimport BLOCK, Stream, exponentials, seed, uniforms, words

import numpy as np

cnp.import_array()

cdef enum:
    SHARED, FULL, UNEQUAL, PARTIAL

cdef enum:
    FEW = 8  # sub-tasks, for which a scalar loop is faster
    BATCH = 4 * BLOCK
    EVENT_COST = 30  # in sub-tasks


cdef struct Choice:
    # A random outcome. BLOCK are drawn at once, from `thresholds` padded to a power of two.
    Py_ssize_t left, size
    int32_t* drawn
    const double* thresholds
    const int32_t* outcomes


cdef struct Node:
    int kind
    Py_ssize_t jobs, devices
    double time
    double due           # of the next departure
    double waits[2]      # the time to it after a job has left or come, drawn ahead of need
    double since, area   # the integral of `jobs` in this slice, up to the time `since`
    Choice route, width
    double* idle
    const double* times
    # When the jobs at a fork leave: a ring if in order, and else a heap. Free places are infinite.
    double* departures
    Py_ssize_t head, ring_mask


@cython.final
cdef class Simulator:
    """An empty network of `nodes`, with times in multiples of `unit`. Node 0 is the think stage.

    Slice k ends with cycle `stops[k]`, and fills column k of `areas`: the integral over time of
    each node's jobs, and last of 1.
    """

    cdef readonly cnp.ndarray areas
    cdef readonly int64_t cycles
    cdef list arrays
    cdef Node* nodes
    cdef int64_t* tree  # each key is the bits of a time, the lowest replaced by a node's number
    cdef const int64_t* stops
    cdef double* results
    cdef Py_ssize_t count, leaves, slices, slice, work
    cdef double now, slice_start, duration, horizon
    cdef Stream stream
    cdef double services[BATCH]
    cdef uint32_t picks[BATCH]
    cdef Py_ssize_t services_left, picks_left

    def __init__(self, nodes, routing, Py_ssize_t population, double unit, stops, rng):
        cdef Py_ssize_t i
        cdef Node* node
        seed(&self.stream, rng)
        self.arrays, self.count, self.slices = [], len(nodes), len(stops)
        self.leaves = power_of_two(self.count)
        self.areas = np.zeros((self.count + 1, self.slices))
        self.results = <double*> self.keep(self.areas)
        self.stops = <int64_t*> self.keep(np.array(stops, np.int64))
        self.tree = <int64_t*> self.keep(np.full(2 * self.leaves, np.inf))
        self.nodes = <Node*> self.keep(np.zeros(self.count * sizeof(Node) // 8, np.int64))
        self.horizon = INFINITY
        for i, given in enumerate(nodes):
            node, targets = &self.nodes[i], np.flatnonzero(routing[i])
            node.time, node.devices, node.due = given.time / unit, given.device_count, INFINITY
            node.route = self.choice(targets, routing[i, targets])
            self.draw_waits(node)
            if given.widths:
                self.add_branches(node, given, population, unit)
            if i:
                self.horizon = min(self.horizon, node.time * 2.0**28)

    cdef void* keep(self, cnp.ndarray array) except NULL:
        self.arrays.append(array)
        return cnp.PyArray_DATA(array)

    cdef Choice choice(self, outcomes, chances):
        cdef Choice choice
        choice.left, choice.size = 0, power_of_two(len(chances))
        choice.drawn = <int32_t*> self.keep(np.full(BLOCK, outcomes[0], np.int32))
        thresholds = np.full(choice.size, np.inf)
        thresholds[: len(chances) - 1] = np.cumsum(chances)[: len(chances) - 1]
        choice.thresholds = <double*> self.keep(thresholds)
        choice.outcomes = <int32_t*> self.keep(np.array(outcomes, np.int32))
        return choice

    cdef int add_branches(self, Node* node, given, Py_ssize_t population, double unit) except -1:
        node.kind = PARTIAL if given.is_partial else UNEQUAL if len(given.devices) > 1 else FULL
        node.width = self.choice(list(given.widths), list(given.widths.values()))
        node.idle = <double*> self.keep(np.zeros(node.devices))
        node.ring_mask = power_of_two(population) - 1
        node.departures = <double*> self.keep(np.full(node.ring_mask + 1, np.inf))
        if node.kind == UNEQUAL:
            times = np.repeat(list(given.devices), list(given.devices.values()))
            node.times = <double*> self.keep(times / unit)
        return 0

    def add_jobs(self, Py_ssize_t node, Py_ssize_t jobs):
        """Put jobs at a node, before the run."""
        cdef Py_ssize_t _
        with nogil:
            for _ in range(jobs):
                self.arrive(node, 0)

    def run(self, Py_ssize_t work):
        """Go on for about `work` sub-tasks' worth of time. Return whether the run is over."""
        self.work = work
        with nogil:
            while self.slice < self.slices and self.run_until(self.stops[self.slice]):
                self.end_slice()
        return self.slice == self.slices

    cdef bint run_until(self, int64_t stop) noexcept nogil:
        cdef Py_ssize_t source, target
        cdef int64_t cycles = self.cycles
        cdef double now = self.now
        while cycles < stop and self.work > 0:
            source = self.tree[1] & (self.leaves - 1)
            # Times that differ only in their last bits may come in either order.
            now, target = max(now, self.nodes[source].due), self.draw(&self.nodes[source].route)
            if now > self.horizon:
                self.rebase(now)
                now = 0
            self.depart(source, now)
            self.arrive(target, now)
            cycles += target == 0
            self.work -= EVENT_COST
        self.cycles, self.now = cycles, now
        return cycles == stop

    cdef inline void depart(self, Py_ssize_t index, double now) noexcept nogil:
        cdef Node* node = &self.nodes[index]
        count_jobs(node, now, -1)
        if node.kind == SHARED:
            node.due = now + node.waits[0]
            self.draw_waits(node)
        else:
            if node.kind == PARTIAL:
                pop(node.departures, node.jobs)
            else:
                node.departures[node.head] = INFINITY
                node.head = (node.head + 1) & node.ring_mask
            node.due = node.departures[node.head]
        self.schedule(index)

    cdef inline void arrive(self, Py_ssize_t index, double now) noexcept nogil:
        cdef Node* node = &self.nodes[index]
        cdef double end
        count_jobs(node, now, 1)
        if node.kind == SHARED:
            node.due = now + node.waits[1]
            self.draw_waits(node)
        else:
            if node.kind == PARTIAL:
                end = self.join_some(node, now)
                push(node.departures, node.jobs - 1, end)
            else:
                end = self.join_from(node, 0, now)
                node.departures[(node.head + node.jobs - 1) & node.ring_mask] = end
            node.due = min(node.due, end)
        self.schedule(index)

    cdef inline void draw_waits(self, Node* node) noexcept nogil:
        # The tiny term makes the wait at an empty node infinite, never 0 / 0.
        cdef double service = self.take_services(1)[0] * node.time + 1e-290
        node.waits[0] = service / <double> min(node.jobs - 1, node.devices)
        node.waits[1] = service / <double> min(node.jobs + 1, node.devices)

    cdef inline void schedule(self, Py_ssize_t index) noexcept nogil:
        cdef Time due
        cdef int64_t* tree = self.tree
        cdef Py_ssize_t place = self.leaves + index
        due.value = self.nodes[index].due
        cdef int64_t key = due.bits & -self.leaves | index
        while place > 1:
            tree[place] = key
            key, place = min(key, tree[place ^ 1]), place >> 1
        tree[1] = key

    cdef inline double join_from(self, Node* node, Py_ssize_t first, double now) noexcept nogil:
        """Put a sub-task on each branch from `first` on, and return when the last ends."""
        cdef double* services
        cdef double time = node.time, end = 0
        cdef Py_ssize_t i, count
        self.work -= node.devices - first
        if node.devices - first <= FEW and node.kind != UNEQUAL:
            services = self.take_services(node.devices - first)
            for i in range(first, node.devices):
                node.idle[i] = max(node.idle[i], now) + services[i - first] * time
                end = max(end, node.idle[i])
            return end
        while first < node.devices:
            count = min(node.devices - first, <Py_ssize_t> BLOCK)
            services = self.take_services(count)
            if node.kind == UNEQUAL:
                for i in range(count):
                    services[i] *= node.times[first + i]
            else:
                for i in range(count):
                    services[i] *= time
            end = max(end, join(node.idle + first, services, count, now))
            first += count
        return end

    cdef inline double join_some(self, Node* node, double now) noexcept nogil:
        """Equal branches have no identity, so their idle times themselves are shuffled."""
        cdef Py_ssize_t width = self.draw(&node.width), spared = node.devices - width
        cdef Py_ssize_t i, j, first = 0, count, swaps = min(width, spared)
        cdef double* idle = node.idle
        cdef const double* services
        cdef const uint32_t* picks
        cdef double end, last = 0
        self.work -= 4 * swaps
        while first < swaps:
            count = min(swaps - first, <Py_ssize_t> BLOCK)
            picks = self.take_picks(count)
            if spared < width:
                for i in range(count):
                    j = pick(picks, i, node.devices - first)
                    idle[i], idle[j] = idle[j], idle[i]
            else:
                services = self.take_services(count)
                for i in range(count):
                    j = pick(picks, i, node.devices - first)
                    end = max(idle[j], now) + services[i] * node.time
                    idle[j] = idle[i]
                    idle[i], last = end, max(last, end)
            first, idle = first + count, idle + count
        return self.join_from(node, spared, now) if spared < width else last

    cdef inline double* take_services(self, Py_ssize_t count) noexcept nogil:
        if self.services_left < count:
            exponentials(&self.stream, self.services, BATCH)
            self.services_left = BATCH
        self.services_left -= count
        return &self.services[BATCH - self.services_left - count]

    cdef inline const uint32_t* take_picks(self, Py_ssize_t count) noexcept nogil:
        if self.picks_left < count:
            words(&self.stream, self.picks, BATCH)
            self.picks_left = BATCH
        self.picks_left -= count
        return &self.picks[self.picks_left]

    cdef inline Py_ssize_t draw(self, Choice* choice) noexcept nogil:
        if choice.left == 0:
            if choice.size > 1:
                self.draw_block(choice)
            choice.left = BLOCK
        choice.left -= 1
        return choice.drawn[choice.left]

    cdef void draw_block(self, Choice* choice) noexcept nogil:
        """Binary searches, side by side."""
        cdef double chances[2 * BLOCK]
        cdef int32_t found[BLOCK]
        cdef int32_t half = <int32_t> (choice.size >> 1)
        cdef Py_ssize_t k
        uniforms(&self.stream, chances, 2 * BLOCK)
        for k in range(BLOCK):
            # One uniform has 32 bits, and a route may be rarer than that.
            chances[k] += (chances[BLOCK + k] - 0.5) * (1 / 4294967296.0)
            found[k] = 0
        while half:
            for k in range(BLOCK):
                found[k] += half * (choice.thresholds[found[k] + half - 1] < chances[k])
            half >>= 1
        for k in range(BLOCK):
            choice.drawn[k] = choice.outcomes[found[k]]

    cdef void rebase(self, double now) noexcept nogil:
        """Set the clock back to 0 before it is too coarse for the fastest station."""
        cdef Py_ssize_t i, k
        cdef Node* node
        for i in range(self.count):
            node = &self.nodes[i]
            count_jobs(node, now, 0)
            node.since, node.due = 0, max(node.due - now, 0.0)
            self.schedule(i)
            self.work -= EVENT_COST
            if node.kind != SHARED:
                self.work -= node.devices + node.jobs
                for k in range(node.devices):
                    node.idle[k] = max(node.idle[k] - now, 0.0)
                for k in range(node.head, node.head + node.jobs):
                    node.departures[k & node.ring_mask] = max(
                        node.departures[k & node.ring_mask] - now, 0.0
                    )
        self.duration += now - self.slice_start
        self.slice_start = 0

    cdef void end_slice(self) noexcept nogil:
        cdef double* column = self.results + self.slice
        cdef Py_ssize_t i
        for i in range(self.count):
            count_jobs(&self.nodes[i], self.now, 0)
            column[i * self.slices], self.nodes[i].area = self.nodes[i].area, 0
        column[self.count * self.slices] = self.duration + (self.now - self.slice_start)
        self.duration, self.slice_start = 0, self.now
        self.slice += 1


cdef Py_ssize_t power_of_two(Py_ssize_t least) noexcept:
    cdef Py_ssize_t power = 1
    while power < least:
        power *= 2
    return power


cdef inline void count_jobs(Node* node, double now, Py_ssize_t change) noexcept nogil:
    node.area += node.jobs * (now - node.since)
    node.since = now
    node.jobs += change


cdef inline void push(double* heap, Py_ssize_t place, double time) noexcept nogil:
    """Let a time rise from the empty `place`."""
    while place and time < heap[(place - 1) >> 1]:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = time


cdef inline void pop(double* heap, Py_ssize_t left) noexcept nogil:
    """Remove the earliest time, which leaves `left`."""
    cdef Py_ssize_t hole = 0, child = 1
    while child < left:
        child += heap[child + 1] < heap[child]
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    push(heap, hole, heap[left])
    heap[left] = INFINITY
