cimport cython
from keydbpy.engine.keyspec cimport KeySpec, Span
from shards.native cimport i64, item

@cython.final
cdef class Command:
    cdef dict __dict__
    cdef readonly int index
    cdef public int sole_key
    cdef public int arity
    cdef public i64 flags
    cdef readonly bint writes, exclusive, runs_queued
    cdef public bint has_subcommands
    cdef public object handler, parent, flags_of_call, locks_of_call
    cdef readonly list key_specs
    cdef readonly Span span
    @cython.locals(spec=KeySpec, locks=i64, index=Py_ssize_t)
    cpdef i64 locks(self, list args) except -1
    @cython.locals(spec=KeySpec)
    cpdef list keys(self, list args)
    cpdef bint accepts(self, Py_ssize_t count) noexcept
