cdef bytes _MAGIC
cdef Py_ssize_t _FORM, _DENSE, _SPARSE, _ESTIMATE, _HEADER, _STALE

cpdef bint is_counter(bytes data) except -1
cpdef bint is_dense(bytes data) except -1
