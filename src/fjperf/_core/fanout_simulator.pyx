"""The open fork-join queue, simulated job by job with no event list.

The state is the time at which each branch next falls idle. A job that arrives at time a ends its
sub-task on a branch at max(idle, a) + service, and itself at D, the quorum-th of those ends. A
branch is then idle from that end, from D if it is held, or from the earlier of the two if its
sub-task is cancelled; but never before the work that it already had is done.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memmove

from fjperf._core.branches cimport Time, join, pick
from fjperf._core.fanout_selection cimport kth_smallest, pop, push
from fjperf._core.fanout_service cimport Service
from fjperf._core.variates cimport BLOCK, Stream, exponentials, seed, uniforms, words

import numpy as np

cnp.import_array()

PLACEMENTS = ("random", "round-robin", "least-work")

cdef enum:
    RANDOM, ROUND_ROBIN, LEAST_WORK

cdef enum:
    FORK_JOIN, CANCEL, SPLIT_MERGE

# A time's bin is its exponent and the first bits of its mantissa, from 2**-32 to 2**32.
cdef enum:
    BIN_SHIFT = 45
    FIRST_BIN = (1023 - 32) * 128
    BINS = 64 * 128

BIN_EDGES = (np.arange(FIRST_BIN, FIRST_BIN + BINS + 1, dtype=np.int64) << BIN_SHIFT).view(float)
BIN_EDGES[0] = 0


@cython.final
cdef class Simulator:
    """A queue that starts empty. Times are in a unit close to a service time.

    `times` scales each branch's service times; `widths` are drawn with `probabilities`; a `quorum`
    of 0 is every sub-task; `policy` and `placement` are positions among the names. A `gap` of 0
    has every job arrive at once.
    """

    cdef readonly cnp.ndarray histogram
    cdef list arrays
    cdef Service service
    cdef Stream stream
    cdef double gap, clock, elapsed
    cdef Py_ssize_t branches, quorum, widest, width_count, next_branch, since_rebase
    cdef int policy, placement
    cdef bint plain
    cdef double* idle
    cdef double* times
    cdef double* ends
    cdef double* thresholds
    cdef int32_t* widths
    cdef int32_t* order             # the branches, shuffled or as a heap
    cdef int32_t* chosen
    cdef int64_t* counts
    # Variates made ahead of use.
    cdef double* services
    cdef uint32_t* picks
    cdef Py_ssize_t services_used, services_made, picks_used, picks_made

    def __init__(
        self, double gap, times, widths, probabilities, Py_ssize_t quorum, int policy,
        int placement, Service service not None, rng,
    ):
        self.arrays, self.service = [], service
        seed(&self.stream, rng)
        self.gap, self.quorum, self.policy, self.placement = gap, quorum, policy, placement
        self.branches, self.widest, self.width_count = len(times), max(widths), len(widths)
        assert max(quorum, 1) <= min(widths) and self.widest <= self.branches
        if min(widths) == self.branches:
            self.placement = RANDOM
        self.plain = not (quorum or policy or self.placement) and (np.asarray(times) == 1).all()
        self.histogram = np.zeros(BINS, np.int64)
        self.counts = <int64_t*> cnp.PyArray_DATA(self.histogram)
        self.idle = <double*> self.keep(np.zeros(self.branches))
        self.times = <double*> self.keep(np.array(times, np.float64))
        self.ends = <double*> self.keep(np.empty(3 * self.widest))
        self.thresholds = <double*> self.keep(np.cumsum(probabilities, dtype=np.float64))
        self.widths = <int32_t*> self.keep(np.array(widths, np.int32))
        self.order = <int32_t*> self.keep(np.arange(self.branches, dtype=np.int32))
        self.chosen = <int32_t*> self.keep(np.empty(self.widest, np.int32))
        self.services = <double*> self.keep(np.empty(self.widest + service.chunk))
        self.picks = <uint32_t*> self.keep(np.empty(self.widest + 4 * BLOCK, np.uint32))

    cdef void* keep(self, cnp.ndarray array) except NULL:
        self.arrays.append(array)
        return cnp.PyArray_DATA(array)

    def run(self, Py_ssize_t jobs):
        """Add `jobs` response times to `histogram`, and return their sum."""
        cdef double total = 0
        with nogil:
            while jobs > 0:
                total += self.run_block(min(jobs, <Py_ssize_t> BLOCK))
                jobs -= BLOCK
        return total

    def horizon(self):
        """The time at which all the work so far is done."""
        return self.elapsed + self.arrays[0].max()

    cdef double run_block(self, Py_ssize_t jobs) except -1 nogil:
        cdef double arrivals[BLOCK]
        cdef double responses[BLOCK]
        cdef int32_t widths[BLOCK]
        cdef double clock
        cdef Py_ssize_t job
        self.rebase(jobs)
        self.draw_widths(widths, jobs)
        exponentials(&self.stream, arrivals, jobs)
        clock = self.clock
        for job in range(jobs):
            clock += self.gap * arrivals[job]
            arrivals[job] = clock
        self.clock = clock
        if not self.plain:
            for job in range(jobs):
                responses[job] = self.serve(arrivals[job], widths[job]) - arrivals[job]
        elif self.width_count == 1 and self.widest == self.branches:
            for job in range(jobs):
                responses[job] = self.join_all(arrivals[job]) - arrivals[job]
        else:
            for job in range(jobs):
                responses[job] = self.join_some(arrivals[job], widths[job]) - arrivals[job]
        return self.record(responses, jobs)

    cdef inline void rebase(self, Py_ssize_t jobs) noexcept nogil:
        """Set the clock back to 0, so that a long run loses no digits, as often as is cheap."""
        cdef double clock = self.clock
        cdef Py_ssize_t branch
        self.since_rebase += jobs * self.widths[0]
        if self.since_rebase >= self.branches:
            for branch in range(self.branches):
                self.idle[branch] -= clock
            self.elapsed += clock
            self.clock = self.since_rebase = 0

    cdef inline void draw_widths(self, int32_t* widths, Py_ssize_t jobs) noexcept nogil:
        cdef double chance[BLOCK]
        cdef Py_ssize_t job, half, found, size
        if self.width_count == 1:
            for job in range(jobs):
                widths[job] = self.widest
            return
        uniforms(&self.stream, chance, jobs)
        for job in range(jobs):
            found, size = 0, self.width_count
            while size > 1:
                half = size >> 1
                found += half * (self.thresholds[found + half - 1] < chance[job])
                size -= half
            widths[job] = self.widths[found]

    cdef int make_services(self, Py_ssize_t width) except -1 nogil:
        cdef Py_ssize_t left = self.services_made - self.services_used, chunk = self.service.chunk
        memmove(self.services, self.services + self.services_used, left * sizeof(double))
        while left < width:
            self.service.draw(&self.stream, self.services + left, chunk)
            left += chunk
        self.services_used, self.services_made = 0, left
        return 0

    cdef inline const double* take_services(self, Py_ssize_t width) except NULL nogil:
        if self.services_used + width > self.services_made:
            self.make_services(width)
        self.services_used += width
        return self.services + self.services_used - width

    cdef inline const uint32_t* take_picks(self, Py_ssize_t count) noexcept nogil:
        if self.picks_used + count > self.picks_made:
            self.picks_used, self.picks_made = 0, count + 4 * BLOCK - count % BLOCK
            words(&self.stream, self.picks, self.picks_made)
        self.picks_used += count
        return self.picks + self.picks_used - count

    cdef inline double join_all(self, double arrival) except -1 nogil:
        return join(self.idle, self.take_services(self.branches), self.branches, arrival)

    cdef inline double join_some(self, double arrival, Py_ssize_t width) except -1 nogil:
        """Equal branches have no identity, so their idle times themselves are shuffled."""
        cdef double* idle = self.idle
        cdef const double* services = self.take_services(width)
        cdef Py_ssize_t i, j, branches = self.branches, spared = branches - width
        cdef const uint32_t* picks = self.take_picks(min(width, spared))
        cdef double end, last = 0
        if spared < width:
            for i in range(spared):
                j = pick(picks, i, branches)
                idle[i], idle[j] = idle[j], idle[i]
            return join(idle + spared, services, width, arrival)
        for i in range(width):
            j = pick(picks, i, branches)
            end = max(idle[j], arrival) + services[i]
            idle[j] = idle[i]
            idle[i], last = end, max(last, end)
        return last

    cdef inline const int32_t* choose(self, Py_ssize_t width) noexcept nogil:
        cdef int32_t* order = self.order
        cdef const uint32_t* picks
        cdef Py_ssize_t i, j
        if self.placement == RANDOM:
            if width < self.branches:
                picks = self.take_picks(width)
                for i in range(width):
                    j = pick(picks, i, self.branches)
                    order[i], order[j] = order[j], order[i]
            return order
        for i in range(width):
            if self.placement == LEAST_WORK:
                self.chosen[i] = pop(order, self.branches - i, self.idle)
            else:
                self.chosen[i] = j = self.next_branch
                self.next_branch = j + 1 if j + 1 < self.branches else 0
        return self.chosen

    cdef inline double serve(self, double arrival, Py_ssize_t width) except -1 nogil:
        """Any job, on any branches."""
        cdef const int32_t* chosen = self.choose(width)
        cdef const double* services = self.take_services(width)
        cdef double* idle = self.idle
        cdef double* ends = self.ends
        cdef double done = 0
        cdef Py_ssize_t i
        for i in range(width):
            ends[i] = max(idle[chosen[i]], arrival) + self.times[chosen[i]] * services[i]
            done = max(done, ends[i])
        if 0 < self.quorum < width:
            done = kth_smallest(ends, width, self.quorum, ends + width)
        if self.policy == FORK_JOIN:
            for i in range(width):
                idle[chosen[i]] = ends[i]
        elif self.policy == CANCEL:
            for i in range(width):
                idle[chosen[i]] = max(idle[chosen[i]], min(ends[i], done))
        else:
            for i in range(width):
                idle[chosen[i]] = max(idle[chosen[i]], done)
        for i in range(width if self.placement == LEAST_WORK else 0):
            push(self.order, self.branches - width + i, chosen[i], idle)
        return done

    cdef inline double record(self, const double* responses, Py_ssize_t jobs) noexcept nogil:
        cdef Time time
        cdef int64_t* counts = self.counts
        cdef double total = 0
        cdef Py_ssize_t job
        for job in range(jobs):
            time.value = responses[job]
            total += time.value
            counts[min(max((time.bits >> BIN_SHIFT) - FIRST_BIN, 0), BINS - 1)] += 1
        return total
