cimport cython
from shards.native cimport Lock

cdef class Holder

@cython.final
cdef class Locks:
    cdef readonly tuple shards
    cdef Lock _mutex
    cdef Holder _owner
    cdef object _queue
    cdef int _queued
    cpdef bint request(self, Holder holder, bint queue) except -1
    @cython.locals(heir=Holder)
    cpdef release(self, Holder holder)

@cython.final
cdef class Holder:
    cdef Locks _locks
    cdef tuple _shards
    cdef object _wake, _handovers
    cdef int _only
    cdef unsigned long long _taken
    cdef public bint exclusive, keeps_turn
    @cython.locals(lock=Lock)
    cpdef bint try_shard(self, int index) except -1
    cpdef bint try_script_lock(self) except -1
    @cython.locals(lock=Lock, bit=cython.ulonglong)
    cpdef take_shard(self, int index)
    @cython.locals(lock=Lock, index=int)
    cpdef release(self)
