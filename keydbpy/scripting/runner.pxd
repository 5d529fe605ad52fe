cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client
from keydbpy.engine.dispatcher cimport Dispatcher
from keydbpy.engine.hook cimport Switch
from keydbpy.engine.router cimport Router
from keydbpy.protocol.replies cimport ErrorReply
from keydbpy.scripting.interpreter cimport Interpreter
from keydbpy.scripting.programs cimport Function, Program, Script
from keydbpy.scripting.run cimport JobContext, Run
from keydbpy.scripting.watchdog cimport Watchdog
from shards.native cimport i64

cdef i64 _NO_WRITES, _UNDECLARED, _DECLARED_KEYS, _NO_CLUSTER, _MAY_ROAM, _SCRIPT_LOCK
cdef bytes _TIMED_OUT

@cython.final
cdef class ScriptRunner:
    cdef readonly bint refused
    cdef public i64 confined_runs, unconfined_runs
    cdef readonly object cache
    cdef Dispatcher _dispatcher
    cdef Call _call
    cdef dict _scripts, _function_slots
    cdef object _libraries, _states
    cdef Watchdog _watchdog
    cdef Switch _keys_are_declared
    cdef Client _client
    cdef bint _running
    cdef Interpreter _for_scripts, _spare, _for_functions
    cdef bytes _last_source
    cdef Script _last_script
    cpdef Script by_source(self, bytes source)
    cpdef Script by_sha(self, bytes sha)
    cpdef Function function(self, bytes name)
    cpdef i64 locks_for(self, Program program, Client client) except -1
    @cython.locals(
        interpreter=Interpreter, run=Run, router=Router, depth=int, proven=bint, promised=bint
    )
    cpdef run(
        self, Client client, Program program, keys, args,
        JobContext job=*, i64 timeout_ms=*, bint read_only=*, request=*,
    )
    cdef bint _is_proven(self, Program program) except -1
    cdef bint _promises(self, Program program, Client client) except -1
    cdef _refusal(self, Client client, i64 flags, bint read_only)
    cdef Client _client_like(self, Client caller)
    cdef Interpreter _script_state(self)
    cdef Interpreter _function_state(self)
