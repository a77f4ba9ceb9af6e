"""The batch driver: it broadcasts, checks, tiles, threads and interrupts for every kernel.

A kernel is one file: a function that solves a tile (see tile.pxd) and a table of its arguments::

    cdef int solve(Tile* tile) except -1 nogil: ...

    cdef Kernel _kernel = Kernel([Input("load", FRACTION)], [Output("wait")])
    _kernel.solve = solve
    kernel = _kernel

This file has what kernels and callers use. plan.pxi lays a call out, transfer.pxi moves numbers
in and out of tiles, and worker.pxi runs the tiles on threads.
"""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.time cimport monotonic
from libc.math cimport NAN
from libc.string cimport memset

from fjperf._core.interrupt cimport check_interrupt
from fjperf._core.tile cimport MAX_ITEM_AXES, MAX_LANES, NARROW, WIDE

import threading

import numpy as np

from fjperf._core.arguments import as_array, choice
from fjperf._core.curves import largest_first, without_repeats
from fjperf._core.machine import require_memory, thread_count
from fjperf._core.signature import Columns, check_values, point_error, shape_error

cnp.import_array()

include "plan.pxi"
include "transfer.pxi"
include "worker.pxi"


cdef class Kernel:
    """A function of a tile, with its `Input`s and `Output`s.

    Item axes are numbered in the order in which the inputs first name them. `lanes` is the most
    models in a tile: 1, 16, 32, or for a cheap formula a multiple of 32 up to 256.
    """

    def __init__(self, inputs, outputs, *, methods=(), lanes=WIDE):
        self.inputs, self.outputs, self.methods = tuple(inputs), tuple(outputs), tuple(methods)
        self.axes = tuple(dict.fromkeys([axis for spec in inputs for axis in spec.axes]))
        assert max(len(inputs), len(outputs)) <= MAX_ARGUMENTS
        assert len(self.axes) <= MAX_ITEM_AXES and lanes <= MAX_LANES
        self.lanes, self.curve = lanes, -1
        for k, spec in enumerate(inputs):
            low, high, whole, _ = spec.valid
            self.input_specs[k].low, self.input_specs[k].high = low, high
            self.input_specs[k].whole, self.input_specs[k].optional = whole, spec.optional
            self.input_specs[k].ndim = len(spec.axes)
            for j, axis in enumerate(spec.axes):
                self.input_specs[k].axes[j] = self.axes.index(axis)
            if spec.curve:
                self.curve = k
        for k, spec in enumerate(outputs):
            self.output_specs[k].ndim = len(spec.axes)
            for j, axis in enumerate(spec.axes):
                self.output_specs[k].axes[j] = self.axes.index(axis)

    def run(self, tuple arguments, method=None, workers=1, undefined="raise"):
        """The outputs for `arguments`, one per input: a tuple, or the only one by itself."""
        cdef Call call = Call.__new__(Call)
        call.kernel, call.arguments = self, arguments
        if self.methods:
            call.plan.method = position("method", method, self.methods)
        call.plan.allow_undefined = position("undefined", undefined, ("raise", "nan"))
        call.plan.threads = 1 if type(workers) is int and workers == 1 else thread_count(workers)
        call.bind()
        call.broadcast()
        call.allocate()
        if not call.plan.models:
            check_values(self.inputs, arguments)
            return call.collect()
        call.simplify()
        if self.curve >= 0 and find_curve(call) == MIXED and call.plan.models > 8 * WIDE:
            if (collapsed := without_repeats(arguments)) is not None:
                call = None  # and with it the outputs
                return self.run(collapsed, method, workers, undefined)
            call.order_models()
        call.choose_lanes()
        execute(call)
        return call.collect()


cdef int position(str name, value, tuple options) except -1:
    cdef int k
    for k in range(len(options)):
        if value is options[k]:
            return k
    return choice(name, value, options)


cdef int emit(Tile* tile, Py_ssize_t stop) except -1 nogil:
    """Take the outputs for the lanes that want `tile.stops[stop]`. It may move `tile.outputs`."""
    cdef Worker* worker = <Worker*> tile
    cdef Plan* plan = worker.plan
    cdef Py_ssize_t k
    if tile.is_curve and tile.lanes == 1 and not worker.any_undefined:
        # A lone model's rows have the layout of the results, so from now on it writes to them.
        if stop == 0:
            scatter(worker, 0, 1, stop_shift(plan, 0))
        aim_outputs(worker, stop + 1)
    elif tile.is_curve:
        scatter(worker, 0, tile.count, stop_shift(plan, stop))
    elif tile.stop_count == 1:
        scatter(worker, 0, tile.count, 0)
    else:
        for k in range(worker.stop_starts[stop], worker.stop_starts[stop + 1]):
            scatter(worker, worker.lane_order[k], worker.lane_order[k] + 1, 0)
    return checkpoint(tile, plan.output_rows * tile.count)


cdef double* reserve(Tile* tile, int slot, double rows) except NULL nogil:
    """Scratch rows in one of six slots. They keep their contents until the slot must grow."""
    cdef Block* block = &(<Worker*> tile).blocks[slot]
    if block.memory == NULL or rows > block.rows:
        allocate_rows(block, rows, tile.lanes, (<Worker*> tile).plan.threads)
    return block.first


cdef int refuse(
    Tile* tile, Py_ssize_t lane, const char* message, Py_ssize_t item=-1, double detail=0
) except -1 nogil:
    """Raise ValueError for one model.

    `message` may name `{detail}`, `{item}` and any input; one with an item axis gives `item`'s.
    """
    with gil:
        raise describe(<Worker*> tile, lane, message.decode(), item, detail)


cdef int mark_undefined(
    Tile* tile, Py_ssize_t lane, const char* message, Py_ssize_t item=-1, double detail=0
) except -1 nogil:
    """As `refuse`, but with undefined="nan" it returns, and the model's outputs become NaN."""
    cdef Worker* worker = <Worker*> tile
    if not worker.plan.allow_undefined:
        refuse(tile, lane, message, item, detail)
    if not worker.any_undefined:
        memset(worker.undefined, 0, sizeof(worker.undefined))
    worker.any_undefined = worker.undefined[lane] = True
    return 0


cdef describe(Worker* worker, Py_ssize_t lane, str template, Py_ssize_t item, double detail):
    cdef Call call = <Call> worker.plan.call
    cdef Plan* plan = worker.plan
    cdef Tile* tile = &worker.tile
    cdef Py_ssize_t k, row, last = tile.stop_count - 1
    lane = min(lane, tile.count - 1)
    values = {"detail": detail, "item": item}
    point = worker.points[lane]
    for k, spec in enumerate(call.kernel.inputs):
        row = max(item, 0) if spec.axes else 0
        if tile.inputs[k] != NULL and row < plan.input_rows[k]:
            values[spec.name] = tile.inputs[k][row * tile.lanes + lane]
    if item >= 0 and type(call.arguments[0]) is Columns:
        values["item"] = repr(call.arguments[0].labels[item])
    if tile.is_curve:
        values[call.kernel.inputs[plan.curve].name] = tile.stops[last]
        point += stop_shift(plan, last)
    return point_error(template, values, point, call.shape())
