from shards.native cimport i64

cdef class Value:
    cdef public i64 member_deadline
    cpdef Py_ssize_t length(self) except -1

cdef class Scheduled(Value):
    pass
