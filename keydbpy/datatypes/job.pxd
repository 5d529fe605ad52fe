from keydbpy.datatypes.job_plan cimport Plan
from keydbpy.datatypes.value cimport Scheduled
from libc.stdint cimport uint64_t
from shards.native cimport i64
from shards.wheel cimport Timer

cdef i64 _MAX_TIME, _MAX_DURATION, _OLDER_RUNS

cpdef bytes pack_run(uint64_t due, int status, uint64_t started, int attempt, i64 microseconds)

cdef class Job(Scheduled):
    cdef public Plan plan
    cdef public tuple keys, args, errors
    cdef public bytes user, history
    cdef public Timer timer
    cdef public i64 start, slot, wake, retry_slot
    cdef public i64 slots_run, missed, runs, failures, total_microseconds
    cdef public int attempts
    cdef public bint paused, imported, pauses_after_run, in_transit
    cpdef bint has_slot(self) noexcept
    cpdef int last_status(self) except -1
    cpdef note_run(self, bytes run, i64 microseconds, bytes error)
    cpdef Py_ssize_t length(self) except -1
