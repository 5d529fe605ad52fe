cimport cython
from keydbpy.connections.transport cimport Transport
from keydbpy.protocol.wire cimport Buffer
from shards.native cimport i64

@cython.final
cdef class Outbox:
    cdef dict __dict__
    cdef readonly Buffer fresh
    cdef readonly bint has_mail
    cdef readonly i64 backlog_bytes
    cpdef i64 send(self, Transport transport) except -1
    cdef _keep(self, bytes data)
