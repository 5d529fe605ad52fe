cimport cython
from keydbpy.engine.client cimport Client
from shards.native cimport i64

@cython.final
cdef class Watches:
    cdef dict __dict__
    cdef readonly i64 count
    cpdef clear(self, Client client)
