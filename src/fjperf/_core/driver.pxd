from fjperf._core.tile cimport MAX_ARGUMENTS, Tile

ctypedef int (*Solver)(Tile*) except -1 nogil


cdef struct InputSpec:
    double low, high
    bint whole, optional
    int ndim
    int axes[2]


cdef struct OutputSpec:
    int ndim
    int axes[2]


cdef class Kernel:
    cdef Solver solve
    cdef readonly tuple inputs, outputs, axes, methods
    cdef int lanes, curve
    cdef InputSpec input_specs[MAX_ARGUMENTS]
    cdef OutputSpec output_specs[MAX_ARGUMENTS]


cdef int emit(Tile* tile, Py_ssize_t stop) except -1 nogil
cdef double* reserve(Tile* tile, int slot, double rows) except NULL nogil
cdef int poll(Tile* tile) except -1 nogil
cdef int refuse(
    Tile* tile, Py_ssize_t lane, const char* message, Py_ssize_t item=*, double detail=*
) except -1 nogil
cdef int mark_undefined(
    Tile* tile, Py_ssize_t lane, const char* message, Py_ssize_t item=*, double detail=*
) except -1 nogil


cdef inline int checkpoint(Tile* tile, double nanoseconds) except -1 nogil:
    """Report work done, so that Ctrl-C can stop a tile that takes over a millisecond."""
    tile.work += nanoseconds
    return poll(tile) if tile.work > 1e5 else 0
