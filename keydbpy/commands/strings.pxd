cimport cython
from keydbpy.commands.deadlines cimport expire_at, parse_deadline, store_until
from keydbpy.engine.call cimport Call

cdef object OK, STRING, GENERIC, NO_DEADLINE
cdef dict _TIMES
cdef Py_ssize_t _LONG

@cython.final
cdef class _Options:
    cdef readonly bytes condition, lifetime, time
    cdef readonly bint get
    cdef deadline(self, Call call, str name)

@cython.locals(options=_Options)
cdef _set_with_options(Call call, list[bytes] args)
cdef _store(Call call, bytes key, bytes value)
@cython.locals(position=Py_ssize_t)
cdef _store_pairs(Call call, list[bytes] args)
