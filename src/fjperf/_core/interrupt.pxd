"""Ctrl-C for loops that have released the GIL."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic


cdef inline int check_interrupt(double* due) except -1 nogil:
    """Raise KeyboardInterrupt after Ctrl-C. Start `due` at 0 and call every millisecond or so.

    The GIL is taken only 20 times a second, since a busy Python thread holds it for 5 ms.
    """
    cdef double now = monotonic()
    if due[0] == 0:
        due[0] = now + 0.05
    elif now > due[0]:
        due[0] = now + 0.05
        with gil:
            PyErr_CheckSignals()
    return 0
