cimport cython
from keydbpy.engine.client cimport Client
from keydbpy.engine.journal cimport Journal
from keydbpy.engine.status cimport ServerStatus
from shards.clock cimport Clock
from shards.locks cimport Holder
from shards.native cimport i64

cdef i64 _SCRIPT_LOCK

@cython.final
cdef class Unit:
    cdef readonly Holder holder
    cdef readonly object waiting
    cdef readonly i64 seat, now_us
    cdef public i64 kept, now
    cdef readonly bint owes
    cdef public list effects, effect_databases
    cdef public dict ready
    cdef list _held_back
    cdef bint _parks
    cdef Journal _journal
    cdef ServerStatus _status
    cdef Clock _clock
    cpdef bint take(self, i64 needs) except -1
    cpdef begin(self)
    cpdef bint has_journal(self) noexcept
    cpdef add_effect(self, int db, list effect)
    @cython.locals(effects=list, databases=list, has_news=bint)
    cpdef commit(self, Client author)
    cpdef release(self)
