"""Reduce each station of a closed network to a demand D and a shape h.

With v visits, service time s, K branches and k sub-tasks per job, a device gets the share
p = E[k]/K of the jobs. Then D = v s p and h = E[H_k]/p, where H_k is the harmonic number. A plain
queue has h = 1. With c servers, D = v s / c. With unequal branches, s is the slowest branch's time
and H the mean of the slowest sub-task in units of s.
"""

from fjperf._core.driver cimport mark_undefined, refuse, reserve
from fjperf._core.harmonic cimport harmonic_numbers
from fjperf._core.tile cimport NARROW, WIDE, Narrow, Row, Single, Wide, lanes_of

from fjperf._core.arguments import DEVICES, FRACTION, NON_NEGATIVE, POPULATION as JOBS, reals
from fjperf._core.signature import Input

VISIT_COUNTS = reals(0, 1e15)
_STATION = ("station",)
INPUTS = (
    Input("service_times", NON_NEGATIVE, _STATION),
    Input("population", JOBS),
    Input("think_time", NON_NEGATIVE),
    Input("branches", DEVICES, _STATION),
    Input("servers", DEVICES, _STATION),
    Input("visits", VISIT_COUNTS, _STATION),
    Input("width", DEVICES, _STATION, optional=True),
    # In place of `width`, its summary: all four or none. A 0 stands for a full, even fork's value.
    Input("width", NON_NEGATIVE, _STATION, optional=True),
    Input("mean_width", NON_NEGATIVE, _STATION, optional=True),
    Input("mean_square_width", NON_NEGATIVE, _STATION, optional=True),
    Input("harmonic", NON_NEGATIVE, _STATION, optional=True),
    # Time per visit at a station where nobody queues.
    Input("delays", NON_NEGATIVE, _STATION, optional=True),
    # Unequal branches, but for each station's slowest: time over the slowest's, in falling order,
    # and the station that each belongs to.
    Input("ratios", FRACTION, ("branch",), optional=True),
    Input("owners", NON_NEGATIVE, ("branch",), optional=True),
)


cdef int read_stations(Tile* tile, Stations* stations) except -1 nogil:
    """Fill `stations`, using scratch slot 0."""
    cdef Py_ssize_t i, count = tile.sizes[0], size = count * tile.lanes
    cdef double* rows = reserve(tile, 0, 8 * count + 4)
    cdef double* any_too_wide = rows + 8 * size
    stations.count, stations.think = count, any_too_wide + tile.lanes
    stations.load = stations.think + tile.lanes
    stations.bottleneck = stations.load + tile.lanes
    stations.demand, stations.shape, stations.scale = rows, rows + size, rows + 2 * size
    stations.relief, stations.relief_slope = rows + 3 * size, rows + 4 * size
    stations.widest, stations.forks = rows + 5 * size, rows + 6 * size
    stations.most_servers = rows + 7 * size
    if tile.changed >> BRANCHES or any_too_wide[0]:
        any_too_wide[0] = check_devices(tile, stations)
        derive_shapes(tile, stations)
    stations.any_forks = stations.any_servers = False
    for i in range(count):
        stations.any_forks |= stations.forks[i] != 0
        stations.any_servers |= stations.most_servers[i] > 1
    if tile.lanes == WIDE:
        return add_up_demands(tile, stations, <Wide*> rows)
    if tile.lanes == NARROW:
        return add_up_demands(tile, stations, <Narrow*> rows)
    return add_up_demands(tile, stations, <Single*> rows)


