# The exact waits, from a quasi-birth-death chain.
#
# The level is the number of jobs not yet mapped. The phase p runs from 0 to K1 + K2 + B and counts
# what is free of mapped jobs: min(p, K1) mappers are not blocked. An arrival raises the level, a
# map lowers the level and the phase, and a reduce raises the phase. Levels from K1 up are alike.
#
# `descent` holds, for each phase of a level, the distribution of the phase in which the chain first
# reaches the level below, and then the totals of the TALLIES until it does. Cyclic reduction gives
# it for level K1, and each level's gives the next lower one's.

from fjperf._core.driver cimport reserve

include "mapreduce_dense.pxi"

cdef enum:
    TIME, QUEUED, BLOCKED, BUFFERED, TALLIES


cdef struct Chain:
    Py_ssize_t mappers, reducers, buffer, phases
    double arrival_rate, map_rate, reduce_rate
    Matrix rates, descent             # each row of `descent` is `width` + TALLIES long
    Py_ssize_t width                  # the phases, rounded up to whole vectors
    double* leaks


cdef inline double mapping(Chain* chain, Py_ssize_t level, Py_ssize_t phase) noexcept nogil:
    return min(level, phase, chain.mappers) * chain.map_rate


cdef void add_reduces(Chain* chain, Matrix rates) noexcept nogil:
    cdef Py_ssize_t phase, last = chain.phases - 1
    for phase in range(last):
        row_of(rates, phase)[phase + 1] += min(last - phase, chain.reducers) * chain.reduce_rate


cdef void add_maps(Chain* chain, Py_ssize_t level, Matrix rates) noexcept nogil:
    cdef Py_ssize_t phase
    for phase in range(1, chain.phases):
        row_of(rates, phase)[phase - 1] += mapping(chain, level, phase)


cdef void add_tallies(Chain* chain, Py_ssize_t level, double weight, Matrix gains) noexcept nogil:
    cdef Py_ssize_t phase, unblocked
    cdef double* row
    for phase in range(chain.phases):
        row, unblocked = row_of(gains, phase), min(phase, chain.mappers)
        row[<int> TIME] += weight
        row[<int> QUEUED] += weight * max(level - unblocked, 0)
        row[<int> BLOCKED] += weight * (chain.mappers - unblocked)
        row[<int> BUFFERED] += weight * max(chain.buffer - (phase - unblocked), 0)


cdef int factorise_level(Tile* tile, Chain* chain, Py_ssize_t level, double drift) except -1 nogil:
    """Factorise a level in which each arrival leads straight to the end of its descent."""
    cdef Py_ssize_t phase
    clear(chain.rates)
    add_scaled(chain.rates, chain.arrival_rate, chain.descent)
    add_reduces(chain, chain.rates)
    for phase in range(chain.phases):
        chain.leaks[phase] = mapping(chain, level, phase) - drift
    return factorise(tile, chain.rates, chain.leaks)


cdef int reduce_cyclically(Tile* tile, Chain* chain) except -1 nogil:
    """The phases of `descent` above level K1. Returns 0 if the chain may never descend."""
    cdef Py_ssize_t phase, size = chain.phases, width = chain.width, area = size * width
    cdef double* memory = reserve(tile, 1, 9.0 * area / tile.lanes + 1)
    # Each of these has the moves up on its left, and the moves down on its right.
    cdef Matrix moves = Matrix(memory, size, 2 * width, 2 * width)
    cdef Matrix exits = Matrix(memory + 2 * area, size, 2 * width, 2 * width)
    cdef Matrix after_up = Matrix(memory + 4 * area, size, 2 * width, 2 * width)
    cdef Matrix after_down = Matrix(memory + 6 * area, size, 2 * width, 2 * width)
    cdef Matrix within = Matrix(memory + 8 * area, size, width, width)
    cdef Matrix up = columns_of(moves, 0, width), down = columns_of(moves, width, width)
    cdef Matrix returns = columns_of(chain.descent, 0, width)
    cdef double rising
    clear(moves)
    clear(within)
    add_reduces(chain, within)
    add_maps(chain, chain.mappers, down)
    for phase in range(size):
        row_of(up, phase)[phase] = chain.arrival_rate
    # Each round keeps every second level, so the last spans 2**70 of them.
    for _ in range(70):
        clear(chain.rates)
        add_scaled(chain.rates, 1, within)
        for phase in range(size):
            chain.leaks[phase] = total_of(row_of(moves, phase), 2 * width)
        factorise(tile, chain.rates, chain.leaks)
        clear(exits)
        add_scaled(exits, 1, moves)
        accumulate(tile, chain.rates, exits)
        multiply(tile, up, exits, after_up)
        add_scaled(returns, 1 / chain.arrival_rate, columns_of(after_up, width, width))
        rising = 0
        for phase in range(size):
            rising = max(rising, total_of(row_of(after_up, phase), width))
        if rising < 1e-18 * chain.arrival_rate:
            return 1
        multiply(tile, down, exits, after_down)
        add_scaled(within, 1, columns_of(after_up, width, width))
        add_scaled(within, 1, after_down)
        clear(moves)
        add_scaled(up, 1, after_up)
        add_scaled(down, 1, columns_of(after_down, width, width))
    return 0


