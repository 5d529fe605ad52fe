cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.protocol.wire cimport small_number
from keydbpy.scripting.programs cimport Program
from keydbpy.scripting.runner cimport ScriptRunner

cdef Py_ssize_t _SHA_LENGTH
cdef int _BY_SOURCE, _BY_SHA
cdef object NOT_AN_INTEGER

@cython.locals(count=Py_ssize_t)
cdef _evalsha(ScriptRunner runner, Call call, list args, bint read_only)
cdef _locks_of(ScriptRunner runner, Call call, int naming, list args)
cdef Program _named(ScriptRunner runner, int naming, bytes operand)
@cython.locals(count=cython.longlong)
cdef Py_ssize_t _key_count(list args, error) except -1
cdef _run(
    ScriptRunner runner, Call call, Program program, list args, Py_ssize_t key_count, bint read_only
)
