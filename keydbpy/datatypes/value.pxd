from shards.native cimport i64

cdef class Value:
    cpdef Py_ssize_t length(self) except -1

cdef class Scheduled(Value):
    pass
