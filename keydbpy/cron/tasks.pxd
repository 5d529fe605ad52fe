cimport cython
from keydbpy.cron.ledger cimport Ledger
from keydbpy.cron.queues cimport Queues
from keydbpy.cron.registry cimport Hint, Registry
from keydbpy.cron.totals cimport Totals
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_dossier cimport Dossier, OpenRun
from keydbpy.datatypes.job_tally cimport Tally, pack_run
from keydbpy.engine.call cimport Call
from shards.native cimport i64

cdef int WAITING, RUNNING, RETRYING, ON_REQUEST, SUCCEEDED, FAILED, BY_HAND, MAX_ATTEMPT
cdef Py_ssize_t MAX_TEXT
cdef i64 MAX_TIME

@cython.final
cdef class Tasks:
    cdef readonly Totals totals
    cdef readonly object chronicle
    cdef object _random_bits
    cdef Ledger _ledger
    cdef Registry _registry
    cdef Queues _queues
    @cython.locals(dossier=Dossier, tally=Tally)
    cpdef open_slot(self, Call call, Hint hint, Job job, i64 due)
    cpdef lease(self, Call call, Hint hint, Job job, OpenRun run, i64 milliseconds)
    cpdef extend(self, Call call, Hint hint, Job job, OpenRun run, i64 milliseconds)
    @cython.locals(microseconds=i64, outcome=bytes)
    cpdef succeed(self, Call call, Hint hint, Job job, OpenRun run, bytes result)
    @cython.locals(attempt=int, microseconds=i64, packed=bytes)
    cdef bytes _count(self, Call call, Hint hint, Job job, OpenRun run, int status, bytes error)
    cdef _touch(self, Call call, Hint hint, Job job, OpenRun run)
    cdef _follow(self, Call call, Hint hint, Job job, OpenRun run)

cdef i64 _time_limit(Job job, OpenRun run) except -1
cdef bytes _row(Call call, Job job, OpenRun run, int status, bytes text, i64 secret=*)
cdef i64 _start(Call call, OpenRun run) except -1
cdef i64 _duration(Call call, OpenRun run) except -1
cdef int _attempt(OpenRun run) except -1
