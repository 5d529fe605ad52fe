cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Transaction
from keydbpy.engine.command cimport Command
from shards.native cimport bit, i64, item

cdef i64 _EVERYTHING

@cython.final
cdef class Handlers:
    cdef object _wiring, _dispatcher
    cdef list _handlers, _flag_surveys, _lock_surveys
    cpdef of(self, Command command)
    @cython.locals(needs=i64, more=i64)
    cpdef i64 locks_of(self, Call call, Command command, list args) except -1
    @cython.locals(needs=i64, transaction=Transaction, index=Py_ssize_t)
    cdef i64 _locks_of_transaction(self, Call call) except -1
    cdef _bound(self, list known, Command command, function)
