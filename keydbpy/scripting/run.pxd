cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client
from keydbpy.engine.command cimport Command
from keydbpy.engine.dispatcher cimport Dispatcher
from keydbpy.scripting.programs cimport Program
from keydbpy.scripting.watchdog cimport Watchdog
from shards.native cimport i64

cdef i64 _WRITE, _DENYOOM, _NOSCRIPT, _MAY_REPLICATE
cdef double _NEVER, _LONG_SECONDS

@cython.final
cdef class JobContext:
    cdef readonly bytes name, zone
    cdef readonly i64 db, due, attempt
    cdef readonly object date_and_time
    cdef public bint is_stopped, is_to_pause

@cython.final
cdef class Run:
    cdef Watchdog _watchdog
    cdef Call _call
    cdef Dispatcher _dispatcher
    cdef readonly Client client
    cdef readonly Program program
    cdef public JobContext job
    cdef public object request, declared_keys
    # A killer's thread replaces it, but only ever one constant by another.
    cdef public bytes stop_reason
    cdef bytes _timeout_reason
    cdef i64 _limit_ms, _slow_locks
    cdef readonly double started
    cdef double _attention_at, _deadline
    cdef public bint names_no_key, may_need_more, read_only, ignores_oom, journaled
    cdef readonly bint wrote, met_closed_gate, busy
    cdef bint _is_long
    cpdef limit_time(self, i64 milliseconds, bytes reason)
    @cython.locals(now=double)
    cpdef bint must_stop(self) except -1
    cpdef send(self, list args)
    cpdef end(self)
    @cython.locals(flags=i64)
    cdef _refusal(self, Dispatcher dispatcher, Command command, list args)
    cdef bint _strays(self, Dispatcher dispatcher, Command command, list args) except -1
    cdef bint _get_locks(self, Dispatcher dispatcher, Command command, list args) except -1
    cdef bint _start_writing(self) except -1