cdef int check_devices(Tile* tile, Stations* stations) except -1 nogil:
    """Fill `widest`, `forks` and `most_servers`. Return whether any model is undefined."""
    cdef Py_ssize_t i, k, lanes = tile.lanes, size = stations.count * lanes
    cdef const double* branches = tile.inputs[BRANCHES]
    cdef const double* servers = tile.inputs[SERVERS]
    cdef const double* width = tile.inputs[WIDTH] if tile.inputs[WIDTH] else tile.inputs[WIDEST]
    cdef double* widest = stations.widest
    cdef Py_ssize_t faults = 0, forks, most
    if width == NULL:
        width = branches
    for k in range(size):
        faults += (width[k] > branches[k]) | ((servers[k] > 1) & (branches[k] > 1))
        widest[k] = min(width[k], branches[k]) if width[k] else branches[k]
    for k in range(size if faults else 0):
        if servers[k] > 1 and branches[k] > 1:
            refuse(
                tile, k % lanes, "station {item} has servers={servers} and branches={branches},"
                " but only one of them may be above 1", k // lanes,
            )
        if width[k] > branches[k]:
            mark_undefined(
                tile, k % lanes, "width={width} exceeds branches={branches} at station {item};"
                ' lower it, or pass undefined="nan" to get NaN at such points', k // lanes,
            )
    for i in range(stations.count):
        forks = most = 0
        for k in range(i * lanes, (i + 1) * lanes):
            forks |= widest[k] > 1
            most = max(most, <Py_ssize_t> servers[k])
        stations.forks[i], stations.most_servers[i] = forks, most
    return faults > 0


cdef void derive_shapes(Tile* tile, Stations* stations) noexcept nogil:
    cdef Py_ssize_t k, size = stations.count * tile.lanes
    cdef const double* branches = tile.inputs[BRANCHES]
    cdef const double* given
    cdef double* width = stations.demand  # free until the demands are added up
    cdef double* harmonic = stations.shape
    harmonic_numbers(stations.widest, harmonic, size)
    for k in range(size):
        width[k] = stations.widest[k]
    if tile.inputs[MEAN_WIDTH]:
        given = tile.inputs[MEAN_WIDTH]
        for k in range(size):
            width[k] = min(given[k], width[k]) if given[k] else width[k]
        given = tile.inputs[HARMONIC]
        for k in range(size):
            harmonic[k] = given[k] if given[k] else harmonic[k]
    for k in range(size):
        relief_coefficients(
            harmonic[k],
            (width[k] - 1) * branches[k] / (max(branches[k] - 1, 1.0) * width[k]),
            &stations.relief[k],
            &stations.relief_slope[k],
        )
    for k in range(size):
        stations.shape[k] = harmonic[k] * (branches[k] / width[k])
    for k in range(size):
        stations.scale[k] = (
            tile.inputs[VISITS][k] * (width[k] / (branches[k] * tile.inputs[SERVERS][k]))
        )


cdef inline int add_up_demands(Tile* tile, Stations* stations, Row* demand) except -1 nogil:
    cdef Py_ssize_t i, lane, idle = 0
    cdef Row* times = <Row*> tile.inputs[SERVICE_TIMES]
    cdef Row* delays = <Row*> tile.inputs[DELAYS]
    cdef Row* scale = <Row*> stations.scale
    cdef Row* shape = <Row*> stations.shape
    cdef Row think, load, bottleneck
    cdef double time
    for lane in range(lanes_of(demand)):
        think.lane[lane] = tile.inputs[THINK_TIME][lane]
        load.lane[lane] = bottleneck.lane[lane] = 0
    for i in range(stations.count):
        for lane in range(lanes_of(demand)):
            time = times[i].lane[lane] * scale[i].lane[lane]
            # Far below rounding in any cycle allowed, and too small to divide by.
            time = demand[i].lane[lane] = time if time > 1e-250 else 0.0
            load.lane[lane] += shape[i].lane[lane] * time
            bottleneck.lane[lane] = max(bottleneck.lane[lane], time)
    for i in range(stations.count if delays else 0):
        for lane in range(lanes_of(demand)):
            think.lane[lane] += delays[i].lane[lane] * scale[i].lane[lane]
    for lane in range(lanes_of(demand)):
        idle |= think.lane[lane] + load.lane[lane] < 1e-120
    (<Row*> stations.think)[0], (<Row*> stations.load)[0] = think, load
    (<Row*> stations.bottleneck)[0] = bottleneck
    for lane in range(lanes_of(demand) if idle else 0):
        if stations.think[lane] + stations.load[lane] < 1e-120:
            refuse(
                tile, lane, "a cycle takes no time, so the throughput is infinite: think_time and"
                " all of service_times * visits are 0 (or add up to less than 1e-120)",
            )
    return 0
