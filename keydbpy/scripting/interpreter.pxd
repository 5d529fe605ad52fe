cimport cython
from keydbpy.scripting.host cimport Host, size_of
from keydbpy.scripting.run cimport JobContext, Run
from shards.native cimport i64

@cython.final
cdef class Interpreter:
    cdef dict __dict__
    cdef Host _host
    cdef object _run
    cdef dict _slots
    cdef i64 _used, _collect_above
    cpdef slot_of(self, script)
    cpdef execute(self, Run run, slot, list keys, list args, JobContext job)
    cdef _reply(self, Run run, outcome)
