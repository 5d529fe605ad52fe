cimport cython
from keydbpy.cron.queues cimport Queues
from keydbpy.cron.registry cimport Hint, hint_of
from keydbpy.cron.runner cimport Runner
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_dossier cimport OpenRun
from keydbpy.engine.call cimport Call
from keydbpy.engine.gates cimport Gates
from keydbpy.engine.routes cimport Routes
from keydbpy.engine.transits cimport Transits
from keydbpy.keyspace.table cimport Table
from shards.locks cimport Holder
from shards.native cimport bit, i64
from shards.routing cimport key_slot

@cython.final
cdef class Takers:
    cdef readonly Queues queues
    cdef public tuple surveyed
    cdef Runner _runner
    cdef Gates _gates
    cdef Transits _transits
    cdef Routes _routes
    @cython.locals(slow=i64, needs=i64, free=i64, place=tuple)
    cpdef i64 locks_for(self, Call call, taker) except -1
    @cython.locals(holder=Holder, place=tuple)
    cpdef list take(self, Call call, taker)
    cdef list _choice(self, taker, i64 avoided)
    cdef bint _are_settled(self, list places) except -1
    cdef bint _is_settled(self, tuple place) except -1
    @cython.locals(table=Table, job=Job, hint=Hint, run=OpenRun)
    cdef _lease(self, Call call, taker, tuple place)
