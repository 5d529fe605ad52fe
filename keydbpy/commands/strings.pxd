cimport cython
from keydbpy.commands.deadlines cimport expire_at, parse_deadline, store_until
from keydbpy.commands.write_options cimport WriteOptions
from keydbpy.engine.call cimport Call

cdef object OK, STRING, GENERIC, NO_DEADLINE
cdef frozenset _SET_OPTIONS
cdef Py_ssize_t _LONG

@cython.locals(options=WriteOptions)
cdef _set_with_options(Call call, list[bytes] args)
cdef bint _may_store(Call call, bytes key, WriteOptions options) except -1
cdef _store_as_told(Call call, bytes key, bytes value, WriteOptions options, cython.py_int when)
cdef _store(Call call, bytes key, bytes value)
@cython.locals(position=Py_ssize_t)
cdef _store_pairs(Call call, list[bytes] args)
