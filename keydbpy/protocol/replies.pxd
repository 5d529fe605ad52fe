cimport cython

@cython.final
cdef class Status:
    cdef readonly bytes text, encoded

@cython.final
cdef class ErrorReply:
    cdef readonly bytes text
    cdef public bint counted

@cython.final
cdef class SetReply:
    cdef readonly list items

@cython.final
cdef class MapReply:
    cdef readonly list items

@cython.final
cdef class Pairs:
    cdef readonly list items

@cython.final
cdef class Push:
    cdef readonly list items

@cython.final
cdef class Several:
    cdef readonly list items

@cython.final
cdef class NullArray:
    pass
