"""What a kernel sees: a tile of models side by side, as float64, already checked.

A row holds one number of every model, so `tile.inputs[k][item * tile.lanes + lane]` is item
`item` (a station, say) of argument `k` for model `lane`. Loops over lanes vectorise.
"""

cdef enum:
    MAX_ARGUMENTS = 16
    MAX_ITEM_AXES = 3
    MAX_LANES = 256
    NARROW = 16
    WIDE = 32


cdef struct Tile:
    Py_ssize_t lanes                  # the length of a row: 1, NARROW, WIDE or the kernel's most
    Py_ssize_t count                  # lanes with a model; in the inputs, the rest repeat the last
    Py_ssize_t sizes[MAX_ITEM_AXES]   # the lengths of the kernel's item axes
    double* inputs[MAX_ARGUMENTS]     # read-only; NULL for an optional argument left out
    double* outputs[MAX_ARGUMENTS]
    unsigned changed                  # bit k: input k may differ from this thread's previous tile
    unsigned uniform                  # bit k: input k is known to be the same in every lane
    int method                        # position in the kernel's `methods`
    double models                     # in the whole call, a curve counting once
    double work                       # nanoseconds, roughly, since the driver last had a turn

    # A kernel with a curve input passes the stops in order, filling the outputs and calling `emit`
    # at each. On a curve every lane wants every stop, and the input's row is NULL.
    bint is_curve
    const double* stops
    Py_ssize_t stop_count


# A kernel of at most WIDE lanes can be specialised on `Row` to fix its loops' length.
ctypedef struct Single:
    double lane[1]

ctypedef struct Narrow:
    double lane[NARROW]

ctypedef struct Wide:
    double lane[WIDE]

ctypedef fused Row:
    Single
    Narrow
    Wide


cdef inline Py_ssize_t lanes_of(Row* _) noexcept nogil:
    return sizeof(Row) // sizeof(double)
