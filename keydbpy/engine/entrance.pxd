cimport cython
from keydbpy.engine.blocking cimport Blocking
from keydbpy.engine.call cimport Call
from keydbpy.engine.status cimport ServerStatus
from keydbpy.engine.transits cimport Transits
from keydbpy.engine.unit cimport Unit
from keydbpy.keyspace.table cimport Table
from shards.locks cimport Holder
from shards.native cimport i64

cdef i64 _SCRIPT_LOCK

@cython.final
cdef class Entrance:
    cdef Call _call
    cdef Unit _unit
    cdef Holder _holder
    cdef ServerStatus _status
    cdef Blocking _blocking
    cdef Transits _transits
    cpdef enter(self, i64 needs)
    cpdef bint must_check_keys(self) except -1
    @cython.locals(needs=i64)
    cpdef check_keys(self, list keys)
    cpdef bint has_all(self, i64 needs) except -1
    @cython.locals(since=i64)
    cdef bint _is_later_than_a_script(self) except -1
    @cython.locals(since=i64, now=i64, table=Table)
    cdef bint _any_expired_since(self, list keys) except -1
