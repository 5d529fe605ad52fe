cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client
from keydbpy.protocol.replies cimport ErrorReply
from keydbpy.scripting.interpreter cimport Interpreter
from keydbpy.scripting.run cimport Run, Watchdog
from shards.native cimport i64

@cython.final
cdef class Scripting:
    cdef dict __dict__
    cdef readonly Watchdog watchdog
    cdef readonly object cache
    cdef readonly bint refused
    cdef Client _client
    cdef dict _for_scripts
    @cython.locals(interpreter=Interpreter, run=Run)
    cpdef run(
        self, Call call, Client client, program, list keys, list args,
        job=*, timeout_ms=*, bint read_only=*, request=*,
    )
    cdef _refusal(self, Call call, Client client, flags, bint read_only)
    @cython.locals(interpreter=Interpreter)
    cdef tuple _locate(self, Call call, program)
    cdef Client _client_like(self, Client caller)
    cdef Interpreter _script_state(self, Call call)
