cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client, User
from keydbpy.protocol.replies cimport ErrorReply
from keydbpy.scripting.interpreter cimport Interpreter
from keydbpy.scripting.programs cimport Function, Program, Script
from keydbpy.scripting.run cimport JobContext, Run, Watchdog
from shards.native cimport i64

cdef i64 NO_WRITES, UNDECLARED
cdef bytes _TIMED_OUT

@cython.final
cdef class Scripting:
    cdef dict __dict__
    cdef readonly Watchdog watchdog
    cdef readonly object cache
    cdef readonly bint refused
    cdef Client _client
    cdef Run _running
    cdef dict _scripts, _for_scripts
    cpdef Script by_sha(self, bytes sha)
    @cython.locals(interpreter=Interpreter, run=Run, flags=i64, depth=int)
    cpdef run(
        self, Call call, Client client, Program program, keys, args,
        job=*, i64 timeout_ms=*, bint read_only=*, request=*,
    )
    cpdef run_job(
        self, Call call, Client client, User user, Program program, keys, args,
        bytes name, due, attempt, i64 timeout_ms,
    )
    cdef _set_running(self, Run run)
    cdef _refusal(self, Call call, Client client, i64 flags, bint read_only)
    cdef Client _client_like(self, Client caller)
    cdef Interpreter _script_state(self, Call call)
