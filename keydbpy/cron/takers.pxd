cimport cython
from keydbpy.cron.queues cimport Queues, Taker
from keydbpy.cron.registry cimport Hint, hint_of
from keydbpy.cron.runner cimport Runner
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_dossier cimport OpenRun
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client, User
from keydbpy.engine.gates cimport Gates
from keydbpy.engine.routes cimport Routes
from keydbpy.engine.transits cimport Transits
from keydbpy.keyspace.table cimport Table
from keydbpy.protocol.replies cimport MapReply
from shards.locks cimport Holder
from shards.native cimport bit, i64
from shards.routing cimport key_slot

cdef int _MAX_PASSES

@cython.final
cdef class Takers:
    cdef readonly Queues queues
    cdef public tuple surveyed
    cdef Runner _runner
    cdef Gates _gates
    cdef Transits _transits
    cdef Routes _routes
    @cython.locals(slow=i64, needs=i64, free=i64, place=tuple)
    cpdef i64 locks_for(self, Call call, Taker taker) except -1
    @cython.locals(holder=Holder, place=tuple, places=list, taken=list)
    cpdef list take(self, Call call, Taker taker)
    @cython.locals(taker=Taker, holder=Holder)
    cpdef serve(self, tuple address, Call call)
    @cython.locals(client=Client)
    cdef bint _serve(self, Call call, Taker taker, pending) except -1
    @cython.locals(user=User, places=list)
    cdef list _choice(self, Taker taker, i64 avoided)
    cdef bint _are_settled(self, list places) except -1
    cdef bint _is_settled(self, tuple place) except -1
    @cython.locals(table=Table, job=Job, hint=Hint, run=OpenRun, stripe=int, name=bytes)
    cdef _lease(self, Call call, Taker taker, tuple place)

@cython.locals(client=Client, user=User)
cpdef refusal_of(Taker taker)