cdef int tally_top_levels(Tile* tile, Chain* chain, Matrix tallies) except -1 nogil:
    """The tallies of a descent from level K1. Returns 0 if they are infinite to rounding.

    A descent from one level higher has the same tallies, with one more job queued throughout.
    """
    cdef Py_ssize_t phase
    cdef Matrix extra = Matrix(chain.leaks, chain.phases, 1, 1)
    factorise_level(tile, chain, chain.mappers, chain.arrival_rate)
    for phase in range(chain.phases):
        if not 0 < row_of(chain.rates, phase)[phase] < INFINITY:
            return 0
    add_tallies(chain, chain.mappers, 1, tallies)
    accumulate(tile, chain.rates, tallies)
    clear(extra)
    add_scaled(extra, chain.arrival_rate, columns_of(tallies, TIME, 1))
    accumulate(tile, chain.rates, extra)
    add_scaled(columns_of(tallies, QUEUED, 1), 1, extra)
    return 1


cdef int chain_waits(
    Tile* tile, double arrival_rate, Py_ssize_t mappers, double map_time,
    Py_ssize_t reducers, double reduce_time, Py_ssize_t buffer, double* waits,
) except -1 nogil:
    """Set the three waits of a stable pipeline, unless it is within rounding of its capacity."""
    cdef Py_ssize_t level, phase, k, size = mappers + reducers + buffer + 1
    cdef Py_ssize_t width = (size + 7) // 8 * 8, stride = width + 8
    cdef double* memory = reserve(tile, 0, (size * (width + stride + 1.0)) / tile.lanes + 1)
    cdef double shrink, weight = 1, unit = max(map_time, reduce_time)
    cdef double totals[8]
    cdef Chain chain = Chain(
        mappers, reducers, buffer, size, arrival_rate * unit, unit / map_time, unit / reduce_time,
        Matrix(memory, size, width, width), Matrix(memory + size * width, size, stride, stride),
        width, memory + size * (width + stride),
    )
    cdef Matrix tallies = columns_of(chain.descent, width, 8)
    totals[:] = [0, 0, 0, 0, 0, 0, 0, 0]
    clear(chain.descent)
    if not (reduce_cyclically(tile, &chain) and tally_top_levels(tile, &chain, tallies)):
        return 0
    for level in range(mappers - 1, -1, -1):
        factorise_level(tile, &chain, level, 0)
        # Descents to a level that is rarely reached would overflow; only ratios of tallies matter.
        shrink = 1 / max(tallies.data[<int> TIME], 1.0)
        weight *= shrink
        for phase in range(size):
            for k in range(TALLIES):
                row_of(tallies, phase)[k] *= shrink * chain.arrival_rate
        add_tallies(&chain, level, weight, tallies)
        if level:
            clear(columns_of(chain.descent, 0, width))
            add_maps(&chain, level, chain.descent)
            accumulate(tile, chain.rates, chain.descent)
    stationary_weights(chain.rates, chain.leaks)
    add_rows(totals, chain.leaks, tallies, 0, size)
    for k in range(3):
        waits[k] = totals[QUEUED + k] / totals[<int> TIME] / arrival_rate
    return 0
