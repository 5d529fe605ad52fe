cimport cython
from keydbpy.scripting.direct cimport Direct
from keydbpy.scripting.host cimport Host, size_of
from keydbpy.scripting.run cimport JobContext, Run
from shards.native cimport i64

@cython.final
cdef class Interpreter:
    cdef dict __dict__
    cdef Host _host
    cdef object _run
    cdef Direct _direct
    cdef dict _slots
    cdef i64 _used, _collect_above
    cpdef slot_of(self, script)
    @cython.locals(name=bytes, due=i64, attempt=i64)
    cpdef execute(self, Run run, slot, keys, args, JobContext job)
    cdef _note_memory(self)
    cdef _reply(self, Run run, outcome)
