cimport cython

@cython.final
cdef class Watchdog:
    cdef dict __dict__
    cdef public double busy_after_seconds
