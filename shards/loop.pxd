cimport cython
from shards.clock cimport Clock
from shards.mailbox cimport Mailbox

cdef class Endpoint:
    cdef readonly int fd
    cdef public int interest
    cpdef on_ready(self, int events)
    cpdef on_turn_end(self)

cdef class Loop:
    cdef readonly Clock clock
    cdef readonly object poller, timers
    cdef readonly bint stopping
    cdef readonly double turn_started
    cdef Mailbox _mailbox
    cdef object _tasks
    cdef dict _endpoints
    cdef list _to_visit
    cpdef watch(self, Endpoint endpoint, int interest)
    cpdef visit_at_turn_end(self, Endpoint endpoint)
    @cython.locals(ready=list, posted=list, endpoint=Endpoint, events=int)
    cpdef bint turn(self, double timeout) except -1
    cpdef bint may_sleep(self) except -1
    cpdef post(self, task)
    cpdef after_work(self)
    @cython.locals(endpoints=list, endpoint=Endpoint)
    cdef _visit(self)
