cimport cython
from libc.stdint cimport uint64_t
from shards.native cimport i64

cdef int SUCCEEDED, FAILED, CLOSED

@cython.final
cdef class OpenRun:
    cdef readonly i64 serial
    cdef public i64 due, since, until, lease, secret
    cdef public uint64_t stamp
    cdef public int trigger, state, attempt, failures, losses
    cdef public bint is_counted, is_untaken
    cdef public tuple place
    cpdef bytes id(self)
    cpdef bytes token(self)
    cpdef bytes edit(self)

@cython.locals(length=Py_ssize_t, position=Py_ssize_t, digit=int, secret=uint64_t, serial=uint64_t)
cpdef tuple read_token(bytes token)

@cython.final
cdef class Dossier:
    cdef public tuple successes, failures, misses, others
    cdef public dict runs
    cdef public object backfill
    cdef public bytes queue
    cdef public i64 last_success, streak, streak_at, attention, put_off_until
    cdef public int offered, untaken, running
    cdef public bint is_withheld
    cpdef i64 next_chore(self, bint runs_may_overlap) except -1
    @cython.locals(run=OpenRun)
    cpdef i64 backfill_time(self, bint runs_may_overlap) except -1
    cpdef OpenRun open(self, i64 due, int trigger, uint64_t stamp, i64 now)
    cpdef close(self, OpenRun run)
    cpdef keep(self, bytes row, Py_ssize_t limit)
    cdef OpenRun _add(self, OpenRun run)
