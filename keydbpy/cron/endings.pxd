cimport cython
from keydbpy.cron.finished cimport Finished
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_tally cimport Tally
from keydbpy.engine.call cimport Call
from shards.clock cimport Clock

cdef int FAILED, SKIPPED
cdef bytes COMPLETED, DEAD

@cython.final
cdef class Endings:
    cdef Clock _clock
    cdef Finished _finished
    cdef object _status, _letters, _news
    @cython.locals(tally=Tally)
    cpdef over(self, Call call, bytes name, Job job)
    cpdef removed(self, int db, bytes name, Job job, bytes how)
    cpdef cut_short(self, Call call, bytes name, Job job)
    cdef _remember(self, int db, bytes name, Job job, bytes how)

cdef bytes _end_of_schedule(Job job)
