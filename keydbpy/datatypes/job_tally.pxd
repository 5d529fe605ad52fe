cimport cython
from keydbpy.datatypes.job_dossier cimport Dossier
from libc.stdint cimport uint64_t
from shards.native cimport i64

cdef i64 _MAX_DURATION, _OLDER_RUNS

cpdef bytes pack_run(uint64_t due, int status, uint64_t started, int attempt, i64 microseconds)

cdef class Tally:
    cdef public tuple errors
    cdef public bytes history
    cdef public Dossier dossier
    cdef public i64 retry_slot, slots_run, missed, runs, failures, total_microseconds
    cdef public int attempts
    cpdef int last_status(self) except -1
    cpdef note_run(self, bytes run, i64 microseconds, bytes error)
    @cython.locals(tally=Tally)
    cpdef Tally copy(self, Dossier dossier)
