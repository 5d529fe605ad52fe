cimport cython
from keydbpy.datatypes.job cimport Job
from keydbpy.engine.client cimport User

@cython.final
cdef class Owners:
    cdef object _clients, _users
    cpdef User of(self, Job job)
