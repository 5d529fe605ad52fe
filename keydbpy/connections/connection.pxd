cimport cython
from keydbpy.connections.limits cimport Limits
from keydbpy.connections.outbox cimport Outbox
from keydbpy.connections.transport cimport Transport
from keydbpy.engine.client cimport Client
from keydbpy.engine.gates cimport NotYet
from keydbpy.engine.journal cimport Journal
from keydbpy.engine.pending cimport Pending
from keydbpy.engine.prefetching cimport prefetch_keys
from keydbpy.protocol.encoder cimport write_reply
from keydbpy.protocol.parser cimport RequestParser
from keydbpy.protocol.wire cimport Buffer
from keydbpy.runtime.worker cimport Worker
from shards.loop cimport Endpoint
from shards.native cimport i64

cdef int READABLE, WRITABLE
cdef i64 _READ_SIZE, _MAX_READ_SIZE, _REQUESTS_PER_TURN, _OUTPUT_PAUSE, _GUEST_MAX_INPUT

cdef class Connection(Endpoint):
    cdef readonly Worker worker
    cdef readonly Transport transport
    cdef readonly Client client
    cdef readonly RequestParser parser
    cdef readonly Outbox outbox
    cdef public bint hanging_up, dropped, closed
    cdef Limits _limits
    cdef Journal _journal
    cdef list _held_request
    cdef bint _suspended, _postponed, _output_full, _input_ended, _will_write, _has_news
    cdef i64 _longest_request, _timer, _soft_limit_timer
    cdef object _pending, _on_drained

    cpdef on_ready(self, int events)
    cpdef on_turn_end(self)
    @cython.locals(data=bytes, unserved=i64)
    cdef _read(self)
    @cython.locals(args=list, upcoming=list, gates_version=i64, _=i64)
    @cython.locals(limits=Limits, may_be_large=bint, earlier=i64)
    cdef _serve(self)
    cdef list _next_request(self)
    @cython.locals(fresh=Buffer, limits=Limits)
    cdef _reply(self, reply)
    @cython.locals(revealed=i64, fresh=i64)
    cdef bint _would_reveal_unstored(self) except -1
    cdef _write_at_turn_end(self)
    @cython.locals(unsent=i64, interest=int, finished=bint)
    cdef _after_write(self)
