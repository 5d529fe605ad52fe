cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.command cimport Command
from keydbpy.keyspace.table cimport Table
from keydbpy.memory.ledger cimport Ledger
from keydbpy.memory.victims cimport Victims
from shards.native cimport i64

cdef i64 _MAY_GROW, _LONG_STRING, _TIDYINGS, _LEAST_WORTH_TIDYING

@cython.final
cdef class Governor:
    cdef readonly Ledger ledger
    cdef readonly object frequencies
    cdef public i64 limit, evicted
    cdef object _engine, _ask_for_slice, _ask_to_tidy, _evicting
    cdef Victims _victims
    cdef bint _measuring, _evicts, _nothing_to_evict, _saw_only_part, _slice_asked
    cdef i64 _level, _turnover
    cpdef _before_request(self, Call call, Command command)
    @cython.locals(table=Table, size=i64)
    cpdef _key_changed(self, Call call, bytes key)
    @cython.locals(goal=i64, used=i64, table=Table)
    cdef _evict_a_slice(self, Call call)
    cdef _count_turnover(self, i64 size)
    cdef _evict(self, Call call)
    cdef bint _is_over(self) except -1
    cdef bint _must_evict(self) except -1
