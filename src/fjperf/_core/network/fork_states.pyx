"""The states of one fork-join station, and the moves between them.

Equal devices have no identity, so a state is a sorted list of classes: a key that describes a
device, and the number of devices that have it. What the key must hold depends on the fork.

    full fork   the kind of device and its queue length; the longest queue has every job
    width 1     the queue length
    otherwise   a bit for each job that still needs the device, the oldest job lowest
"""

cimport cython
cimport numpy as cnp
from libc.math cimport exp
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy

from fjperf._core.markov.rows cimport Pace, doubles, longs, spend

import numpy as np

cnp.import_array()

cdef enum:
    FULL, SINGLE, PARTIAL

cdef enum:
    # A chain that has a state with more classes has far over a million states.
    MOST_CLASSES = 126
    LENGTH_BITS = 24
    LENGTH_MASK = (1 << 24) - 1


cdef struct State:
    Py_ssize_t size
    uint64_t classes[MOST_CLASSES + 2]  # key << 32 | devices


cdef struct Vector:
    # Grows as needed. Its items are eight bytes each.
    void* items
    Py_ssize_t size, capacity


class TooManyStates(Exception):
    """The search passed its budget."""


cdef inline void* extend(Vector* vector, Py_ssize_t count) except NULL nogil:
    cdef void* items
    if vector.size + count > vector.capacity:
        items = realloc(vector.items, 16 * (vector.size + count + 32))
        if items == NULL:
            with gil:
                raise MemoryError
        vector.items, vector.capacity = items, 2 * (vector.size + count + 32)
    vector.size += count
    return <int64_t*> vector.items + vector.size - count


cdef inline int append(Vector* vector, int64_t value) except -1 nogil:
    (<int64_t*> extend(vector, 1))[0] = value
    return 0


cdef inline int64_t item(const Vector* vector, Py_ssize_t index) noexcept nogil:
    return (<int64_t*> vector.items)[index]


cdef object as_array(const Vector* vector, dtype):
    cdef cnp.ndarray array = np.empty(vector.size, dtype)
    if vector.size:
        memcpy(cnp.PyArray_DATA(array), vector.items, 8 * vector.size)
    return array


cdef inline uint64_t key_of(uint64_t entry) noexcept nogil:
    return entry >> 32


cdef inline int64_t devices_of(uint64_t entry) noexcept nogil:
    return entry & (((<uint64_t> 1) << 32) - 1)


cdef inline int add(State* state, uint64_t key, int64_t devices) except -1 nogil:
    """Add devices to a state, keeping it sorted."""
    cdef Py_ssize_t k, place = state.size
    if devices == 0:
        return 0
    while place and key_of(state.classes[place - 1]) > key:
        place -= 1
    if place and key_of(state.classes[place - 1]) == key:
        state.classes[place - 1] += devices
        return 0
    if state.size == MOST_CLASSES:
        with gil:
            raise TooManyStates
    for k in range(state.size, place, -1):
        state.classes[k] = state.classes[k - 1]
    state.classes[place] = key << 32 | <uint64_t> devices
    state.size += 1
    return 0


cdef inline uint64_t hash_of(const uint64_t* classes, Py_ssize_t size) noexcept nogil:
    cdef uint64_t value = 0
    cdef Py_ssize_t k
    for k in range(size):
        value = (value ^ classes[k]) * 0x9E3779B97F4A7C15ULL
        value ^= value >> 29
    return value * 0x9E3779B97F4A7C15ULL >> 32


