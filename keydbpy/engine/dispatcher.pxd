cimport cython
from keydbpy.engine.admission cimport Admission
from keydbpy.engine.call cimport Call
from keydbpy.engine.catalog cimport Catalog
from keydbpy.engine.client cimport Client
from keydbpy.engine.command cimport Command
from keydbpy.engine.entrance cimport Entrance
from keydbpy.engine.gates cimport Gates
from keydbpy.engine.handlers cimport Handlers
from keydbpy.engine.hooks cimport Hooks
from keydbpy.engine.journal cimport Journal
from keydbpy.engine.router cimport Router
from keydbpy.engine.stats cimport Stats
from keydbpy.engine.unit cimport Unit
from keydbpy.protocol.replies cimport ErrorReply
from shards.native cimport i64, item

cdef object PARKED
cdef int _PLACES

@cython.final
cdef class Dispatcher:
    cdef readonly object engine
    cdef readonly Stats stats
    cdef readonly Unit unit
    cdef readonly Call call
    cdef readonly Handlers handlers
    cdef readonly Entrance entrance
    cdef readonly Gates gates
    cdef readonly Router router
    cdef Admission _admission
    cdef Catalog _catalog, _unrenamed_catalog
    cdef list _names, _found
    cdef object _fault_lines
    cdef Hooks _hooks
    cdef Journal _journal

    cpdef dispatch(self, Client client, list args)
    @cython.locals(name=bytes, known=bytes, place=int, command=Command)
    cpdef Command find(self, Client client, list args)
    @cython.locals(started=i64, microseconds=i64)
    cpdef run(self, Client client, Command command, list args)
    cpdef finish(self)
    cdef bint _prepare_for(self, Client client, Command command) except -1
    @cython.locals(gates_version=i64, call=Call, entrance=Entrance, sleeps=bint)
    cdef _enter(self, Client client, Command command, list args)
    cdef _invoke(self, Command command, list args)
    cdef _account(self, Command command, list args, reply, i64 duration)
    cdef list _under_own_name(self, Command command, list args)

@cython.locals(size=Py_ssize_t)
cdef int _place_of(bytes name) except -1
