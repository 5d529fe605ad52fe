cimport cython
from shards.native cimport Lock

@cython.final
cdef class Mailbox:
    cdef readonly int fd
    cdef int _wake_fd
    cdef Lock _mutex
    cdef list _tasks
    cdef bint _is_dozing, _has_rung, _closed
    cpdef post(self, task)
    @cython.locals(may_sleep=bint)
    cpdef bint doze(self) except -1
    @cython.locals(fresh=list, tasks=list, has_rung=bint)
    cpdef list take(self)