@cython.final
cdef class Search:
    """A breadth-first search, which numbers the states as it finds them."""

    cdef Vector classes, class_starts, jobs, busy, move_starts, targets, weights
    cdef int* table  # open addressing; a state's number plus 1
    cdef Py_ssize_t table_size, width_count, fewest, most
    cdef int kind
    cdef int64_t branches
    cdef double budget
    cdef const double* rates
    cdef const int64_t* widths
    cdef const double* chances
    cdef const double* costs
    cdef const double* log_factorial
    cdef const double* log_falling  # of the number of branches
    cdef Pace pace

    def __dealloc__(self):
        free(self.classes.items)
        free(self.class_starts.items)
        free(self.jobs.items)
        free(self.busy.items)
        free(self.move_starts.items)
        free(self.targets.items)
        free(self.weights.items)
        free(self.table)

    cdef int run(self, State* state) except -1 nogil:
        cdef Py_ssize_t number = 0, jobs
        append(&self.class_starts, 0)
        self.find(state, self.fewest)
        while number < self.jobs.size:
            jobs, state.size = item(&self.jobs, number), self.size_of(number)
            memcpy(state.classes, self.classes_of(number), 8 * state.size)
            append(&self.move_starts, self.targets.size)
            if jobs >= self.fewest:
                self.serve(state, jobs)
            append(&self.move_starts, self.targets.size)
            if jobs < self.most:
                self.admit(state, jobs)
            number += 1
        return append(&self.move_starts, self.targets.size)

    cdef inline Py_ssize_t size_of(self, Py_ssize_t number) noexcept nogil:
        return item(&self.class_starts, number + 1) - item(&self.class_starts, number)

    cdef inline const uint64_t* classes_of(self, Py_ssize_t number) noexcept nogil:
        return <uint64_t*> self.classes.items + item(&self.class_starts, number)

    cdef inline int* slot_of(self, const uint64_t* classes, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t number, slot = hash_of(classes, size) & (self.table_size - 1)
        while self.table[slot]:
            number = self.table[slot] - 1
            if self.size_of(number) == size:
                if memcmp(self.classes_of(number), classes, 8 * size) == 0:
                    break
            slot = (slot + 1) & (self.table_size - 1)
        return &self.table[slot]

    cdef int grow_table(self) except -1 nogil:
        cdef Py_ssize_t number
        free(self.table)
        self.table_size = max(4 * self.table_size, 256)
        self.table = <int*> calloc(self.table_size, sizeof(int))
        if self.table == NULL:
            with gil:
                raise MemoryError
        for number in range(self.jobs.size):
            self.slot_of(self.classes_of(number), self.size_of(number))[0] = number + 1
        return 0

    cdef Py_ssize_t find(self, const State* state, Py_ssize_t jobs) except -1 nogil:
        """The number of a state, which is added if it is new."""
        cdef Py_ssize_t k
        cdef int64_t busy = 0
        if 2 * self.jobs.size >= self.table_size:
            self.grow_table()
        cdef int* slot = self.slot_of(state.classes, state.size)
        if slot[0]:
            return slot[0] - 1
        self.budget -= self.costs[jobs]
        if self.budget < 0:
            with gil:
                raise TooManyStates
        for k in range(state.size):
            if 0 < key_of(state.classes[k]) <= LENGTH_MASK:
                busy += devices_of(state.classes[k])
        memcpy(extend(&self.classes, state.size), state.classes, 8 * state.size)
        append(&self.class_starts, self.classes.size)
        append(&self.busy, busy)
        append(&self.jobs, jobs)
        slot[0] = self.jobs.size
        return slot[0] - 1

    cdef inline int move(self, const State* state, Py_ssize_t jobs, double weight) except -1 nogil:
        append(&self.targets, self.find(state, jobs))
        (<double*> extend(&self.weights, 1))[0] = weight
        return spend(&self.pace, 50)

    cdef inline int change_one(
        self, const State* state, Py_ssize_t changed, uint64_t key, State* after
    ) except -1 nogil:
        """Give one device of a class another key."""
        cdef Py_ssize_t k
        after.size = 0
        for k in range(state.size):
            after.classes[after.size] = state.classes[k] - (k == changed)
            after.size += devices_of(after.classes[after.size]) > 0
        return add(after, key, 1)

    cdef int serve(self, const State* state, Py_ssize_t jobs) except -1 nogil:
        """List the ends of sub-tasks, with their rates."""
        cdef State after
        cdef Py_ssize_t k, left
        cdef uint64_t key
        for k in range(state.size):
            key = key_of(state.classes[k])
            if key & LENGTH_MASK == 0:
                continue
            self.change_one(state, k, key & (key - 1) if self.kind == PARTIAL else key - 1, &after)
            if self.kind == FULL:
                left = longest_queue(&after)
            elif self.kind == SINGLE:
                left = jobs - 1
            else:
                left = jobs - remove_if_done(&after, key & ~(key - 1))
            self.move(&after, left, devices_of(state.classes[k]) * self.rates[key >> LENGTH_BITS])
        return 0

    cdef int admit(self, const State* state, Py_ssize_t jobs) except -1 nogil:
        """List the ways in which a job can arrive, with their probabilities."""
        cdef State after
        cdef int64_t taken[MOST_CLASSES]
        cdef Py_ssize_t j, k, first
        cdef double total
        cdef double* weights
        if self.kind == FULL:
            after.size = state.size
            for k in range(state.size):
                after.classes[k] = state.classes[k] + ((<uint64_t> 1) << 32)
            return self.move(&after, jobs + 1, 1)
        if self.kind == SINGLE:
            for k in range(state.size):
                self.change_one(state, k, key_of(state.classes[k]) + 1, &after)
                self.move(&after, jobs + 1, devices_of(state.classes[k]) / <double> self.branches)
            return 0
        for k in range(self.width_count):
            first = self.weights.size
            self.choose(state, jobs, taken, 0, self.widths[k], self.branches, self.widths[k])
            weights, total = <double*> self.weights.items, 0
            for j in range(first, self.weights.size):
                total += weights[j]
            for j in range(first, self.weights.size):
                weights[j] *= self.chances[k] / total
        return 0

    cdef int choose(
        self, const State* state, Py_ssize_t jobs, int64_t* taken, Py_ssize_t k, int64_t needed,
        int64_t available, int64_t width,
    ) except -1 nogil:
        """Take `needed` more devices from the classes from k on, in every way."""
        cdef State after
        cdef int64_t devices, count
        cdef double log_ways = self.log_factorial[width] - self.log_falling[width]
        if k < state.size:
            devices = devices_of(state.classes[k])
            available -= devices
            for count in range(max(needed - available, 0), min(needed, devices) + 1):
                taken[k] = count
                self.choose(state, jobs, taken, k + 1, needed - count, available, width)
            return 0
        after.size = 0
        for k in range(state.size):
            devices, count = devices_of(state.classes[k]), taken[k]
            add(&after, key_of(state.classes[k]), devices - count)
            add(&after, key_of(state.classes[k]) | (<uint64_t> 1) << jobs, count)
            log_ways -= self.log_factorial[count]
            if key_of(state.classes[k]):
                log_ways += self.log_factorial[devices] - self.log_factorial[devices - count]
            else:
                # Idle devices may be too many for a table of factorials.
                available = self.branches - devices
                log_ways += self.log_falling[available + count] - self.log_falling[available]
        return self.move(&after, jobs + 1, exp(log_ways))


cdef inline Py_ssize_t longest_queue(const State* state) noexcept nogil:
    cdef Py_ssize_t k, longest = 0
    for k in range(state.size):
        longest = max(longest, <Py_ssize_t> (key_of(state.classes[k]) & LENGTH_MASK))
    return longest


cdef inline bint remove_if_done(State* state, uint64_t job) noexcept nogil:
    """If no device has the bit `job`, close the gap that it leaves."""
    cdef uint64_t entry, lower = (job << 32) - 1
    cdef Py_ssize_t k
    for k in range(state.size):
        if key_of(state.classes[k]) & job:
            return False
    for k in range(state.size):
        entry = state.classes[k]
        state.classes[k] = entry & lower | (entry & ~lower) >> 1
    return True


def explore(rates, devices, widths, chances, Py_ssize_t fewest, costs, double budget):
    """The fields of a `Space`, for a station that holds `fewest` to `len(costs) - 1` jobs.

    There are `devices[g]` devices of rate `rates[g]`. Each state with n jobs uses up `costs[n]` of
    the `budget`, past which the result is None. A job that leaves when there are `fewest` must be
    replaced at once.
    """
    cdef Search search = Search()
    cdef State state
    cdef int64_t branches = sum(devices), widest = max(widths)
    cdef Py_ssize_t group, most = len(costs) - 1
    cdef uint64_t key = fewest
    search.kind = FULL if min(widths) == branches else SINGLE if widest == 1 else PARTIAL
    # With two choices for each job after the first, so many jobs are past any budget.
    if most > (LENGTH_BITS if search.kind == PARTIAL else LENGTH_MASK) or len(rates) > 32:
        return None
    steps = np.arange(min(most * widest, branches) if search.kind == PARTIAL else 0)
    tables = [np.append(0, np.log(terms).cumsum()) for terms in (steps + 1, branches - steps)]
    arrays = [np.array(values, float) for values in (rates, chances, costs)]
    widths = np.array(widths, np.int64)
    search.log_factorial, search.log_falling = doubles(tables[0]), doubles(tables[1])
    search.rates, search.chances = doubles(arrays[0]), doubles(arrays[1])
    search.costs, search.widths, search.width_count = doubles(arrays[2]), longs(widths), len(widths)
    search.branches, search.fewest, search.most, search.budget = branches, fewest, most, budget
    state.size = 0
    if search.kind == FULL:
        for group in range(len(rates)):
            add(&state, <uint64_t> group << LENGTH_BITS | key, devices[group])
    else:
        add(&state, key if search.kind == SINGLE else ((<uint64_t> 1) << key) - 1, widest)
        add(&state, 0, branches - widest)
    try:
        with nogil:
            search.run(&state)
    except TooManyStates:
        return None
    return (
        as_array(&search.jobs, np.int64),
        as_array(&search.busy, np.int64),
        as_array(&search.move_starts, np.int64),
        as_array(&search.targets, np.int64),
        as_array(&search.weights, np.float64),
    )
