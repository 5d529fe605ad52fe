cimport cython
from keydbpy.engine.admission cimport admit
from keydbpy.engine.blocking cimport Blocking
from keydbpy.engine.call cimport Call
from keydbpy.engine.catalog cimport Catalog
from keydbpy.engine.client cimport Client
from keydbpy.engine.command cimport Command
from keydbpy.engine.gates cimport Gates
from keydbpy.engine.hooks cimport Hooks
from keydbpy.engine.journal cimport Journal
from keydbpy.engine.stats cimport Stats
from keydbpy.protocol.replies cimport ErrorReply
from shards.locks cimport Holder
from shards.native cimport i64, item, unix_microseconds
from shards.routing cimport stripe_of

cdef int _LONGEST_PREFETCHED

@cython.final
cdef class Dispatcher:
    cdef dict __dict__
    cdef readonly Holder holder
    cdef readonly Stats stats
    cdef readonly Call call
    cdef readonly Client own_client
    cdef public bint waits
    cdef Catalog _catalog, _unrenamed_catalog
    cdef object _last_name
    cdef Command _last_found
    cdef Gates _gates
    cdef Hooks _hooks
    cdef Blocking _blocking
    cdef Journal _journal

    cpdef dispatch(self, Client client, list args)
    @cython.locals(args=list, key=bytes, keys=list, by_shard=list, index=int, _=int)
    cpdef prefetch(self, Client client, list requests)
    cpdef Command find(self, Client client, list args)
    @cython.locals(started=i64, microseconds=i64)
    cpdef run(self, Client client, Command command, list args)
    cpdef commit(self)
    cpdef finish(self)
    cpdef bint take_script_lock(self) except -1
    cpdef Call begin(self, int db=*, bint writing=*)
    @cython.locals(keys=list)
    cdef bint _lock(self, Client client, Command command, list args) except -1
    @cython.locals(position=Py_ssize_t)
    cdef bint _lock_common_shard(self, Client client, list keys) except -1
    cdef _prefetch_in(self, int held_shard, Client client, list keys)
    cdef _unlock(self)
    cdef _invoke(self, Command command, list args)
    cdef _account(self, Command command, list args, reply, i64 duration)
    cdef list _under_own_name(self, Command command, list args)
