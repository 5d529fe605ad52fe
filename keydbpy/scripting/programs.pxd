cimport cython
from shards.native cimport i64

cdef class Program:
    cdef readonly bytes name
    cdef readonly i64 flags
    cdef public bint is_examined, is_proven

@cython.final
cdef class Script(Program):
    cdef readonly bytes source, sha
    cdef object __weakref__

@cython.final
cdef class Function(Program):
    cdef readonly bytes description, library_code
    cdef readonly object slot
