cimport cython
from keydbpy.engine.admission cimport nested_refusal
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client
from keydbpy.engine.command cimport Command
from keydbpy.engine.dispatcher cimport Dispatcher
from keydbpy.scripting.programs cimport Program
from shards.clock cimport Clock
from shards.native cimport Lock, i64

cdef i64 _WRITE, _DENYOOM, _NOSCRIPT, _MAY_REPLICATE
cdef double _NEVER

@cython.final
cdef class JobContext:
    cdef readonly object name, due, attempt

@cython.final
cdef class Watchdog:
    cdef readonly object engine, on_busy
    cdef readonly Clock clock
    cdef public double busy_after_seconds
    cdef readonly Lock mutex

@cython.final
cdef class Run:
    cdef Watchdog _watchdog
    cdef Call _call
    cdef Dispatcher _dispatcher
    cdef readonly Client client
    cdef readonly Program program
    cdef public object request
    # A killer's thread replaces it, but only ever one constant by another.
    cdef public bytes stop_reason
    cdef bytes _timeout_reason
    cdef i64 _limit_ms
    cdef readonly double started
    cdef double _attention_at, _deadline
    cdef public bint read_only, ignores_oom, journaled, wrote, met_closed_gate, busy
    cpdef limit_time(self, i64 milliseconds, bytes reason)
    @cython.locals(now=double)
    cpdef bint must_stop(self) except -1
    cpdef send(self, list args)
    cpdef end(self)
    @cython.locals(flags=i64)
    cdef _refusal(self, Command command, list args)
    cdef bint _start_writing(self) except -1
