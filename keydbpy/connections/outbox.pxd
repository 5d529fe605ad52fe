cimport cython
from keydbpy.connections.transport cimport Transport
from keydbpy.protocol.wire cimport Buffer
from shards.native cimport i64

cdef i64 _COPIED_MAIL

@cython.final
cdef class Outbox:
    cdef dict __dict__
    cdef readonly Buffer fresh
    cdef readonly bint has_mail
    cdef readonly i64 backlog_bytes
    @cython.locals(fresh=Buffer, size=i64, sent=i64, rest=bytes)
    cpdef i64 send(self, Transport transport) except -1
    cdef _keep(self, i64 size, list pieces)
    @cython.locals(before=i64, sent=i64, offered=list)
    cdef i64 _send_backlog(self, Transport transport) except -1
    @cython.locals(fresh=Buffer, mail=list, data=bytes)
    cpdef collect_mail(self)
