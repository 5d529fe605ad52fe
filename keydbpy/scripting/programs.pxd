cimport cython
from shards.native cimport i64

cdef class Program:
    cdef readonly bytes name
    cdef readonly i64 flags

@cython.final
cdef class Script(Program):
    cdef readonly bytes source, sha
    cdef object __weakref__

@cython.final
cdef class Function(Program):
    cdef readonly bytes description
    cdef readonly object slot
