from keydbpy.datatypes.job_dossier cimport Dossier
from keydbpy.datatypes.job_plan cimport Plan
from keydbpy.datatypes.job_tally cimport Tally
from keydbpy.datatypes.packed_words cimport Words, first_word, group, pack, release
from keydbpy.datatypes.value cimport Scheduled
from shards.native cimport i64
from shards.wheel cimport Timer

cdef extern from "<stdbool.h>":
    # One byte, where `bint` takes four.
    ctypedef bint flag "bool"

cdef Tally BLANK
cdef i64 _MAX_TIME
cdef int _KEYS, _ARGS, _USER, _CREATED

cdef class Job(Scheduled):
    cdef public Plan plan
    cdef public Tally tally
    cdef public Timer timer
    cdef Words _words
    cdef public i64 interval, start, slot, wake
    cdef public flag paused, imported, pauses_after_run, in_transit
    cpdef trade_words(self, Job other)
    cpdef Tally own_tally(self)
    cpdef Dossier own_dossier(self)
    cpdef bint is_one_shot(self) except -1
    cpdef bint is_busy(self) except -1
    cpdef bint has_slot(self) noexcept
    cpdef Py_ssize_t length(self) except -1
