cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client, Transaction
from keydbpy.engine.command cimport Command
from keydbpy.engine.gates cimport Gates
from keydbpy.engine.handlers cimport Handlers
from keydbpy.engine.router cimport Router
from shards.native cimport i64

cdef i64 _UNQUEUED, _NO_MULTI, _ARGUMENT_OVERHEAD

@cython.final
cdef class Admission:
    cdef Call _call
    cdef Gates _gates
    cdef Handlers _handlers
    cdef Router _router
    cpdef verdict(self, Client client, Command command, list args)

@cython.locals(arg=bytes)
cdef _queue(Transaction transaction, Command command, list args)
