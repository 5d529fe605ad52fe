cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client, Transaction
from keydbpy.engine.command cimport Command
from keydbpy.engine.entrance cimport Entrance
from keydbpy.engine.handlers cimport Handlers
from keydbpy.engine.keyspec cimport Span
from keydbpy.engine.routes cimport Routes
from shards.native cimport i64, item
from shards.routing cimport key_slot

cdef int _NO_SLOT, _SEVERAL_SLOTS
cdef i64 _READONLY

@cython.final
cdef class Router:
    cdef readonly Routes routes
    cdef Call _call
    cdef Handlers _handlers
    cdef Entrance _entrance
    cdef bint _asking, _script_may_roam
    cdef int _script_slot
    @cython.locals(slot=int)
    cpdef verdict(self, Client client, Command command, list args)
    @cython.locals(slot=int)
    cpdef early_verdict(self, Client client, Command command, list args)
    cpdef begin_script(self, bytes key, bint may_roam)
    @cython.locals(slot=int)
    cpdef script_refusal(self, Command command, list args)
    cdef bint _is_evident(self, Client client, Command command, int slot) except -1
    @cython.locals(slot=int, transaction=Transaction, index=Py_ssize_t)
    cdef int _slot_of_request(self, Client client, Command command, list args) except -3
    @cython.locals(span=Span, position=Py_ssize_t, end=Py_ssize_t)
    cdef int _slot_of(self, Command command, list args, int slot) except -3

cdef int _joined(int slot, int other) noexcept
