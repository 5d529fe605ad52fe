cimport cython
from keydbpy.cron.lineup cimport Lineup
from keydbpy.cron.settings cimport CronSettings
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_dossier cimport Dossier, OpenRun
from keydbpy.engine.client cimport Client
from keydbpy.keyspace.table cimport Table
from shards.clock cimport Clock
from shards.native cimport Lock, i64

cdef int WAITING, RUNNING, RETRYING, ALLOW, ON_SCHEDULE, IN_BACKFILL

@cython.final
cdef class Taker:
    cdef readonly Client client
    cdef readonly tuple address
    cdef readonly i64 most, lease, timeout

@cython.final
cdef class _Queue:
    cdef readonly Lineup waiting
    cdef public i64 jobs, running

@cython.final
cdef class Queues:
    cdef public object ask_to_serve
    cdef readonly i64 waiting, running
    cdef Clock _clock
    cdef CronSettings _settings
    cdef object _blocking
    cdef Lock _mutex
    cdef dict _queues, _takers
    cdef set _asked
    cdef i64 _arrivals
    @cython.locals(queue=_Queue, run=OpenRun)
    cpdef enter(self, Table table, bytes name, Job job, Dossier dossier)
    @cython.locals(queue=_Queue, run=OpenRun)
    cpdef leave(self, int db, Dossier dossier)
    @cython.locals(queue=_Queue, offers=list)
    cpdef follow(self, Table table, bytes name, Job job, Dossier dossier, OpenRun run)
    @cython.locals(queue=_Queue)
    cpdef list oldest(self, tuple address, Py_ssize_t count)
    cpdef block(self, Taker taker)
    @cython.locals(takers=dict)
    cpdef dismiss(self, Taker taker)
    @cython.locals(queue=_Queue, first=tuple)
    cpdef nudge(self, tuple address, stripe=*)
    cpdef list takers_to_serve(self, tuple address)
    @cython.locals(queues=dict)
    cdef _Queue _find(self, tuple address)
    @cython.locals(since=i64)
    cdef _offer(self, _Queue queue, Table table, bytes name, Dossier dossier, OpenRun run)
    cdef _withdraw(self, _Queue queue, Dossier dossier, OpenRun run)
    @cython.locals(change=int)
    cdef _count(self, _Queue queue, Dossier dossier, OpenRun run, bint is_running)

@cython.locals(run=OpenRun)
cdef list _offerable(Job job, Dossier dossier)
cdef bint _may_start(Job job, Dossier dossier, OpenRun run) except -1
