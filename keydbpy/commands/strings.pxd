cimport cython
from keydbpy.commands.expiry cimport expire_at, parse_deadline
from keydbpy.engine.call cimport Call
from keydbpy.protocol.wire cimport digits_of
from shards.native cimport i64

cdef object OK, STRING, GENERIC, NO_DEADLINE
cdef dict _TIMES
cdef Py_ssize_t _LONG

@cython.final
cdef class _Options:
    cdef readonly bytes condition, lifetime, time
    cdef readonly bint get
    cdef i64 deadline(self, Call call, str name) except? -2

@cython.locals(options=_Options, when=i64)
cdef _set_with_options(Call call, list args)
cdef _store(Call call, bytes key, bytes value)
@cython.locals(position=Py_ssize_t)
cdef _store_pairs(Call call, list args)
cdef _store_until(Call call, bytes key, bytes value, i64 when)
