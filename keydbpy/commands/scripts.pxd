cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.protocol.wire cimport small_number
from keydbpy.scripting.programs cimport Program
from keydbpy.scripting.service cimport Scripting

cdef Py_ssize_t _SHA_LENGTH

@cython.locals(scripting=Scripting)
cdef _evalsha(Call call, list args, bint read_only)
@cython.locals(count=cython.longlong)
cdef Py_ssize_t _key_count(list args, error) except -1
cdef _run(
    Scripting scripting, Call call, Program program, list args, Py_ssize_t key_count, bint read_only
)
