cimport cython
from shards.native cimport i64

@cython.final
cdef class Plan:
    # What is not named here is kept in the dict, and any thread may set it.
    cdef dict __dict__
    cdef public i64 until, limit, jitter, misfire, retries, backoff, timeout
    cdef public i64 overlap, history, pause_after
    cdef public bint starts_paused, is_function, is_task
    cdef public bytes expression, zone, code, note
    cdef public tuple excepted, tags
