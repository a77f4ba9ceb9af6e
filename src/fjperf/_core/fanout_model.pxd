from fjperf._core.driver cimport Solver
from fjperf._core.tile cimport Tile

cdef enum:
    LANES = 64  # more is slower: the rows leave L1, and reading no longer overlaps the arithmetic

# The inputs of every fan-out kernel. DEMAND is the arrival rate or, for the inverse, the target;
# LEVEL is q or the deadline; PROBABILITY is that of each width, if the width is random.
cdef enum:
    SERVICE_TIME, DEMAND, BRANCHES, WIDTH, QUORUM, SCV, POLICY, LEVEL, PROBABILITY

# Each kind differs from JOIN (equal exponential branches, all awaited) in one respect.
cdef enum:
    JOIN = 1
    EARLY = 2           # a quorum, with the leftover sub-tasks still served
    CANCEL = 4
    SPLIT_MERGE = 8
    GAMMA = 16
    UNEQUAL = 32
    NO_FORMULA = 64


cdef struct Model:
    Tile* tile
    Py_ssize_t size
    int kinds                       # all that occur; with JOIN alone, the next three are not set
    unsigned char kind[LANES]
    double quorum[LANES]
    double scv[LANES]
    bint random_width, same_width
    double time[LANES]              # of the slowest branch
    double width[LANES]
    double harmonic[LANES]          # H of the width
    double overlap[LANES]           # the chance that a job on one branch is on a given other one
    double capacity[LANES]          # the arrival rate that overloads it, times `time`
    double load[LANES]              # the arrival rate over that rate; 0 if overloaded
    double slack[LANES]             # 1 - load
    double unit[LANES]              # time / slack; infinite if overloaded


# Formulas give times in units of `unit`, which makes them bounded and smooth in the load.
ctypedef int (*Formula)(Model* model, const void* context, double* result) except -1 nogil


cdef int read_model(Tile* tile, Model* model) except -1 nogil
cdef void read_load(Model* model) noexcept nogil
cdef int find_load(Model* model, Formula formula, const void* context) except -1 nogil
cdef int require_reachable(Model* model, Formula formula, const void* context) except -1 nogil
cdef void select_width(Model* model, Py_ssize_t item) noexcept nogil
cdef int average(Model* model, Formula formula, double* result) except -1 nogil
cdef int decline(Model* model, Py_ssize_t lane, const char* message) except -1 nogil
cdef int decline_kinds(Model* model, int kinds, const char* message) except -1 nogil
cdef void to_times(const Model* model, double* row) noexcept nogil
cdef tuple kernels(Solver solve, demand, level, outputs, methods=*)


cdef inline void fill(double* row, double value, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(size):
        row[lane] = value
