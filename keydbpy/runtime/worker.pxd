from keydbpy.engine.client cimport Client
from keydbpy.engine.dispatcher cimport Dispatcher
from keydbpy.engine.journal cimport Journal
from shards.loop cimport Loop
from shards.native cimport i64

cdef double _BUSY_TASK_SECONDS

cdef class Worker(Loop):
    cdef readonly object engine
    cdef readonly int index
    cdef readonly Dispatcher dispatcher
    cdef readonly bint may_reveal_unstored, is_inside_script
    cdef readonly list while_busy
    cdef double _busy_task_at
    cdef i64 _gates_version
    cdef Dispatcher _main, _standby
    cdef Journal _journal
    cdef object _parking
    cpdef bint is_inside_command_of(self, Client client) except -1
    cpdef after_work(self)
